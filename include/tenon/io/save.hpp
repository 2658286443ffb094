// Writing checkpoints. The path gives the format: .npy, .npz, or else safetensors. A folder stands
// for the model.safetensors in it.
//
// Whatever happens, the path holds the whole old checkpoint or the whole new one, which is on disk
// when the call returns. A symbolic link is replaced, not followed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tenon/export.hpp"
#include "tenon/io/progress.hpp"
#include "tenon/io/weights.hpp"

namespace tenon {

struct SaveOptions {
  /// More data than this goes into shards, beside an index that is named as the path with
  /// ".index.json" added. A larger tensor gets a shard of its own. For safetensors only.
  std::optional<std::uint64_t> max_shard_bytes{};
};

/// Takes tensors of any device and layout. One that the format cannot hold is an invalid argument.
TENON_API void save(const std::filesystem::path& path, const Weights& weights,
                    const SaveOptions& options = {});

struct ConvertOptions {
  Device device{};  ///< Where values are converted.
  /// As in `LoadOptions`.
  std::optional<DType> dtype{};
  std::vector<std::string> keep{};
  /// Lets a finite value that is too large for `dtype` become infinity, or else its largest value.
  bool allow_overflow = false;
  /// As in `SaveOptions`. From shards to a folder or an index, the default is the largest shard's.
  std::optional<std::uint64_t> max_shard_bytes{};
  ProgressCallback progress{};
};

struct ConvertReport {
  std::size_t tensors = 0;
  std::size_t converted = 0;  ///< Those whose dtype changed.
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  std::filesystem::path written;            ///< The file, or the index.
  std::size_t shards = 0;                   ///< 0 for a single file.
  std::vector<std::string> unmatched_keep;  ///< Patterns that matched no tensor.
  bool dropped_metadata = false;            ///< The input had some, and an .npy file holds none.
};

/// As `load` and then `save`, in memory that does not grow with the data. `output` may be
/// `input`. Overflow is a `std::overflow_error` that names the tensor, and nothing is written.
TENON_API ConvertReport convert(const std::filesystem::path& input,
                                const std::filesystem::path& output,
                                const ConvertOptions& options = {});

}  // namespace tenon
