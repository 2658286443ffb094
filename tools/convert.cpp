#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>

#include "commands.hpp"
#include "platform/path.hpp"
#include "progress_line.hpp"
#include "tenon/io.hpp"
#include "tenon/text.hpp"

namespace tenon::cli {
namespace {

void print_names(const char* title, std::vector<std::string> names) {
  for (std::string& name : names) name = quote(name);
  if (!names.empty()) fmt::print("{}: {}\n", title, fmt::join(names, ", "));
}

}  // namespace

void convert(const ConvertArguments& arguments) {
  ConvertOptions options{.device = device(arguments.device),
                         .keep = arguments.keep,
                         .allow_overflow = arguments.allow_overflow,
                         .max_shard_bytes = arguments.max_shard_bytes,
                         .force = arguments.force,
                         .dequantize = arguments.dequantize};
  if (arguments.dtype) options.dtype = parse_dtype(*arguments.dtype);
  if (arguments.quantize) options.quantize = parse_quant_format(*arguments.quantize);

  ConvertReport report;
  try {
    ProgressLine line("converting");
    options.progress = line.callback();
    report = tenon::convert(platform::path_of(arguments.input), platform::path_of(arguments.output),
                            options);
  } catch (const std::overflow_error& error) {
    throw std::overflow_error(
        fmt::format("{}; nothing was written\nLeave the tensor as it is with --keep{}.",
                    error.what(), options.quantize ? "" : ", or pass --allow-overflow"));
  } catch (const std::range_error& error) {
    throw std::range_error(fmt::format(
        "{}; nothing was written\nLeave the tensor as it is with --keep.", error.what()));
  }
  for (const std::string& pattern : report.unmatched_keep) {
    fmt::print(stderr, "tenon: warning: --keep {} matched no tensor\n", quote(pattern));
  }
  if (report.dropped_metadata) {
    fmt::print(stderr, "tenon: warning: an .npy file holds no metadata; an .npz would keep it\n");
  }
  const std::string shards =
      report.written.extension() == ".gguf"
          ? fmt::format(", the first of {} parts", report.shards)
          : fmt::format(" and {} shard{}", report.shards, report.shards == 1 ? "" : "s");
  fmt::print("wrote {}{}: converted {} of {} tensors, {} -> {}\n",
             quote(platform::path_text(report.written)), report.shards == 0 ? "" : shards,
             report.converted, report.tensors, format_bytes(report.input_bytes),
             format_bytes(report.output_bytes));
  if (options.quantize) {
    const auto [quantized, vectors, kept, partial_blocks, not_floats] = report.quantize;
    fmt::print(
        "{}: {} tensors; not quantised: {} (vectors: {}, kept: {}, rows that are not whole blocks "
        "of {}: {}, not floats: {})\n",
        name_of(*options.quantize), quantized, report.tensors - quantized, vectors, kept,
        block_elements_of(*options.quantize), partial_blocks, not_floats);
  }
  print_names("side files", report.side_files);
  print_names("left out", report.skipped_files);
}

}  // namespace tenon::cli
