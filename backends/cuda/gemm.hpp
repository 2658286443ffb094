// A matrix product in the terms of a column-major BLAS.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/plugin/compute.hpp"

namespace tenon::cuda {

/// Matrices whose columns are runs of neighbours.
struct ColumnMajor {
  Elements elements;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;  ///< From column to column.
  bool is_transposed;    ///< The product takes the transposes of these.
};

/// `d = a * b + c + bias`, for each item of the batch. Any bias has one element for each row of
/// `d`.
struct Gemm {
  ColumnMajor a;
  ColumnMajor b;
  ColumnMajor c;  ///< Its memory is null if there is none.
  ColumnMajor d;
  Elements bias;
};

Matrices transposed(Matrices matrices);

/// The transpose of a product is that of the transposes, in the other order.
MatmulJob transposed(const MatmulJob& job);

/// Nothing if cuBLASLt does not take the job's dtypes or strides.
std::optional<Gemm> as_gemm(const MatmulJob& job, const Matrices& residual = {});

}  // namespace tenon::cuda
