// Convolution in copies, products and an elementwise pass.
#pragma once

#include "tenon/plugin/convolution.hpp"
#include "tenon/tensor.hpp"

namespace tenon::detail {

/// With the shapes that `ConvolutionJob` gives them.
struct ConvolutionTensors {
  Tensor output;
  Tensor input;
  Tensor weight;
  Tensor bias;
  Tensor residual;
};

struct ConvolutionRules {
  ConvolutionAxis height;
  ConvolutionAxis width;
  Activation activation;
  bool exact;
};

/// Unfolds a block of the input at a time, so its temporary memory has a bound.
void convolve_by_parts(const ConvolutionTensors& tensors, const ConvolutionRules& rules);

}  // namespace tenon::detail
