#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "commands.hpp"
#include "json_output.hpp"
#include "platform/path.hpp"
#include "progress_line.hpp"
#include "tenon/io.hpp"
#include "tenon/text.hpp"

namespace tenon::cli {
namespace {

/// One long cell must not pad every other row.
constexpr std::size_t max_column_width = 40;

using Statistics = std::vector<std::optional<TensorStatistics>>;
using Row = std::vector<std::string>;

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

/// Exact, and null for NaN. JSON has no number for infinity.
json bound_json(long double value, DType dtype) {
  if (std::isnan(value)) return nullptr;
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  if (is_floating(dtype)) return static_cast<double>(value);
  return value < 0 ? json(static_cast<std::int64_t>(value))
                   : json(static_cast<std::uint64_t>(value));
}

std::string bound_text(long double value, DType dtype) {
  if (std::isnan(value)) return "-";
  return is_floating(dtype) ? fmt::format("{:.6g}", static_cast<double>(value))
                            : bound_json(value, dtype).dump();
}

/// Of its dtype or its quantised format. Empty if it is opaque.
std::string type_name(const TensorEntry& entry) {
  if (entry.quant_format) return std::string(name_of(*entry.quant_format));
  return entry.dtype ? std::string(name_of(*entry.dtype)) : "";
}

Row row_of(const TensorEntry& entry, const std::optional<TensorStatistics>* statistics) {
  Row row = {type_name(entry).empty() ? quote(entry.stored_dtype) : type_name(entry),
             to_string(entry.shape), format_bytes(entry.bytes)};
  if (statistics == nullptr) return row;
  if (const std::optional<TensorStatistics>& found = *statistics) {
    row.insert(row.end(), {bound_text(found->min, entry.dtype.value_or(DType::f32)),
                           bound_text(found->max, entry.dtype.value_or(DType::f32)),
                           std::to_string(found->nan_count)});
  }
  row.resize(6, "-");
  return row;
}

void print_table(const Checkpoint& checkpoint, const std::optional<Statistics>& statistics) {
  const std::vector<TensorEntry>& entries = checkpoint.entries();
  const auto row_at = [&](std::size_t index) {
    return row_of(entries[index], statistics ? &(*statistics)[index] : nullptr);
  };
  Row titles = {"dtype", "shape", "size", "min", "max", "NaNs"};
  if (!statistics) titles.resize(3);
  std::vector<std::size_t> widths;
  for (const std::string& title : titles) widths.push_back(title.size());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Row row = row_at(index);
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::clamp(row[column].size(), widths[column], max_column_width);
    }
  }
  // Names come last, where neither their length nor their script can upset the columns.
  const auto print_row = [&](const Row& row, std::string_view name) {
    fmt::print("{:{}}  {:{}}  ", row[0], widths[0], row[1], widths[1]);
    for (std::size_t column = 2; column < row.size(); ++column) {
      fmt::print("{:>{}}  ", row[column], widths[column]);
    }
    fmt::print("{}\n", name);
  };
  print_row(titles, "name");
  for (std::size_t index = 0; index < entries.size(); ++index) {
    print_row(row_at(index), quote(entries[index].name));
  }

  const Totals totals(checkpoint);
  const std::size_t files = checkpoint.files().size();
  fmt::print("\ntensors: {}, elements: {}, data: {}{}\n", entries.size(), totals.elements,
             format_bytes(totals.bytes), files > 1 ? fmt::format(", shards: {}", files) : "");
  for (const auto& [key, value] : checkpoint.metadata()) {
    fmt::print("metadata {}: {}\n", quote(key), quote(value));
  }
  for (const auto& [key, value] : checkpoint.typed_metadata()) {
    fmt::print("metadata {}: {}\n", quote(key), to_string(value));
  }
}

json statistics_json(const TensorEntry& entry, const std::optional<TensorStatistics>& statistics) {
  if (!statistics) return nullptr;
  return {{"min", bound_json(statistics->min, entry.dtype.value_or(DType::f32))},
          {"max", bound_json(statistics->max, entry.dtype.value_or(DType::f32))},
          {"nan_count", statistics->nan_count}};
}

json to_json(const Checkpoint& checkpoint, const std::optional<Statistics>& statistics) {
  json tensors = json::array();
  for (const TensorEntry& entry : checkpoint.entries()) {
    json tensor = {{"name", entry.name},
                   {"dtype", type_name(entry).empty() ? json() : json(type_name(entry))},
                   {"stored_dtype", entry.stored_dtype},
                   {"shape", entry.shape.to_vector()},
                   {"file", entry.file},
                   {"offset", entry.offset},
                   {"bytes", entry.bytes}};
    if (statistics) tensor["stats"] = statistics_json(entry, (*statistics)[tensors.size()]);
    tensors.push_back(std::move(tensor));
  }
  json files = json::array();
  for (const std::filesystem::path& file : checkpoint.files())
    files.push_back(platform::path_text(file));
  json metadata = checkpoint.metadata();
  for (const auto& [key, value] : checkpoint.typed_metadata()) {
    metadata.emplace(key, json::parse(tenon::to_json(value)));
  }
  const Totals totals(checkpoint);
  return {{"tensors", std::move(tensors)},
          {"files", std::move(files)},
          {"metadata", std::move(metadata)},
          {"total_elements", totals.elements},
          {"total_bytes", totals.bytes}};
}

}  // namespace

void inspect(const std::string& path, bool as_json, bool with_statistics) {
  const Checkpoint checkpoint(platform::path_of(path));
  std::optional<Statistics> statistics;
  if (with_statistics) statistics = checkpoint.statistics(ProgressLine("reading").callback());
  as_json ? print_json(to_json(checkpoint, statistics)) : print_table(checkpoint, statistics);
}

}  // namespace tenon::cli
