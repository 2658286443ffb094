// A matrix product, with or without an epilogue, as its plans see it.
#pragma once

#include "compute/epilogue.hpp"
#include "compute/grid.hpp"

namespace tenon::cpu {

struct Product {
  explicit Product(const MatmulJob& plain) : job(plain), context(plain.context) {}
  explicit Product(const FusedMatmulJob& whole)
      : job(whole.product), context(whole.context), fused(&whole) {}

  static Matrix matrix_of(const Matrices& side, const BoxCursor& item) {
    if (side.elements.memory == nullptr) return Epilogue::absent;
    Byte* const address =
        side.elements.strides != nullptr ? item.address(side.elements) : address_of(side.elements);
    return {side.elements.dtype, address, side.row_stride, side.column_stride};
  }

  Epilogue epilogue_of(const BoxCursor& item) const {
    return {matrix_of(job.bias, item),
            fused != nullptr ? matrix_of(fused->residual, item) : Epilogue::absent,
            fused != nullptr ? fused->activation : Activation::none, matrix_of(job.output, item)};
  }

  /// On one core.
  std::int64_t nanoseconds() const {
    const std::int64_t items = count_of(job.batch);
    // The limits keep the estimate from overflowing.
    const std::int64_t weights = std::min<std::int64_t>(items * job.columns * job.depth, 1LL << 40);
    const std::int64_t rows = std::min<std::int64_t>(job.rows, 1 << 20);
    // Reading a weight from memory takes as long as several multiplications by it.
    return weights * (rows + 4) / Tuning::multiplications_per_nanosecond + 20 * items;
  }

  const MatmulJob& job;
  const JobContext& context;
  const FusedMatmulJob* fused = nullptr;
};

/// For too many rows to keep dot products in registers, and too few to repay packing the weights.
/// The left side is packed instead, and each weight is broadcast from where it is stored.
class FewRowsProduct {
 public:
  static bool suits(const ComputeContext& context, const MatmulJob& job);

  FewRowsProduct(const ComputeContext& context, const Product& product);

  void run() const;

 private:
  void pack(const Matrix& left, Byte* packed) const;

  const ComputeContext& context_;
  Product product_;
  std::int64_t rows_;  ///< With their padding.
  std::int64_t step_bytes_;
  std::int64_t values_;  ///< Of a step. The first may have fewer.
  std::int64_t steps_;
};

}  // namespace tenon::cpu
