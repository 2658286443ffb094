// Walking the jobs that have indices: an `IndexJob` or an `IndexAddJob`.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "compute/checked_index.hpp"
#include "compute/grid.hpp"

namespace tenon::cpu {

/// Part of a row: addresses, and their steps along the last axis in bytes.
struct IndexRun {
  struct Operand {
    Byte* at;
    std::int64_t step;
  };

  static IndexRun at(const auto& job, const BoxCursor& row, std::int64_t column,
                     std::int64_t count) {
    const auto operand = [&](const Elements& each) -> Operand {
      const std::int64_t step = each.strides[job.shape.rank - 1] * size_of(each.dtype);
      return {row.address(each) + column * step, step};
    };
    return {operand(job.plain), operand(job.indices), operand(job.indexed), count};
  }

  Operand plain;
  Operand indices;
  Operand indexed;
  std::int64_t count;
};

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
    const auto last = static_cast<std::uint64_t>(extent_ - 1);
    std::atomic<bool> has_bad{false};
    const auto check_run = [&](const Byte* first, std::int64_t step, std::int64_t length) {
      // The top bit of an index or of its distance to the last says so, and needs no comparison.
      std::uint64_t bits = 0;
      const auto take = [&](const Byte* at) {
        Index index;
        std::memcpy(&index, at, sizeof index);
        bits |= static_cast<std::uint64_t>(index) | (last - index);
      };
      if (step == sizeof(Index)) {
        for (std::int64_t i = 0; i < length; ++i) take(first + i * sizeof(Index));
      } else {
        for (std::int64_t i = 0; i < length; ++i) take(first + i * step);
      }
      if (bits >> 63 != 0) has_bad = true;
    };
    context.parallel_for(
        granules(), count_of(nest_.shape()) / 8,
        [&](std::int64_t begin, std::int64_t end) { for_each_run_in(begin, end, check_run); });
    if (has_bad) for_each([](std::int64_t /*index*/) {});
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
template <class Job, class Visit>
void for_each_index_run(const Job& job, Visit visit) {
  for_each_run(job.shape, 0, divide_up(count_of(job.shape), run_granule),
               [&](const BoxCursor& row, std::int64_t column, std::int64_t count) {
                 visit(IndexRun::at(job, row, column, count));
               });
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
    for_each_index_run(part, visit);
  });
}

}  // namespace tenon::cpu
