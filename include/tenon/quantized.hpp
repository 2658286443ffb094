// Weights in GGUF's block formats, and the ops that take them. docs/accuracy.md has the bounds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "tenon/ops/options.hpp"
#include "tenon/plugin/quant_format.hpp"

namespace tenon {

/// From a name such as "q4_k", in either case.
TENON_API QuantFormat parse_quant_format(std::string_view name);

/// A shared handle to floats that are stored in blocks along their last axis. A matrix is
/// [out, in], and a stack of experts is [experts, out, in].
class TENON_API QuantizedTensor {
 public:
  /// No tensor: using it throws.
  QuantizedTensor() noexcept = default;

  /// Shares `bytes`, which is u8. Its last axis has whole blocks, with no gaps.
  QuantizedTensor(QuantFormat format, Tensor bytes);

  // As with `Tensor`, assignment rebinds the handle, so a temporary view refuses it.
  QuantizedTensor(const QuantizedTensor&) = default;
  QuantizedTensor(QuantizedTensor&&) = default;
  QuantizedTensor& operator=(const QuantizedTensor&) & = default;
  QuantizedTensor& operator=(QuantizedTensor&&) & = default;

  bool defined() const noexcept { return bytes_.defined(); }
  QuantFormat format() const noexcept { return format_; }
  const Tensor& bytes() const noexcept { return bytes_; }
  Device device() const { return bytes_.device(); }
  std::size_t storage_bytes() const { return bytes_.storage_bytes(); }

  // In elements.
  Shape shape() const;
  int rank() const { return bytes_.rank(); }
  std::int64_t size(std::int64_t axis) const;
  std::int64_t numel() const { return shape().numel(); }

  /// A view, as `Tensor::slice`. Along the last axis it takes whole blocks, with a step of 1.
  [[nodiscard]] QuantizedTensor slice(std::int64_t axis, std::int64_t start, std::int64_t stop,
                                      std::int64_t step = 1) const;
  /// A view that drops `axis`, which is not the last.
  [[nodiscard]] QuantizedTensor select(std::int64_t axis, std::int64_t index) const;
  /// A view with a new axis of extent 1, which is not the last.
  [[nodiscard]] QuantizedTensor unsqueeze(std::int64_t axis) const;

  // These copy only if they must.
  [[nodiscard]] QuantizedTensor to(Device device) const { return {format_, bytes_.to(device)}; }
  [[nodiscard]] QuantizedTensor contiguous() const { return {format_, bytes_.contiguous()}; }

  /// The f32 values, converted to the float `dtype` as by a copy. Every device gives the same bits.
  Tensor dequantize(DType dtype, const OpOptions& options) const;
  [[nodiscard]] Tensor dequantize(DType dtype = DType::f32) const { return dequantize(dtype, {}); }

 private:
  QuantFormat format_ = QuantFormat::q4_0;
  Tensor bytes_;
};

/// As "q4_k[2, 256]".
TENON_API std::string to_string(const QuantizedTensor& tensor);
TENON_API std::ostream& operator<<(std::ostream& out, const QuantizedTensor& tensor);

/// The blocks that come nearest to `input`, whose last axis is a whole number of them. A value that
/// is not finite is a `std::invalid_argument`, and one that is too large a `std::overflow_error`.
///
/// Each sub-block's scale and min are fitted by least squares, from several trial scales. A block's
/// bytes depend on its values alone, and not on the instruction set or the threads. The largest
/// magnitudes are 65504 in q4_1 and q5_1, 4.5e5 in q4_0, 9.8e5 in q5_0 and q2_k, 4.1e6 in q4_k and
/// q5_k, 6.0e6 in q3_k, 7.4e6 in iq4_nl, 8.3e6 in q8_0, 2.2e8 in iq4_xs and 2.5e8 in q6_k. mxfp4
/// takes any f32.
[[nodiscard]] TENON_API QuantizedTensor quantize(const Tensor& input, QuantFormat format,
                                                 const Stream& stream = {});

struct QuantizedLinearOptions {
  /// Multiplies the input as it is. Otherwise a device may round it to 8 bits, block by block.
  bool exact = false;
  Tensor out{};
  Stream stream{};
};

/// `input` [..., in] times the transpose of `weight` [out, in], plus `bias` [out] if it is defined.
/// The result has the dtype of `input`. A weight of [experts, out, in] gives [experts, rows, out]
/// for an input that broadcasts to [experts, rows, in], and its bias may be [experts, out].
///
/// A backend with no quantised product decodes slabs of 4 Mi weights, or of one row if that is
/// longer, so its temporaries take about 32 MiB.
TENON_API Tensor linear(const Tensor& input, const QuantizedTensor& weight, const Tensor& bias,
                        const QuantizedLinearOptions& options);
[[nodiscard]] inline Tensor linear(const Tensor& input, const QuantizedTensor& weight,
                                   const Tensor& bias = {}) {
  return linear(input, weight, bias, QuantizedLinearOptions{});
}

/// With no bias. It is a template so that a third argument of `{}` still means the other.
template <class = void>
Tensor linear(const Tensor& input, const QuantizedTensor& weight,
              const QuantizedLinearOptions& options) {
  return linear(input, weight, Tensor(), options);
}

struct QuantizedSelectOptions {
  DType dtype = DType::f32;
  Tensor out{};
  Stream stream{};
};

/// As `index_select` of the dequantised `input`, along any axis but the last. Only the slices that
/// are picked are decoded.
TENON_API Tensor index_select(const QuantizedTensor& input, std::int64_t axis,
                              const Tensor& indices, const QuantizedSelectOptions& options);
[[nodiscard]] inline Tensor index_select(const QuantizedTensor& input, std::int64_t axis,
                                         const Tensor& indices) {
  return index_select(input, axis, indices, QuantizedSelectOptions{});
}

}  // namespace tenon
