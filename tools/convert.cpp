#include <fmt/format.h>

#include <stdexcept>

#include "commands.hpp"
#include "tenon/io.hpp"
#include "tenon/text.hpp"

namespace tenon::cli {

void convert(const ConvertArguments& arguments) {
  ConvertOptions options{.device = device(arguments.device),
                         .keep = arguments.keep,
                         .allow_overflow = arguments.allow_overflow};
  if (arguments.dtype) options.dtype = parse_dtype(*arguments.dtype);

  ConvertReport report;
  try {
    report = tenon::convert(arguments.input, arguments.output, options);
  } catch (const std::overflow_error& error) {
    throw std::overflow_error(fmt::format(
        "{}\nLeave the tensor as it is with --keep, or pass --allow-overflow.", error.what()));
  }
  for (const std::string& pattern : report.unmatched_keep) {
    fmt::print(stderr, "tenon: warning: --keep {} matched no tensor\n", quote(pattern));
  }
  fmt::print("wrote {}: converted {} of {} tensors, {} -> {}\n", quote(arguments.output),
             report.converted, report.tensors, format_bytes(report.input_bytes),
             format_bytes(report.output_bytes));
}

}  // namespace tenon::cli
