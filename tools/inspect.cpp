#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "json_output.hpp"
#include "tenon/io.hpp"
#include "tenon/text.hpp"

namespace tenon::cli {
namespace {

/// One long cell must not pad every other row.
constexpr std::size_t max_column_width = 40;

struct Totals {
  explicit Totals(const Checkpoint& checkpoint) {
    for (const TensorEntry& entry : checkpoint.entries()) {
      elements += entry.shape.numel();
      bytes += entry.bytes;
    }
  }

  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
};

std::string dtype_text(const TensorEntry& entry) {
  return entry.dtype ? std::string(name_of(*entry.dtype)) : quote(entry.stored_dtype);
}

void print_table(const Checkpoint& checkpoint) {
  std::size_t dtype_width = 5;
  std::size_t shape_width = 5;
  for (const TensorEntry& entry : checkpoint.entries()) {
    dtype_width = std::clamp(dtype_text(entry).size(), dtype_width, max_column_width);
    shape_width = std::clamp(to_string(entry.shape).size(), shape_width, max_column_width);
  }
  // Names come last, where neither their length nor their script can upset the columns.
  const auto print_row = [&](std::string_view dtype, std::string_view shape, std::string_view size,
                             std::string_view name) {
    fmt::print("{:{}}  {:{}}  {:>10}  {}\n", dtype, dtype_width, shape, shape_width, size, name);
  };
  print_row("dtype", "shape", "size", "name");
  for (const TensorEntry& entry : checkpoint.entries()) {
    print_row(dtype_text(entry), to_string(entry.shape), format_bytes(entry.bytes),
              quote(entry.name));
  }
  const Totals totals(checkpoint);
  fmt::print("\ntensors: {}, elements: {}, data: {}\n", checkpoint.entries().size(),
             totals.elements, format_bytes(totals.bytes));
  for (const auto& [key, value] : checkpoint.metadata()) {
    fmt::print("metadata {}: {}\n", quote(key), quote(value));
  }
}

json to_json(const Checkpoint& checkpoint) {
  json tensors = json::array();
  for (const TensorEntry& entry : checkpoint.entries()) {
    tensors.push_back({{"name", entry.name},
                       {"dtype", entry.dtype ? json(name_of(*entry.dtype)) : json()},
                       {"stored_dtype", entry.stored_dtype},
                       {"shape", entry.shape.to_vector()},
                       {"offset", entry.offset},
                       {"bytes", entry.bytes}});
  }
  const Totals totals(checkpoint);
  return {{"tensors", std::move(tensors)},
          {"metadata", checkpoint.metadata()},
          {"total_elements", totals.elements},
          {"total_bytes", totals.bytes}};
}

}  // namespace

void inspect(const std::string& file, bool as_json) {
  const Checkpoint checkpoint(file);
  as_json ? print_json(to_json(checkpoint)) : print_table(checkpoint);
}

}  // namespace tenon::cli
