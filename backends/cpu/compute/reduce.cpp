// A reduction is cut into strips of neighbouring results, and what a strip reduces into leaves,
// each a tile that one kernel folds. Leaves are joined in a tree, so the error of a sum grows with
// its depth alone. The tree depends on the job and not on the threads.
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <span>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t fan_in = 16;
constexpr std::int64_t tile_elements = 8192;
constexpr std::int64_t min_line_length = 24;

/// A job with fewer strips than this has their leaves shared out too.
constexpr std::int64_t min_tasks = 256;

/// Rows of results. There are positions only if the job wants them.
struct Results {
  Byte* values;
  std::int64_t* positions;
};

struct Strip {
  Byte* in;
  std::int64_t width;
};

class Reducer {
 public:
  /// With `rescales`, it replaces only the means that are not finite, and scales the values down so
  /// that their sum cannot overflow.
  Reducer(const ComputeContext& context, const ReduceJob& job, bool rescales = false)
      : context_(context),
        job_(job),
        scale_(rescales ? std::ldexp(0.25, -log2_of(count_of(job.reduced))) : 1),
        strips_(job.kept),
        leaves_(job.reduced),
        kept_axis_(job.kept.rank - 1),
        axis_(job.reduced.rank - 1),
        finds_positions_(job.reduction == Reduction::argmin || job.reduction == Reduction::argmax) {
    choose_tiles();
    ahead_ = prefetch_distance();
    leaf_count_ = leaves_.boxes();
    row_bytes_ = round_up_to_lines(width() * size_of(job.type));
    position_bytes_ = finds_positions_ ? round_up_to_lines(width() * 8) : 0;
  }

  void run() {
    reduce();
    if (!may_have_overflowed_) return;
    may_have_overflowed_ = false;
    Reducer(context_, job_, true).reduce();
  }

 private:
  void reduce() const {
    const std::int64_t strips = strips_.boxes();
    const std::int64_t passes = is_staged_ || finds_positions_ ? 3 : 1;
    const std::int64_t nanoseconds = nanoseconds_to_move(
        count_of(job_.kept) * count_of(job_.reduced) * size_of(job_.type) * passes);
    const Cost cost{nanoseconds, Tuning::op_setup};
    const std::int64_t parts = leaf_count_ == 1 ? 1 : parts_for(strips, cost);
    std::int64_t bytes = results_bytes(1) + (is_staged_ ? tile_bytes() : 0);
    for (std::int64_t covered = 1; covered * parts < leaf_count_; covered *= fan_in)
      bytes += results_bytes(fan_in);
    ScratchPool buffers(job_.context, bytes);
    if (parts > 1) return run_in_parts(strips, parts, cost, buffers);
    context_.parallel_for(strips, cost, [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease memory(buffers);
      const Results results = results_at(memory.data(), 1, 0);
      for (BoxCursor at(strips_, begin); begin < end; ++begin, at.advance()) {
        fold(strip_at(at), 0, leaf_count_, results, memory.data() + results_bytes(1));
        store(at, results);
      }
    });
  }

  /// Each part leaves a row of results, which may have to cross to another core to be joined.
  std::int64_t parts_for(std::int64_t strips, Cost cost) const {
    const std::int64_t useful = std::min(cost.work / strips / 1000, count_of(job_.reduced) / 128);
    return std::min({leaf_count_, divide_up(min_tasks, strips), std::max<std::int64_t>(useful, 2)});
  }

  std::int64_t width() const { return strips_.box[kept_axis_]; }
  std::int64_t tile_bytes() const {
    return round_up_to_lines(width() * leaves_.box[axis_] * size_of(job_.type));
  }
  std::int64_t results_bytes(std::int64_t rows) const {
    return rows * (row_bytes_ + position_bytes_);
  }
  Strip strip_at(const BoxCursor& at) const {
    return {at.address(job_.input), at.extent(kept_axis_)};
  }

  /// Row `row` of `rows` that start at `memory`.
  Results results_at(Byte* memory, std::int64_t rows, std::int64_t row) const {
    Byte* const positions = memory + rows * row_bytes_ + row * position_bytes_;
    return {memory + row * row_bytes_,
            finds_positions_ ? reinterpret_cast<std::int64_t*>(positions) : nullptr};
  }

  /// Kernels run along the axis whose elements are nearer. Where that one is short, the copy engine
  /// transposes the tile.
  void choose_tiles() {
    const std::int64_t* const extents = job_.reduced.extents;
    if (extents[axis_] < min_line_length) {
      axis_ = static_cast<int>(std::max_element(extents, extents + axis_ + 1) - extents);
    }
    const std::int64_t kept = job_.kept.extents[kept_axis_];
    const std::int64_t reduced = extents[axis_];
    const std::int64_t kept_stride = job_.input.strides[kept_axis_];
    const std::int64_t stride = job_.reduced_strides[axis_];
    const bool kept_is_nearer = kept > 1 && kept_stride != 0 &&
                                (kept_stride < std::abs(stride) || stride == 0 || reduced == 1);
    folds_across_ = kept_is_nearer
                        ? kept >= 16 || reduced < 64
                        : reduced < (finds_positions_ ? 16 : min_line_length) && kept >= 16;
    const DType dtype = job_.input.dtype;
    is_staged_ = scale_ != 1 || context_.kernels.fold_along[slot(dtype)] == nullptr ||
                 compute_type_of(dtype) != job_.type || (folds_across_ ? kept_stride : stride) != 1;
    size_tiles(kept_is_nearer);
  }

  void size_tiles(bool kept_is_nearer) {
    const std::int64_t kept = job_.kept.extents[kept_axis_];
    const std::int64_t reduced = job_.reduced.extents[axis_];
    // A tile that is read where it lies, a few lines at a time, can be larger: that saves calls.
    const bool is_streamed = !is_staged_ && !(folds_across_ && finds_positions_);
    const std::int64_t elements = is_streamed ? 4 * tile_elements : tile_elements;
    const std::int64_t max_width = is_streamed ? max_fold_width : max_fold_width / 2;
    std::int64_t& depth = leaves_.box[axis_];
    std::int64_t& across = strips_.box[kept_axis_];
    if (kept_is_nearer) {
      across = even_share(kept, max_width, 64);
      depth = kept * reduced <= elements ? reduced : elements / across;
      if (folds_across_) depth = std::clamp<std::int64_t>(depth, is_streamed ? 32 : fan_in, 256);
    } else {
      depth = std::min(reduced, is_sum(job_.reduction) ? tile_elements : elements);
      across = kept == 1 || depth >= tile_elements
                   ? 1
                   : std::min({kept, max_width, tile_elements / depth});
    }
    depth = std::min(depth, reduced);
    // No lane adds more than 128 values in a row.
    if (is_sum(job_.reduction)) depth = std::min(depth, 512 * context_.kernels.f32_lanes);
  }

  /// Lines that are read side by side prefetch the next such lines, which pays only in the caches.
  std::int64_t prefetch_distance() const {
    const std::int64_t size = size_of(job_.input.dtype);
    const std::int64_t bytes = count_of(job_.kept) * count_of(job_.reduced) * size;
    const std::int64_t distance = is_staged_ ? 0 : context_.prefetch_distance(bytes);
    if (!folds_across_ || distance == 0) return distance;
    return context_.should_stream(bytes)
               ? 0
               : prefetched_fold_lines * job_.reduced_strides[axis_] * size;
  }

  void fold_leaf(const Strip& strip, std::int64_t number, const Results& results,
                 Byte* scratch) const {
    const BoxCursor leaf(leaves_, number);
    const std::int64_t depth = leaf.extent(axis_);
    const std::int64_t lines = folds_across_ ? depth : strip.width;
    const std::int64_t length = folds_across_ ? strip.width : depth;
    Matrix tile{job_.input.dtype,
                strip.in + leaf.position(job_.reduced_strides) * size_of(job_.input.dtype),
                job_.input.strides[kept_axis_], job_.reduced_strides[axis_]};
    if (folds_across_) std::swap(tile.row_stride, tile.column_stride);
    if (is_staged_) {
      const Matrix staged{job_.type, scratch, length};
      context_.copy(lines, length, staged, tile);
      tile = staged;
      if (scale_ != 1) {
        with_floats(scratch, lines * length, [&]<class T>(std::span<T> values) {
          for (T& value : values) value *= static_cast<T>(scale_);
        });
      }
    }
    const ComputeKernels& kernels = context_.kernels;
    (folds_across_ ? kernels.fold_across : kernels.fold_along)[slot(tile.dtype)](
        {tile.address, tile.row_stride * size_of(tile.dtype), lines, length, results.values,
         results.positions, job_.reduction, ahead_});
    if (!finds_positions_ || leaf.start(axis_) == 0) return;
    for (std::int64_t& position : std::span(results.positions, strip.width))
      position += leaf.start(axis_);
  }

  /// Folds `count` of the `rows` at `memory` into `results`.
  void join(Byte* memory, std::int64_t rows, std::int64_t count, std::int64_t width,
            const Results& results) const {
    context_.kernels.fold_across[slot(job_.type)](
        {memory, row_bytes_, count, width, results.values, results.positions, job_.reduction});
    for (std::int64_t i = 0; finds_positions_ && i < width; ++i) {
      results.positions[i] = results_at(memory, rows, results.positions[i]).positions[i];
    }
  }

  void fold(const Strip& strip, std::int64_t first, std::int64_t count, const Results& results,
            Byte* scratch) const {
    if (count == 1) return fold_leaf(strip, first, results, scratch);
    std::int64_t branch = 1;
    while (branch * fan_in < count) branch *= fan_in;
    std::int64_t row = 0;
    for (std::int64_t done = 0; done < count; done += branch) {
      fold(strip, first + done, std::min(branch, count - done), results_at(scratch, fan_in, row++),
           scratch + results_bytes(fan_in));
    }
    join(scratch, fan_in, row, strip.width, results);
  }

  [[gnu::noinline]] void run_in_parts(std::int64_t strips, std::int64_t parts, Cost cost,
                                      ScratchPool& buffers) const {
    ScratchPool shared(job_.context, results_bytes(strips * parts + 1));
    const ScratchPool::Lease partial(shared);
    const auto rows_of = [&](std::int64_t strip) {
      return partial.data() + results_bytes(strip * parts);
    };
    // Parts come first, so that a thread reads neighbouring strips in turn.
    context_.parallel_for(strips * parts, cost, [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease memory(buffers);
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t part = folds_across_ ? task / strips : task % parts;
        const std::int64_t strip = folds_across_ ? task % strips : task / parts;
        const std::int64_t first = leaf_count_ * part / parts;
        fold(strip_at(BoxCursor(strips_, strip)), first, leaf_count_ * (part + 1) / parts - first,
             results_at(rows_of(strip), parts, part), memory.data());
      }
    });
    const Results results = results_at(rows_of(strips), 1, 0);
    BoxCursor at(strips_, 0);
    for (std::int64_t strip = 0; strip < strips; ++strip, at.advance()) {
      join(rows_of(strip), parts, parts, at.extent(kept_axis_), results);
      store(at, results);
    }
  }

  template <class Function>
  void with_floats(Byte* values, std::size_t count, Function function) const {
    job_.type == DType::f32 ? function(std::span(reinterpret_cast<float*>(values), count))
                            : function(std::span(reinterpret_cast<double*>(values), count));
  }

  template <class T>
  void divide(std::span<T> sums) const {
    const auto divisor = static_cast<T>(static_cast<double>(count_of(job_.reduced)) * scale_);
    int not_finite = 0;
    for (T& sum : sums) {
      not_finite |= static_cast<int>(!(std::abs(sum) <= std::numeric_limits<T>::max()));
      sum /= divisor;
    }
    if (not_finite != 0) may_have_overflowed_ = true;
  }

  /// Scaling would cost tiny values their digits, so the first run's finite means stay.
  template <class T>
  void keep_finite(std::span<T> means, const Matrix& output) const {
    const LocalBuffer earlier(means.size_bytes());
    context_.copy(1, std::ssize(means), {job_.type, earlier.data(), 0}, output);
    const T* first_run = reinterpret_cast<const T*>(earlier.data());
    for (T& mean : means) {
      if (std::isfinite(*first_run++)) mean = first_run[-1];
    }
  }

  void store(const BoxCursor& at, const Results& results) const {
    const std::int64_t count = at.extent(kept_axis_);
    const Matrix output{job_.output.dtype, at.address(job_.output), 0,
                        job_.output.strides[kept_axis_]};
    if (job_.reduction == Reduction::mean) {
      with_floats(results.values, count, [&](auto values) {
        divide(values);
        if (scale_ != 1) keep_finite(values, output);
      });
    }
    context_.copy(1, count, output,
                  finds_positions_
                      ? Matrix{DType::i64, reinterpret_cast<Byte*>(results.positions), 0}
                      : Matrix{job_.type, results.values, 0});
  }

  const ComputeContext& context_;
  const ReduceJob& job_;
  double scale_;
  Grid strips_;
  Grid leaves_;
  int kept_axis_;
  int axis_;  ///< The reduced one that leaves are cut from.
  bool finds_positions_;
  bool folds_across_ = false;
  bool is_staged_ = false;
  std::int64_t ahead_ = 0;
  std::int64_t leaf_count_ = 0;
  std::int64_t row_bytes_ = 0;
  std::int64_t position_bytes_ = 0;
  mutable std::atomic<bool> may_have_overflowed_{false};
};

}  // namespace

void run(const ComputeContext& context, const ReduceJob& job) { Reducer(context, job).run(); }
void record(Recording& recording, const ReduceJob& job) { recording.add<Reducer>(job); }

}  // namespace tenon::cpu
