// From the f32 sums of a product or a convolution to its output.
#pragma once

#include "compute/context.hpp"

namespace tenon::cpu {

/// `output = activation(sums + bias + residual)`, with any dtypes and strides.
struct Epilogue {
  static constexpr Matrix absent{DType::f32, nullptr, 0, 0};

  Epilogue from(std::int64_t row, std::int64_t column) const {
    return {bias.from(row, column), residual.from(row, column), activation,
            output.from(row, column)};
  }

  /// The rows of `sums` have no gaps. It may be the output, and is overwritten in any case.
  void finish(const ComputeContext& context, std::int64_t rows, std::int64_t columns,
              const Matrix& sums) const;

  Matrix bias;
  Matrix residual;
  Activation activation;
  Matrix output;
};

}  // namespace tenon::cpu
