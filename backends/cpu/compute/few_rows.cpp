#include <algorithm>
#include <cstring>

#include "compute/product.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t min_broadcast_rows = 5;
constexpr std::int64_t max_broadcast_rows = 64;

/// With less, transposing the left side and the sums takes as long as the arithmetic.
constexpr std::int64_t min_broadcast_bytes = 256;
constexpr std::int64_t min_broadcast_columns = 32;

/// The sums of so many columns stay in the first-level cache until their epilogue.
constexpr std::int64_t finished_columns = 64;

/// Threads share the columns in multiples of this: whole cache lines of an f32 output.
constexpr std::int64_t shared_columns = 16;

std::int64_t padded_rows(const ComputeContext& context, const MatmulJob& job) {
  const std::int64_t unit = context.kernels.f32_lanes / 2;
  return divide_up(job.rows, unit) * unit;
}

}  // namespace

bool FewRowsProduct::suits(const ComputeContext& context, const MatmulJob& job) {
  const DType dtype = job.right.elements.dtype;
  if (job.rows < min_broadcast_rows || job.rows > max_broadcast_rows ||
      job.columns < min_broadcast_columns || job.right.row_stride != 1 || job.type != DType::f32 ||
      context.products.few_rows[slot(dtype)] == nullptr ||
      (dtype == DType::bf16 && job.left.elements.dtype != dtype)) {
    return false;
  }
  const std::int64_t bytes = job.depth * size_of(dtype);
  return bytes >= min_broadcast_bytes &&
         bytes <= context.tuning.l2_bytes / 2 / padded_rows(context, job);
}

FewRowsProduct::FewRowsProduct(const ComputeContext& context, const Product& product)
    : context_(context),
      product_(product),
      rows_(padded_rows(context, product.job)),
      step_bytes_(2 * rows_ == context.kernels.f32_lanes ? 16 : 8),
      values_(step_bytes_ / size_of(product.job.right.elements.dtype)),
      steps_(divide_up(product.job.depth, values_)) {}

void FewRowsProduct::pack(const Matrix& left, Byte* packed) const {
  const MatmulJob& job = product_.job;
  const std::int64_t head = job.depth % values_;
  const std::int64_t zeroed_steps = rows_ != job.rows ? steps_ : head != 0 ? 1 : 0;
  std::memset(packed, 0, zeroed_steps * rows_ * step_bytes_);
  const Matrix first{job.right.elements.dtype, packed, values_};
  if (head != 0) context_.copy(job.rows, head, first, left);
  context_.copy({{job.depth / values_, rows_ * values_, values_ * left.column_stride},
                 {job.rows, values_, left.row_stride},
                 {values_, 1, left.column_stride}},
                {first.dtype, first.from(head != 0 ? rows_ : 0, 0).address},
                {left.dtype, left.from(0, head).address});
}

void FewRowsProduct::run() const {
  const MatmulJob& job = product_.job;
  const DType dtype = job.right.elements.dtype;
  const std::int64_t first_step_bytes = (job.depth - (steps_ - 1) * values_) * size_of(dtype);
  const std::int64_t sums_bytes = rows_ * finished_columns * size_of(DType::f32);
  ScratchPool buffers(product_.context, sums_bytes + rows_ * steps_ * step_bytes_);

  const Grid items(job.batch);
  const std::int64_t nanoseconds = product_.nanoseconds();
  const std::int64_t units = divide_up(job.columns, shared_columns);
  const std::int64_t parts = std::min(context_.tasks_for(nanoseconds), units);
  const auto multiply = [&](const BoxCursor& item, std::int64_t part, Byte* scratch) {
    pack(Product::matrix_of(job.left, item), scratch + sums_bytes);
    const Matrix right = Product::matrix_of(job.right, item);
    const Epilogue epilogue = product_.epilogue_of(item);
    const std::int64_t end = std::min(units * (part + 1) / parts * shared_columns, job.columns);
    for (std::int64_t column = units * part / parts * shared_columns; column < end;
         column += finished_columns) {
      const std::int64_t columns = std::min(end - column, finished_columns);
      context_.products.few_rows[slot(dtype)](
          {rows_, columns, steps_, step_bytes_, first_step_bytes, scratch + sums_bytes,
           right.from(0, column).address, right.column_stride * size_of(dtype), scratch,
           sums_bytes / rows_});
      epilogue.from(0, column).finish(context_, job.rows, columns,
                                      {DType::f32, scratch, finished_columns});
    }
  };
  context_.parallel_for(count_of(job.batch) * parts, nanoseconds,
                        [&](std::int64_t begin, std::int64_t end) {
                          const ScratchPool::Lease memory(buffers);
                          for (std::int64_t task = begin; task < end; ++task) {
                            multiply({items, task / parts}, task % parts, memory.data());
                          }
                        });
}

}  // namespace tenon::cpu
