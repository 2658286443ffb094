// Moves whole runs where one index serves them, and else single elements.
#include <cstring>
#include <stdexcept>
#include <string>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

/// A longer run may be cut between threads.
constexpr std::int64_t max_unsplit_run_bytes = 16 << 10;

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
  struct Operand {
    Byte* at;
    std::int64_t step;
  };

  Operand plain;
  Operand indices;
  Operand indexed;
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

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

/// Before a scatter, so that a bad index leaves the destination as it was. Gives the indices'
/// range.
template <class Index>
Range check_indices(const IndexJob& job) {
  plugin::LoopNest<1> distinct;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    const std::int64_t stride = job.indices.strides[axis];
    if (stride != 0) distinct.add(job.shape.extents[axis], [&](int /*operand*/) { return stride; });
  }
  distinct.merge();
  const Elements indices = distinct.elements(0, job.indices);
  const JobShape shape = distinct.shape();
  const std::int64_t step = indices.strides[shape.rank - 1] * std::int64_t{sizeof(Index)};
  Range range{job.extent, 0};
  for_each_run(shape, 0, divide_up(count_of(shape), run_granule),
               [&](const BoxCursor& row, std::int64_t /*column*/, std::int64_t length) {
                 const Byte* const first = row.address(indices);
                 for (std::int64_t i = 0; i < length; ++i) {
                   const std::int64_t index = checked_index<Index>(first + i * step, job.extent);
                   range = {std::min(range.begin, index), std::max(range.end, index + 1)};
                 }
               });
  return range;
}

/// Of a job whose last axis is runs with one index each: those of `rows` whose index is in
/// `wanted`. They go to the kernel in batches.
template <class Index>
void move_rows(const IndexJob& job, RowKernel kernel, Range rows, Range wanted, bool stream) {
  constexpr std::int64_t batch = 64;
  const int inner = job.shape.rank - 2;
  const std::int64_t size = size_of(job.plain.dtype);
  const std::int64_t length = job.shape.extents[inner];
  const std::int64_t index_step = job.indices.strides[inner] * std::int64_t{sizeof(Index)};
  const Grid groups({inner, job.shape.extents});
  BoxCursor group(groups, rows.begin / length);
  std::int64_t plain[batch];
  std::int64_t indexed[batch];
  for (std::int64_t row = rows.begin % length, left = rows.end - rows.begin; left > 0;) {
    const std::int64_t count = std::min({left, length - row, batch});
    const Byte* const indices = group.address(job.indices);
    std::int64_t taken = 0;
    for (const std::int64_t end = row + count; row < end; ++row) {
      const std::int64_t index = checked_index<Index>(indices + row * index_step, job.extent);
      plain[taken] = row * job.plain.strides[inner] * size;
      indexed[taken] = (row * job.indexed.strides[inner] + index * job.stride) * size;
      taken += index >= wanted.begin && index < wanted.end ? 1 : 0;
    }
    const auto move = [&](const Elements& from, const std::int64_t* reads, const Elements& to,
                          const std::int64_t* writes) {
      kernel(group.address(from), group.address(to),
             {.rows = taken, .in_rows = reads, .out_rows = writes, .level = CacheLevel::l3},
             job.shape.extents[inner + 1] * size, stream);
    };
    job.scatters ? move(job.plain, plain, job.indexed, indexed)
                 : move(job.indexed, indexed, job.plain, plain);
    left -= count;
    if (row < length) continue;
    row = 0;
    group.advance();
  }
  if (stream) finish_streaming();
}

template <class Index>
void move_all(const ComputeContext& context, const IndexJob& job) {
  const Range all = job.scatters ? check_indices<Index>(job) : Range{0, job.extent};
  const int last = job.shape.rank - 1;
  const std::int64_t count = count_of(job.shape);
  const std::int64_t size = size_of(job.plain.dtype);
  const std::int64_t length = job.shape.extents[last];
  const bool moves_runs = job.indices.strides[last] == 0 && job.plain.strides[last] == 1 &&
                          job.indexed.strides[last] == 1;
  const bool stream =
      moves_runs && context.should_stream(2 * count * size) && length * size >= 1024;
  const std::int64_t nanoseconds = moves_runs ? nanoseconds_to_move(2 * count * size) : count / 2;
  const RowKernel kernel = moves_runs ? context.engine.row_copier(length * size) : nullptr;
  if (kernel != nullptr && last > 0 && length * size <= max_unsplit_run_bytes) {
    const std::int64_t rows = count / length;
    // Prefetchers run past a row's end. So while the destination stays in the caches, each thread
    // has one stretch of it, or they would take each other's lines.
    if (job.scatters && !context.should_stream(2 * count * size) && length * size >= 512 &&
        ThreadPool::is_short(nanoseconds, 2) &&
        all.end - all.begin >= context.threads.thread_count()) {
      return context.parallel_for(
          all.end - all.begin, nanoseconds, [&](std::int64_t begin, std::int64_t end) {
            move_rows<Index>(job, kernel, {0, rows}, {all.begin + begin, all.begin + end}, false);
          });
    }
    return context.parallel_for(rows, nanoseconds, [&](std::int64_t begin, std::int64_t end) {
      move_rows<Index>(job, kernel, {begin, end}, all, stream);
    });
  }
  const Converter& copier = context.engine.converter(job.plain.dtype, job.plain.dtype);
  const Mover mover = mover_for<Index>(job);
  context.parallel_for(
      divide_up(count, run_granule), nanoseconds, [&](std::int64_t begin, std::int64_t end) {
        for_each_run(job.shape, begin, end,
                     [&](const BoxCursor& row, std::int64_t column, std::int64_t part) {
                       const auto side = [&](const Elements& each) -> Run::Operand {
                         const std::int64_t step = each.strides[last] * size_of(each.dtype);
                         return {row.address(each) + column * step, step};
                       };
                       const Run run{side(job.plain), side(job.indices), side(job.indexed), part};
                       if (!moves_runs) return mover(job, run);
                       Byte* const picked =
                           run.indexed.at +
                           checked_index<Index>(run.indices.at, job.extent) * job.stride * size;
                       job.scatters ? copier.run(run.plain.at, picked, part, stream)
                                    : copier.run(picked, run.plain.at, part, stream);
                     });
        if (stream) finish_streaming();
      });
}

}  // namespace

void run(const ComputeContext& context, const IndexJob& job) {
  job.indices.dtype == DType::i32 ? move_all<std::int32_t>(context, job)
                                  : move_all<std::int64_t>(context, job);
}

}  // namespace tenon::cpu
