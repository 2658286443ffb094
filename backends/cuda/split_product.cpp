#include "split_product.hpp"

#include <algorithm>
#include <limits>

#include "gpu/recycled_scratch.hpp"

namespace tenon::cuda {
namespace {

/// More rows are taken a slab at a time.
constexpr std::int64_t max_split_bytes = 256 << 20;

/// Each item's parts are stacked, so that one product reads the right side once for them all.
class SplitProduct {
 public:
  SplitProduct(const Steps& steps, const MatmulJob& job, int parts)
      : steps_(steps),
        job_(job),
        part_count_(parts),
        items_(job.batch.extents[0]),
        dtype_(job.right.elements.dtype),
        radix_(dtype_ == DType::bf16 ? 0x1p8F : 0x1p11F),
        parts_stride_(parts * job.rows * padded(job.depth)),
        sums_stride_(parts * job.rows * padded(job.columns)) {}

  bool run(const Blas& blas) const {
    gpu::Launcher launcher(steps_.kernels, job_.context);
    const auto allocate = [&](DType dtype, const std::int64_t& stride, std::int64_t columns) {
      void* const memory = launcher.allocate_scratch(items_ * stride * gpu::bytes_of(dtype));
      return Matrices{{dtype, memory, 0, &stride}, padded(columns), 1};
    };
    MatmulJob stacked = job_;
    stacked.rows *= part_count_;
    stacked.left = allocate(dtype_, parts_stride_, job_.depth);
    stacked.output = allocate(DType::f32, sums_stride_, job_.columns);
    stacked.bias = {};
    if (!as_gemm(stacked)) return false;
    for (int part = 0; part < part_count_; ++part) split(stacked.left, part);
    if (!blas.try_multiply(launcher, stacked)) return false;
    combine(stacked.output);
    return true;
  }

 private:
  using Value = MatrixMap::Value;

  Matrices part_of(Matrices stacked, int part) const {
    stacked.elements.offset += part * job_.rows * stacked.row_stride;
    return stacked;
  }

  /// What the earlier parts leave, times `radix_` for each, so that it stays out of the subnormals.
  void split(const Matrices& parts, int part) const {
    MatrixMap map(items_, job_.rows, job_.depth);
    Value rest = map.load(job_.left);
    for (int earlier = 0; earlier < part; ++earlier) {
      rest =
          map.times(map.apply(Opcode::subtract, rest, map.load(part_of(parts, earlier))), radix_);
    }
    if (part + 1 < part_count_) {
      // Rounding towards zero never overflows, and keeps the parts' magnitudes within the whole's.
      const Value nearest = map.rounded(rest, dtype_);
      const Value size = map.apply(Opcode::absolute, rest);
      const Value has_grown = map.apply(Opcode::less, size, map.apply(Opcode::absolute, nearest));
      map.apply(Opcode::select, has_grown, map.times(rest, 1 - 1 / radix_), nearest);
    }
    map.store(steps_, job_.context, part_of(parts, part));
  }

  void combine(const Matrices& sums) const {
    MatrixMap map(items_, job_.rows, job_.columns);
    Value leading = map.load(part_of(sums, part_count_ - 1));
    Value sum = leading;
    for (int part = part_count_ - 2; part >= 0; --part) {
      leading = map.load(part_of(sums, part));
      sum = map.apply(Opcode::add, leading, map.times(sum, 1 / radix_));
    }
    if (part_count_ > 1) {
      // An infinity on either side makes NaN of the later parts, and the first has the answer.
      const Value size = map.apply(Opcode::absolute, leading);
      const Value limit = map.number(std::numeric_limits<float>::infinity());
      sum = map.apply(Opcode::select, map.apply(Opcode::less, size, limit), sum, leading);
    }
    if (job_.bias.elements.memory != nullptr) map.apply(Opcode::add, sum, map.load(job_.bias));
    map.store(steps_, job_.context, job_.output);
  }

  const Steps& steps_;
  const MatmulJob& job_;
  int part_count_;
  std::int64_t items_;
  DType dtype_;
  float radix_;  ///< Two to the power of the dtype's significant bits.
  std::int64_t parts_stride_;
  std::int64_t sums_stride_;
};

}  // namespace

bool try_split_product(const Steps& steps, const Blas& blas, const MatmulJob& job, int parts) {
  const std::int64_t row_bytes =
      job.batch.extents[0] * parts * (2 * padded(job.depth) + 4 * padded(job.columns));
  const std::int64_t step = max_split_bytes / row_bytes;
  if (step < std::min(job.rows, gpu::max_few_rows + 1)) return false;
  gpu::RecycledScratch scratch(*job.context.scratch);
  for (std::int64_t first = 0; first < job.rows; first += step) {
    MatmulJob slab = job;
    slab.context.scratch = &scratch;
    slab.rows = std::min(step, job.rows - first);
    for (Matrices* each : {&slab.left, &slab.bias, &slab.output}) {
      each->elements.offset += first * each->row_stride;
    }
    scratch.recycle();
    if (!SplitProduct(steps, slab, parts).run(blas)) return false;
  }
  return true;
}

}  // namespace tenon::cuda
