// Reading checkpoints.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/export.hpp"
#include "tenon/io/progress.hpp"
#include "tenon/io/weights.hpp"

namespace tenon {

/// What a checkpoint says about one tensor.
struct TensorEntry {
  std::string name;
  std::optional<DType> dtype;  ///< Absent if it is quantised, or Tenon has no such dtype.
  std::string stored_dtype;    ///< As the file spells it.
  Shape shape;
  std::size_t file = 0;      ///< A position in `Checkpoint::files()`.
  std::uint64_t offset = 0;  ///< Of the data, in that file or, for an .npz, in its member.
  std::uint64_t bytes = 0;
  std::optional<QuantFormat> quant_format{};
};

/// `long double` holds every value of every dtype exactly.
struct TensorStatistics {
  /// Of the values that are not NaN. NaN if there are none, or if they are complex.
  long double min = std::numeric_limits<long double>::quiet_NaN();
  long double max = std::numeric_limits<long double>::quiet_NaN();
  std::uint64_t nan_count = 0;
};

/// The arguments of `Tensor::slice`.
struct Slice {
  std::int64_t axis = 0;
  std::int64_t start = 0;
  std::int64_t stop = std::numeric_limits<std::int64_t>::max();
  std::int64_t step = 1;
};

struct LoadOptions {
  Device device{};
  /// A floating dtype for the floating tensors, except those that are kept, f8_e8m0 ones, and 8- or
  /// 4-bit weights that have scale tensors, with those scales. A finite value that does not fit is
  /// a `std::overflow_error`, and a tensor that would become all zeros is a `std::range_error`.
  std::optional<DType> dtype{};
  /// Names, or shell patterns such as "*.ln_?.*", of tensors that keep their dtype.
  std::vector<std::string> keep{};
  /// Gives read-only views of the file or buffer, on the cpu and as stored. Data that is not
  /// aligned, big-endian or in an .npz is still copied. Using a view once another program has cut
  /// the file short raises SIGBUS.
  bool map = false;
  ProgressCallback progress{};
  /// Lets a finite value that is too large for `dtype` become infinity, or else its largest value.
  bool allow_overflow = false;
  /// Turns quantised tensors into floats of `dtype`, or else f32, unless they are kept: GGUF's
  /// formats, and FP8 weights, whose scales are applied and left out. Throws for any other scheme.
  bool dequantize = false;
};

/// A shared handle to an open checkpoint whose headers have been validated. It holds on to its
/// files, so a later `save` to the same path does not change what it reads. Thread-safe.
class TENON_IO_API Checkpoint {
 public:
  /// A file of any of the formats, a shard index, any part of a split GGUF, or a model's folder.
  explicit Checkpoint(const std::filesystem::path& path);
  /// A whole file. `bytes` must outlive the checkpoint, and any tensor that maps it.
  explicit Checkpoint(std::span<const std::byte> bytes);

  // These read no data.

  FileFormat format() const noexcept;
  /// The file, or the shards. One empty path for a buffer.
  std::vector<std::filesystem::path> files() const;
  /// In the order of their data.
  const std::vector<TensorEntry>& entries() const;
  /// Null if there is no such tensor.
  const TensorEntry* find(std::string_view name) const;
  const Metadata& metadata() const noexcept;
  const TypedMetadata& typed_metadata() const noexcept;

  // These four throw `std::invalid_argument` if there is no such tensor, if Tenon lacks its dtype,
  // or if it is not of the kind that they give.

  Tensor read(std::string_view name, const LoadOptions& options = {}) const;
  /// What applying each of `slices` in turn would give, with no memory for the rest. Only its own
  /// bytes are read, and gaps of up to about 4 KiB.
  Tensor read_slice(std::string_view name, const std::vector<Slice>& slices,
                    const LoadOptions& options = {}) const;
  /// As `copy` from the tensor, or from its slice. If reading fails, some elements may be new.
  void read_into(std::string_view name, const Tensor& destination,
                 const std::vector<Slice>& slices = {}) const;
  /// The slices are those of `QuantizedTensor::slice`.
  QuantizedTensor read_quantized(std::string_view name, const std::vector<Slice>& slices = {},
                                 const LoadOptions& options = {}) const;

  Weights read_all(const LoadOptions& options = {}) const;

  /// Streams all the data. One for each of `entries()`; absent for an opaque tensor.
  std::vector<std::optional<TensorStatistics>> statistics(
      const ProgressCallback& progress = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Each tensor carries its name and, unless it is mapped, is contiguous in memory of its own.
TENON_IO_API Weights load(const std::filesystem::path& path, const LoadOptions& options = {});
TENON_IO_API Weights load(std::span<const std::byte> bytes, const LoadOptions& options = {});

}  // namespace tenon
