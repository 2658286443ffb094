// Walking the jobs that have indices: an `IndexJob` or an `IndexAddJob`.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "compute/checked_index.hpp"
#include "compute/grid.hpp"

namespace tenon::cpu {

/// Rows, or a part of one: addresses, and their steps along the last two axes in bytes.
struct IndexRows {
  struct Operand {
    Byte* at;
    std::int64_t step;
    std::int64_t row_step;
  };

  void advance() {
    for (Operand* each : {&plain, &indices, &indexed}) each->at += each->row_step;
    --rows;
  }

  Operand plain;
  Operand indices;
  Operand indexed;
  std::int64_t count;
  std::int64_t rows;
};

/// Calls `visit` with the `IndexRows` that hold granules [begin, end), in order.
void for_each_index_rows(const auto& job, std::int64_t begin, std::int64_t end, auto visit) {
  const int last = job.shape.rank - 1;
  for_each_rows<true>(
      job.shape, begin, end,
      [&](const BoxCursor& row, std::int64_t column, std::int64_t count, std::int64_t rows) {
        const auto operand = [&](const Elements& each) -> IndexRows::Operand {
          const std::int64_t step = each.strides[last] * size_of(each.dtype);
          return {row.address(each) + column * step, step,
                  last == 0 ? 0 : each.strides[last - 1] * size_of(each.dtype)};
        };
        visit(
            IndexRows{operand(job.plain), operand(job.indices), operand(job.indexed), count, rows});
      });
}

/// Calls `visit(plain, picked)` for each element, of `Bytes` bytes. Throws at a bad index.
template <class Index, std::int64_t Bytes, class Visit>
[[gnu::always_inline]] inline void for_each_pick(const auto& job, IndexRows run, Visit visit) {
  constexpr std::int64_t group = 8;
  const std::int64_t extent = job.extent;
  const std::int64_t stride = job.stride * Bytes;
  // Picks from within a row need no steps. They follow no pattern that the hardware could
  // prefetch, so the next row is fetched here.
  const bool is_within_rows = stride == Bytes && run.indexed.step == 0 && run.plain.step == Bytes &&
                              run.indices.step == sizeof(Index);
  const std::int64_t grouped = is_within_rows ? run.count & -group : 0;
  for (; run.rows > 0; run.advance()) {
    for (std::int64_t first = 0; first < grouped; first += group) {
      __builtin_prefetch(run.indices.at + first * sizeof(Index) + bytes_ahead);
      if (run.rows > 1) __builtin_prefetch(run.indexed.at + run.indexed.row_step + first * Bytes);
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < group; ++i) {
        const Byte* const index = run.indices.at + (first + i) * sizeof(Index);
        visit(run.plain.at + (first + i) * Bytes,
              run.indexed.at + checked_index<Index>(index, extent) * Bytes);
      }
    }
#pragma GCC unroll 2
    for (std::int64_t i = grouped; i < run.count; ++i) {
      const Byte* const index = run.indices.at + i * run.indices.step;
      visit(run.plain.at + i * run.plain.step,
            run.indexed.at + i * run.indexed.step + checked_index<Index>(index, extent) * stride);
    }
  }
}

/// A job's indices, less the axes along which they are broadcast.
template <class Index>
class StoredIndices {
 public:
  explicit StoredIndices(const auto& job) : start_(job.indices), extent_(job.extent) {
    for (int axis = 0; axis < job.shape.rank; ++axis) {
      const std::int64_t stride = job.indices.strides[axis];
      if (stride != 0) nest_.add(job.shape.extents[axis], [&](int /*operand*/) { return stride; });
    }
    nest_.merge();
  }

  /// Calls `visit` for each, in order. Throws at one that is out of range.
  template <class Visit>
  [[gnu::flatten]] void for_each(Visit visit) const {
    const std::int64_t extent = extent_;
    for_each_run_in(0, granules(), [&](const Byte* first, std::int64_t step, std::int64_t length) {
      for (std::int64_t i = 0; i < length; ++i)
        visit(checked_index<Index>(first + i * step, extent));
    });
  }

  /// Throws if one is out of range.
  void check(const ComputeContext& context) const {
    const LargestIndexKernel largest = context.kernels.largest_index[slot(start_.dtype)];
    std::atomic<bool> may_have_bad{false};
    const auto check_run = [&](const Byte* first, std::int64_t step, std::int64_t length) {
      if (step != sizeof(Index) || largest(first, length) >= static_cast<std::uint64_t>(extent_))
        may_have_bad = true;
    };
    context.parallel_for(
        granules(), count_of(nest_.shape()) / 16,
        [&](std::int64_t begin, std::int64_t end) { for_each_run_in(begin, end, check_run); });
    if (may_have_bad) for_each([](std::int64_t /*index*/) {});
  }

 private:
  std::int64_t granules() const { return divide_up(count_of(nest_.shape()), run_granule); }

  template <class Visit>
  void for_each_run_in(std::int64_t begin, std::int64_t end, Visit visit) const {
    const Elements indices = nest_.elements(0, start_);
    const std::int64_t step = indices.strides[nest_.rank - 1] * std::int64_t{sizeof(Index)};
    for_each_run(nest_.shape(), begin, end,
                 [&](const BoxCursor& row, std::int64_t column, std::int64_t length) {
                   visit(row.address(indices) + column * step, step, length);
                 });
  }

  plugin::LoopNest<1> nest_;
  Elements start_;
  std::int64_t extent_;
};

/// All of them, in order, on this thread.
void for_each_index_rows(const auto& job, auto visit) {
  for_each_index_rows(job, 0, divide_up(count_of(job.shape), run_granule), visit);
}

/// Visits the runs so that the writes to any one place keep their order. The threads divide an axis
/// along which the destination moves whatever the indices are, if there is one.
template <class Job, class Visit>
void for_each_run_in_order(const ComputeContext& context, const Job& job, Cost cost, Visit visit) {
  const int rank = job.shape.rank;
  // Threads that wrote within a few cache lines of each other would take them from each other.
  const auto unit_of = [&](int axis) {
    const std::int64_t step = std::abs(job.indexed.strides[axis]) * size_of(job.indexed.dtype);
    return step == 0 ? job.shape.extents[axis] : divide_up(1024, step);
  };
  const auto units_of = [&](int axis) { return divide_up(job.shape.extents[axis], unit_of(axis)); };
  int axis = 0;
  for (int other = 1; other < rank; ++other) {
    if (units_of(other) > units_of(axis)) axis = other;
  }
  const std::int64_t unit = unit_of(axis);
  const std::int64_t units = units_of(axis);
  const std::int64_t parts = std::min(units, context.threads_for(cost));
  context.parallel_for(parts, cost, [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t first = units * begin / parts * unit;
    std::int64_t extents[max_rank];
    std::copy_n(job.shape.extents, rank, extents);
    extents[axis] = std::min(units * end / parts * unit, extents[axis]) - first;
    Job part = job;
    part.shape.extents = extents;
    for (Elements* each : {&part.plain, &part.indices, &part.indexed}) {
      each->offset += first * each->strides[axis];
    }
    for_each_index_rows(part, visit);
  });
}

}  // namespace tenon::cpu
