// Moves whole runs where one index serves them, and else single elements.
#include <cstring>
#include <stdexcept>
#include <string>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

[[noreturn, gnu::cold]] void throw_out_of_range(std::int64_t index, std::int64_t extent) {
  throw std::invalid_argument("index " + std::to_string(index) +
                              " is out of range for an axis of " + std::to_string(extent));
}

template <class Index>
std::int64_t checked_index(const Byte* at, std::int64_t extent) {
  Index index;
  std::memcpy(&index, at, sizeof index);
  if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(extent))
    throw_out_of_range(index, extent);
  return index;
}

/// Addresses, and their steps along the last axis in bytes.
struct Run {
  struct Side {
    Byte* at;
    std::int64_t step;
  };

  Side plain;
  Side indices;
  Side indexed;
  std::int64_t count;
};

template <class Index, int Bytes, bool Scatters>
void move_elements(const IndexJob& job, const Run& whole) {
  Run run = whole;
  const std::int64_t extent = job.extent;
  const std::int64_t stride = job.stride * Bytes;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < run.count; ++i) {
    Byte* const picked = run.indexed.at + checked_index<Index>(run.indices.at, extent) * stride;
    std::memcpy(Scatters ? picked : run.plain.at, Scatters ? run.plain.at : picked, Bytes);
    run.plain.at += run.plain.step;
    run.indices.at += run.indices.step;
    run.indexed.at += run.indexed.step;
  }
}

using Mover = void (*)(const IndexJob& job, const Run& run);

template <class Index, int Bytes = 16>
Mover mover_for(const IndexJob& job) {
  if constexpr (Bytes > 1) {
    if (size_of(job.plain.dtype) < Bytes) return mover_for<Index, Bytes / 2>(job);
  }
  return job.scatters ? move_elements<Index, Bytes, true> : move_elements<Index, Bytes, false>;
}

/// Before a scatter, so that a bad index leaves the destination as it was.
template <class Index>
void check_indices(const IndexJob& job) {
  plugin::LoopNest<1> distinct;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    const std::int64_t stride = job.indices.strides[axis];
    if (stride != 0) distinct.add(job.shape.extents[axis], [&](int /*operand*/) { return stride; });
  }
  distinct.merge();
  const Elements indices = distinct.elements(0, job.indices);
  const Grid grid(distinct.shape());
  Cursor at(grid, 0);
  for (std::int64_t left = grid.boxes(); left > 0; --left, at.advance()) {
    checked_index<Index>(at.address(indices), job.extent);
  }
}

template <class Index>
void move_all(const Workshop& workshop, const IndexJob& job) {
  if (job.scatters) check_indices<Index>(job);
  const int last = job.shape.rank - 1;
  const std::int64_t count = count_of(job.shape);
  const std::int64_t size = size_of(job.plain.dtype);
  const bool moves_runs = job.indices.strides[last] == 0 && job.plain.strides[last] == 1 &&
                          job.indexed.strides[last] == 1;
  const bool stream =
      moves_runs && workshop.streams(2 * count * size) && job.shape.extents[last] * size >= 1024;
  const Converter& copier = workshop.engine.converter(job.plain.dtype, job.plain.dtype);
  const Mover mover = mover_for<Index>(job);
  const std::int64_t nanoseconds = moves_runs ? nanoseconds_to_move(2 * count * size) : count / 2;
  workshop.spread(
      divide_up(count, run_granule), nanoseconds, [&](std::int64_t begin, std::int64_t end) {
        for_each_run(job.shape, begin, end,
                     [&](const Cursor& row, std::int64_t column, std::int64_t length) {
                       const auto side = [&](const Elements& each) -> Run::Side {
                         const std::int64_t step = each.strides[last] * size_of(each.dtype);
                         return {row.address(each) + column * step, step};
                       };
                       const Run run{side(job.plain), side(job.indices), side(job.indexed), length};
                       if (!moves_runs) return mover(job, run);
                       Byte* const picked =
                           run.indexed.at +
                           checked_index<Index>(run.indices.at, job.extent) * job.stride * size;
                       job.scatters ? copier.run(run.plain.at, picked, length, stream)
                                    : copier.run(picked, run.plain.at, length, stream);
                     });
        if (stream) finish_streaming();
      });
}

}  // namespace

void run(const Workshop& workshop, const IndexJob& job) {
  job.indices.dtype == DType::i32 ? move_all<std::int32_t>(workshop, job)
                                  : move_all<std::int64_t>(workshop, job);
}

}  // namespace tenon::cpu
