// Adds by index. Each place gets its values in the job's order, whatever the threads do.
#include <cstring>

#include "compute/jobs.hpp"
#include "compute/scatter.hpp"

namespace tenon::cpu {
namespace {

/// `T` is unsigned for integers, which wrap.
template <class Index, class T>
void add_elements(const IndexAddJob& job, const IndexRows& run) {
  for_each_pick<Index, sizeof(T)>(job, run, [](const Byte* plain, Byte* picked) {
    T sum;
    T value;
    std::memcpy(&sum, picked, sizeof sum);
    std::memcpy(&value, plain, sizeof value);
    sum += value;
    std::memcpy(picked, &sum, sizeof sum);
  });
}

/// For a job whose last axis is runs with one index each.
template <class Index>
void add_runs(const ComputeContext& context, const IndexAddJob& job) {
  static constexpr Step program[] = {
      {action_of(Opcode::load), 0, 0}, {action_of(Opcode::add), 1, 0}, {store_as_is, 0, 0}};
  const MapKernel map =
      context.kernels.map[slot(job.plain.dtype)](std::begin(program), std::end(program));
  const std::int64_t size = size_of(job.plain.dtype);
  const std::int64_t count = count_of(job.shape);
  const auto add_within = [&](IndexRows run, Range wanted) {
    for (; run.rows > 0; run.advance()) {
      const std::int64_t index = checked_index<Index>(run.indices.at, job.extent);
      if (index < wanted.begin || index >= wanted.end) continue;
      Slot slots[] = {{run.indexed.at + index * job.stride * size, size}, {run.plain.at, size}};
      map({std::begin(program), std::end(program), slots, 2, 1, run.count});
    }
  };
  const Cost cost = nanoseconds_to_move(3 * count * size);
  const std::int64_t threads = context.threads_for(cost);
  const std::int64_t run_bytes = job.shape.extents[job.shape.rank - 1] * size;
  if (job.extent < 4 * threads || run_bytes < 128 * threads) {
    return for_each_run_in_order(context, job, cost, [&](const IndexRows& run) {
      add_within(run, {0, job.extent});
    });
  }
  // Each thread reads every index, and keeps to one stretch of the destination, as a copy does.
  context.parallel_for(threads, cost, [&](std::int64_t begin, std::int64_t end) {
    const Range wanted{job.extent * begin / threads, job.extent * end / threads};
    for_each_index_rows(job, [&](const IndexRows& run) { add_within(run, wanted); });
  });
}

template <class Index>
void add_all(const ComputeContext& context, const IndexAddJob& job) {
  StoredIndices<Index>(job).check(context);  // A bad one leaves the destination as it was.
  const int last = job.shape.rank - 1;
  constexpr std::int64_t min_run_length = 16;
  if (job.indices.strides[last] == 0 && job.plain.strides[last] == 1 &&
      job.indexed.strides[last] == 1 && job.shape.extents[last] >= min_run_length) {
    return add_runs<Index>(context, job);
  }
  const DType type = job.plain.dtype;
  const auto add = type == DType::f32   ? add_elements<Index, float>
                   : type == DType::f64 ? add_elements<Index, double>
                   : type == DType::i32 ? add_elements<Index, std::uint32_t>
                                        : add_elements<Index, std::uint64_t>;
  for_each_run_in_order(context, job, count_of(job.shape) / 2,
                        [&](const IndexRows& run) { add(job, run); });
}

}  // namespace

void run(const ComputeContext& context, const IndexAddJob& job) {
  job.indices.dtype == DType::i32 ? add_all<std::int32_t>(context, job)
                                  : add_all<std::int64_t>(context, job);
}

}  // namespace tenon::cpu
