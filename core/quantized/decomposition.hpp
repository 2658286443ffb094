// The quantised ops in terms of simpler ones, on the operands' device. They work through the weight
// in slabs of whole rows, so their memory does not grow with its size.
#pragma once

#include "tenon/quantized.hpp"

namespace tenon::detail {

/// From elementwise ops, and `index_select` if `indices` is defined. `input` is a matrix, and
/// the other two are contiguous.
void dequantize_by_slabs(const QuantizedTensor& input, const Tensor& indices, const Tensor& output);

/// From `dequantize` and a dense `linear`.
void linear_by_slabs(const Tensor& input, const QuantizedTensor& weight, const Tensor& bias,
                     const Tensor& output);

}  // namespace tenon::detail
