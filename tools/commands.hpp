// The subcommands. Each prints its result on standard output, or throws.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon::cli {

void list_devices(bool as_json);

void inspect(const std::string& path, bool as_json, bool with_statistics);

struct ConvertArguments {
  std::string input;
  std::string output;
  std::optional<std::string> dtype;
  std::optional<std::string> quantize;
  bool dequantize = false;
  std::vector<std::string> keep;
  std::string device = "cpu";
  bool allow_overflow = false;
  bool force = false;
  std::optional<std::uint64_t> max_shard_bytes;
};

void convert(const ConvertArguments& arguments);

void bench(const std::string& device_name);

}  // namespace tenon::cli
