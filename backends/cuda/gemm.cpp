#include "gemm.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace tenon::cuda {
namespace {

bool has_blas_dtypes(const MatmulJob& job, const Matrices& residual) {
  const DType input = job.left.elements.dtype;
  const DType output = job.output.elements.dtype;
  const bool is_narrow = input == DType::f16 || input == DType::bf16;
  const auto is_like_output = [&](const Matrices& each) {
    return each.elements.memory == nullptr || each.elements.dtype == output;
  };
  return (is_narrow || input == DType::f32 || input == DType::f64) &&
         job.right.elements.dtype == input && job.type == compute_type_of(input) &&
         (output == input || output == job.type) && is_like_output(job.bias) &&
         is_like_output(residual);
}

std::optional<ColumnMajor> as_columns(const Matrices& matrices, std::int64_t rows,
                                      std::int64_t columns, bool is_transposed) {
  const std::int64_t leading = columns > 1 ? matrices.column_stride : rows;
  if ((rows > 1 && matrices.row_stride != 1) || leading < rows ||
      std::max(leading, columns) > std::numeric_limits<std::int32_t>::max()) {
    return std::nullopt;
  }
  return ColumnMajor{matrices.elements, rows, columns, leading, is_transposed};
}

std::optional<ColumnMajor> as_factor(const Matrices& matrices, std::int64_t height,
                                     std::int64_t width) {
  const std::optional<ColumnMajor> plain = as_columns(matrices, height, width, false);
  return plain ? plain : as_columns(transposed(matrices), width, height, true);
}

std::optional<Gemm> with_columns_out(const MatmulJob& job, const Matrices& residual) {
  const auto a = as_factor(job.left, job.rows, job.depth);
  const auto b = as_factor(job.right, job.depth, job.columns);
  const auto d = as_columns(job.output, job.rows, job.columns, false);
  const auto c = residual.elements.memory != nullptr
                     ? as_columns(residual, job.rows, job.columns, false)
                     : ColumnMajor{};
  const bool bias_fits = job.bias.elements.memory == nullptr ||
                         (job.bias.row_stride == 1 && job.bias.column_stride == 0);
  if (!a || !b || !c || !d || !bias_fits) return std::nullopt;
  return Gemm{*a, *b, *c, *d, job.bias.elements};
}

}  // namespace

Matrices transposed(Matrices matrices) {
  std::swap(matrices.row_stride, matrices.column_stride);
  return matrices;
}

MatmulJob transposed(const MatmulJob& job) {
  MatmulJob turned = job;
  std::swap(turned.rows, turned.columns);
  turned.left = transposed(job.right);
  turned.right = transposed(job.left);
  turned.bias = transposed(job.bias);
  turned.output = transposed(job.output);
  return turned;
}

std::optional<Gemm> as_gemm(const MatmulJob& job, const Matrices& residual) {
  const auto steps_back = [&](const Matrices& each) {
    return each.elements.memory != nullptr && each.elements.strides[job.batch.rank - 1] < 0;
  };
  if (!has_blas_dtypes(job, residual) || steps_back(job.left) || steps_back(job.right) ||
      steps_back(residual) || steps_back(job.output)) {
    return std::nullopt;
  }
  const std::optional<Gemm> gemm = with_columns_out(transposed(job), transposed(residual));
  return gemm ? gemm : with_columns_out(job, residual);
}

}  // namespace tenon::cuda
