// Writing checkpoints. The path gives the format: .gguf, .npy, .npz, or else safetensors. A
// folder stands for the model.safetensors in it.
//
// Whatever happens, the path holds the whole old checkpoint or the whole new one, which is on disk
// when the call returns. A symbolic link is replaced, not followed.
//
// A save freely replaces only the file that its path names. Any other (old shards, the other form
// of the checkpoint, a folder's model.safetensors) goes only if the new checkpoint has every tensor
// name that it held. Otherwise the save throws `std::runtime_error`, and nothing changes.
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
  /// More data than this goes into shards: for safetensors, beside an index that is named as the
  /// path with ".index.json" added, and for GGUF as a split. A larger tensor gets a shard of its
  /// own.
  std::optional<std::uint64_t> max_shard_bytes{};
  /// Replaces the old checkpoint's files even if tensors are lost with them.
  bool force = false;
  ProgressCallback progress{};
};

/// Takes tensors of any device and layout. One that the format cannot hold is an invalid argument.
TENON_IO_API void save(const std::filesystem::path& path, const Weights& weights,
                       const SaveOptions& options = {});

struct ConvertOptions {
  Device device{};  ///< Where values are converted.
  /// As in `LoadOptions`.
  std::optional<DType> dtype{};
  std::vector<std::string> keep{};
  bool allow_overflow = false;
  /// As in `SaveOptions`. From shards to a folder or an index, the default is the largest shard's.
  std::optional<std::uint64_t> max_shard_bytes{};
  ProgressCallback progress{};
  /// As in `SaveOptions`. Also replaces side files that differ.
  bool force = false;
  bool dequantize = false;  ///< As in `LoadOptions`.
  /// For a GGUF output. Vectors, kept tensors and rows that are not whole blocks are not quantised.
  std::optional<QuantFormat> quantize{};
};

struct ConvertReport {
  std::size_t tensors = 0;
  std::size_t converted = 0;  ///< Those whose dtype or format changed.
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  std::filesystem::path written;            ///< The file, the index, or a split's first part.
  std::size_t shards = 0;                   ///< 0 for a single file.
  std::vector<std::string> unmatched_keep;  ///< Patterns that matched no tensor.
  bool dropped_metadata = false;            ///< The input had some, and an .npy file holds none.
  /// From a folder to a folder: the other files that were written, such as config.json, and the
  /// files and folders of other weights that were left out.
  std::vector<std::string> side_files;
  std::vector<std::string> skipped_files;

  /// Under `quantize`: the tensors that now have its format, and why the others do not.
  struct QuantizeCounts {
    std::size_t quantized = 0;
    std::size_t vectors = 0;
    std::size_t kept = 0;
    std::size_t partial_blocks = 0;
    std::size_t not_floats = 0;
  } quantize;
};

/// As `load` and then `save`, in memory that does not grow with the data. `output` may be
/// `input`. From a folder to a folder, the model's side files are copied too.
TENON_IO_API ConvertReport convert(const std::filesystem::path& input,
                                   const std::filesystem::path& output,
                                   const ConvertOptions& options = {});

}  // namespace tenon
