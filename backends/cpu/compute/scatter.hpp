// Walking the jobs that have indices: an `IndexJob` or an `IndexAddJob`.
#pragma once

#include <algorithm>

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

/// Calls `visit` for each stored index, in order. Throws at one that is out of range.
template <class Index, class Job, class Visit>
[[gnu::flatten]] inline void for_each_index(const Job& job, Visit visit) {
  plugin::LoopNest<1> stored;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    const std::int64_t stride = job.indices.strides[axis];
    if (stride != 0) stored.add(job.shape.extents[axis], [&](int /*operand*/) { return stride; });
  }
  stored.merge();
  const Elements indices = stored.elements(0, job.indices);
  const JobShape shape = stored.shape();
  const std::int64_t step = indices.strides[shape.rank - 1] * std::int64_t{sizeof(Index)};
  for_each_run(shape, 0, divide_up(count_of(shape), run_granule),
               [&](const BoxCursor& row, std::int64_t /*column*/, std::int64_t length) {
                 const Byte* const first = row.address(indices);
                 for (std::int64_t i = 0; i < length; ++i)
                   visit(checked_index<Index>(first + i * step, job.extent));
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
    for_each_run(part.shape, 0, divide_up(count_of(part.shape), run_granule),
                 [&](const BoxCursor& row, std::int64_t column, std::int64_t count) {
                   visit(IndexRun::at(part, row, column, count));
                 });
  });
}

}  // namespace tenon::cpu
