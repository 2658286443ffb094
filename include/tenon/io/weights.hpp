// A checkpoint's contents, in memory.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tenon/export.hpp"
#include "tenon/io/metadata.hpp"
#include "tenon/quantized.hpp"
#include "tenon/tensor.hpp"

namespace tenon {

enum class FileFormat { safetensors, npy, npz, gguf, pytorch };

/// A tensor of a dtype that Tenon does not have. It can be saved again in the same format.
struct OpaqueTensor {
  FileFormat format = FileFormat::safetensors;  ///< Where it came from.
  std::string stored_dtype;
  Shape shape;
  Tensor bytes;  ///< u8, with one axis.
  bool column_major = false;
};

/// Tensors by name, with a file's metadata. Iteration gives (name, tensor), ordered by name.
class TENON_IO_API Weights {
 public:
  using Tensors = std::map<std::string, Tensor, std::less<>>;
  using QuantizedTensors = std::map<std::string, QuantizedTensor, std::less<>>;
  using OpaqueTensors = std::map<std::string, OpaqueTensor, std::less<>>;

  Weights() = default;
  /// Throws if a name is given twice.
  Weights(std::initializer_list<std::pair<std::string, Tensor>> tensors);
  Weights(const std::map<std::string, Tensor>& tensors)
      : tensors_(tensors.begin(), tensors.end()) {}

  /// Throws `std::invalid_argument` if there is no such tensor, or if it is quantised or opaque.
  const Tensor& at(std::string_view name) const;
  /// Throws `std::invalid_argument` if there is no such tensor, or if it is not quantised.
  const QuantizedTensor& at_quantized(std::string_view name) const;

  /// These act on a tensor of that name of any kind.
  void set(std::string name, Tensor tensor);
  void set_quantized(std::string name, QuantizedTensor tensor);
  void set_opaque(std::string name, OpaqueTensor tensor);
  bool erase(const std::string& name);

  // Quantised and opaque tensors are left out of these.
  bool contains(std::string_view name) const { return tensors_.contains(name); }
  std::size_t size() const noexcept { return tensors_.size(); }
  bool empty() const noexcept { return tensors_.empty(); }
  Tensors::const_iterator begin() const noexcept { return tensors_.begin(); }
  Tensors::const_iterator end() const noexcept { return tensors_.end(); }

  const QuantizedTensors& quantized() const noexcept { return quantized_; }
  const OpaqueTensors& opaque() const noexcept { return opaque_; }

  Metadata& metadata() noexcept { return metadata_; }
  const Metadata& metadata() const noexcept { return metadata_; }
  TypedMetadata& typed_metadata() noexcept { return typed_metadata_; }
  const TypedMetadata& typed_metadata() const noexcept { return typed_metadata_; }

 private:
  friend class Checkpoint;

  Tensors tensors_;
  QuantizedTensors quantized_;
  OpaqueTensors opaque_;
  Metadata metadata_;
  TypedMetadata typed_metadata_;
};

namespace detail {
/// As `did you mean "NAME"?`, or empty if none of `names` is near.
TENON_IO_API std::string suggest_name(std::string_view missing,
                                      std::span<const std::string_view> names);
}  // namespace detail

}  // namespace tenon
