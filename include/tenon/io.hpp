// Checkpoint files, in the safetensors format. Link tenon::io.
//
// A file that is damaged or cannot be read or written is a `std::runtime_error` that names it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/export.hpp"
#include "tenon/tensor.hpp"

namespace tenon {

namespace io {
struct OpenFile;
}

using Metadata = std::map<std::string, std::string>;

/// What a file says about one tensor.
struct TensorEntry {
  std::string name;
  std::optional<DType> dtype;  ///< Absent if Tenon has no such dtype.
  std::string stored_dtype;    ///< As the file spells it.
  Shape shape;
  std::uint64_t offset = 0;  ///< Of the data, from the start of the file.
  std::uint64_t bytes = 0;
};

/// A tensor of a dtype that Tenon does not have, held so that saving it again loses nothing.
struct OpaqueTensor {
  std::string stored_dtype;
  Shape shape;
  Tensor bytes;  ///< u8, with one axis.
};

/// Tensors by name, with a file's metadata. Iteration gives (name, tensor), ordered by name.
class TENON_API Weights {
 public:
  using Tensors = std::map<std::string, Tensor, std::less<>>;
  using OpaqueTensors = std::map<std::string, OpaqueTensor, std::less<>>;

  Weights() = default;
  /// Throws if a name is given twice.
  Weights(std::initializer_list<std::pair<std::string, Tensor>> tensors);
  Weights(const std::map<std::string, Tensor>& tensors)
      : tensors_(tensors.begin(), tensors.end()) {}

  /// Throws `std::invalid_argument` if there is no such tensor, or if it is opaque.
  const Tensor& at(std::string_view name) const;

  /// These two act on an opaque tensor of that name as well.
  void set(std::string name, Tensor tensor);
  bool erase(const std::string& name);

  // Opaque tensors are left out of these.
  bool contains(std::string_view name) const { return tensors_.contains(name); }
  std::size_t size() const noexcept { return tensors_.size(); }
  bool empty() const noexcept { return tensors_.empty(); }
  Tensors::const_iterator begin() const noexcept { return tensors_.begin(); }
  Tensors::const_iterator end() const noexcept { return tensors_.end(); }

  const OpaqueTensors& opaque() const noexcept { return opaque_; }

  Metadata& metadata() noexcept { return metadata_; }
  const Metadata& metadata() const noexcept { return metadata_; }

 private:
  friend class Checkpoint;

  Tensors tensors_;
  OpaqueTensors opaque_;
  Metadata metadata_;
};

struct LoadOptions {
  Device device{};
  /// A floating dtype, for every floating tensor except f8_e8m0 scales and those that are kept.
  std::optional<DType> dtype{};
  /// Names, or shell patterns such as "*.ln_?.*", of tensors that keep their dtype.
  std::vector<std::string> keep{};
};

/// A shared handle to an open file whose header has been validated. Only `read` and `read_all`
/// touch the data. Thread-safe.
class TENON_API Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path);
  /// `bytes` must outlive the checkpoint. Tensors that are read from it are copies.
  explicit Checkpoint(std::span<const std::byte> bytes);

  /// In the order of their data.
  const std::vector<TensorEntry>& entries() const noexcept;
  const Metadata& metadata() const noexcept;

  /// Null if there is no such tensor.
  const TensorEntry* find(std::string_view name) const noexcept;

  /// Throws `std::invalid_argument` if there is no such tensor, or if Tenon lacks its dtype.
  Tensor read(std::string_view name, const LoadOptions& options = {}) const;
  Weights read_all(const LoadOptions& options = {}) const;

 private:
  std::shared_ptr<const io::OpenFile> file_;
};

/// Each tensor is contiguous, has memory of its own, and carries its name.
TENON_API Weights load(const std::filesystem::path& path, const LoadOptions& options = {});
TENON_API Weights load(std::span<const std::byte> bytes, const LoadOptions& options = {});

/// Takes tensors of any device and layout. Whatever happens, `path` is the whole old file or the
/// whole new one, which is on disk when this returns. A symbolic link is replaced, not followed.
/// What the format cannot hold (i4, u4, c128, an odd count of f4_e2m1) is an invalid argument.
TENON_API void save(const std::filesystem::path& path, const Weights& weights);

struct ConvertOptions {
  Device device{};  ///< Where values are converted.
  /// As in `LoadOptions`.
  std::optional<DType> dtype{};
  std::vector<std::string> keep{};
  /// Lets a finite value that is too large for `dtype` become infinity, or else its largest value.
  bool allow_overflow = false;
};

struct ConvertReport {
  std::size_t tensors = 0;
  std::size_t converted = 0;  ///< Those whose dtype changed.
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  std::vector<std::string> unmatched_keep;  ///< Patterns that matched no tensor.
};

/// As `load` and then `save`, in memory that does not grow with the data. `output` may be
/// `input`. Overflow is a `std::overflow_error` that names the tensor, and nothing is written.
TENON_API ConvertReport convert(const std::filesystem::path& input,
                                const std::filesystem::path& output,
                                const ConvertOptions& options = {});

}  // namespace tenon
