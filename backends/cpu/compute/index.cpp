// Moves whole runs where one index serves them, and else single elements. Where a scatter's indices
// repeat, the last one wins, whatever the threads do.
#include <cstring>

#include "compute/jobs.hpp"
#include "compute/scatter.hpp"

namespace tenon::cpu {
namespace {

/// Threads that share a run each take whole pages of it.
constexpr std::int64_t run_piece_bytes = 4096;

template <class Index, int Bytes, bool Scatters>
void move_elements(const IndexJob& job, const IndexRows& run) {
  for_each_pick<Index, Bytes>(job, run, [](Byte* plain, Byte* picked) {
    std::memcpy(Scatters ? picked : plain, Scatters ? plain : picked, Bytes);
  });
}

using Mover = void (*)(const IndexJob& job, const IndexRows& run);

template <class Index, int Bytes = 16>
Mover mover_for(const IndexJob& job) {
  if constexpr (Bytes > 1) {
    if (size_of(job.plain.dtype) < Bytes) return mover_for<Index, Bytes / 2>(job);
  }
  return job.scatters ? move_elements<Index, Bytes, true> : move_elements<Index, Bytes, false>;
}

/// A scatter's indices, which are checked first so that a bad one leaves the destination as it was.
template <class Index>
class ScatterIndices {
 public:
  explicit ScatterIndices(const IndexJob& job) : job_(job), stored_(job) {
    std::int64_t least = job.extent;  // Locals stay in registers.
    std::int64_t end = 0;
    std::int64_t count = 0;
    std::int64_t rises = 0;
    stored_.for_each([&](std::int64_t index) {
      rises += index >= end ? 1 : 0;
      least = std::min(least, index);
      end = std::max(end, index + 1);
      ++count;
    });
    range_ = {least, end};
    count_ = count;
    is_increasing_ = rises == count;
  }

  Range range() const { return range_; }

  /// Threads would race for an index that repeats. False, too, if finding out takes too long.
  bool can_share(Cost cost) const {
    for (int axis = 0; axis < job_.shape.rank; ++axis) {
      const bool is_broadcast = job_.indices.strides[axis] == 0 && job_.indexed.strides[axis] == 0;
      if (is_broadcast) return false;
    }
    if (is_increasing_) return true;
    if (!cost.is_worth_sharing() || cost.work < 2 * count_) return false;
    ScratchPool pool(job_.context, range_.end / 8 + 1);
    const ScratchPool::Lease lease(pool);
    Byte* const seen = lease.data();
    if (range_.end < 64 * count_) {
      std::memset(seen, 0, range_.end / 8 + 1);
    } else {
      stored_.for_each([=](std::int64_t index) { seen[index >> 3] = 0; });
    }
    int repeats = 0;
    stored_.for_each([seen, &repeats](std::int64_t index) {
      repeats |= seen[index >> 3] & 1 << (index & 7);
      seen[index >> 3] |= static_cast<Byte>(1 << (index & 7));
    });
    return repeats == 0;
  }

 private:
  const IndexJob& job_;
  StoredIndices<Index> stored_;
  Range range_;
  std::int64_t count_ = 0;
  bool is_increasing_ = true;
};

/// For a job whose last axis is runs with one index each: moves `bytes` of each of `runs`, if its
/// index is in `wanted`.
template <class Index>
void move_runs(const CopyEngine& engine, const IndexJob& job, Range runs, Range wanted, Range bytes,
               bool stream) {
  constexpr std::int64_t batch = 64;
  const int inner = std::max(job.shape.rank - 2, 0);
  const std::int64_t size = size_of(job.plain.dtype);
  const std::int64_t length = job.shape.rank > 1 ? job.shape.extents[inner] : 1;
  const std::int64_t index_step = job.indices.strides[inner] * std::int64_t{sizeof(Index)};
  const Grid groups({inner, job.shape.extents});
  const std::int64_t first_group = runs.begin < length ? 0 : runs.begin / length;
  BoxCursor group(groups, first_group);
  std::int64_t plain[batch];
  std::int64_t indexed[batch];
  for (std::int64_t row = runs.begin - first_group * length, left = runs.size(); left > 0;) {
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
      engine.copy_rows(group.address(from) + bytes.begin, reads, group.address(to) + bytes.begin,
                       writes, taken, bytes.size(), stream);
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
void move_by_runs(const ComputeContext& context, const IndexJob& job) {
  const std::int64_t run_bytes = job.shape.extents[job.shape.rank - 1] * size_of(job.plain.dtype);
  const std::int64_t runs = count_of({job.shape.rank - 1, job.shape.extents});
  const std::int64_t traffic = 2 * runs * run_bytes;
  const bool stream = context.should_stream(traffic) && run_bytes >= 1024;
  Cost cost = nanoseconds_to_move(traffic);
  // The threads divide one range of `move_runs`, in multiples of `unit`.
  const auto share = [&](Range whole, std::int64_t unit, auto move) {
    context.parallel_for(
        divide_up(whole.size(), unit), cost, [=](std::int64_t begin, std::int64_t end) {
          move(Range{whole.begin + begin * unit, std::min(whole.begin + end * unit, whole.end)});
        });
  };
  const auto move = [&context, &job, stream](Range some_runs, Range indices, Range bytes) {
    move_runs<Index>(context.engine, job, some_runs, indices, bytes, stream);
  };
  const Range any{0, job.extent};
  const bool has_few_runs = runs * run_piece_bytes < run_bytes;
  if (job.scatters) {
    const ScatterIndices<Index> indices(job);
    // Prefetchers run past a run's end, and would take lines from another thread's cache. So each
    // thread gets one stretch of the destination, if it is cheap for each to read all the indices.
    if (!has_few_runs && !context.should_stream(traffic) &&
        run_bytes >= 256 * context.threads_for(cost)) {
      return share(indices.range(), divide_up(indices.range().size(), context.threads_for(cost)),
                   [=](Range part) {
                     move({0, runs}, part, {0, run_bytes});
                   });
    }
    if (!has_few_runs && !indices.can_share(cost)) cost = 0;
  }
  has_few_runs ? share({0, run_bytes}, run_piece_bytes,
                       [=](Range part) {
                         move({0, runs}, any, part);
                       })
               : share({0, runs}, 1, [=](Range part) {
                   move(part, any, {0, run_bytes});
                 });
}

template <class Index>
void move_by_elements(const ComputeContext& context, const IndexJob& job) {
  const std::int64_t count = count_of(job.shape);
  const Cost cost = count / 2;
  // Rows with indices of their own are shared out as rows, whether or not an index repeats.
  bool has_own_rows = false;
  for (int axis = 0; job.scatters && axis < job.shape.rank; ++axis) {
    has_own_rows |= job.indexed.strides[axis] != 0 && job.indices.strides[axis] != 0;
  }
  if (has_own_rows) StoredIndices<Index>(job).check(context);
  const bool may_collide =
      job.scatters && (has_own_rows || !ScatterIndices<Index>(job).can_share(cost));
  const Mover mover = mover_for<Index>(job);
  const auto move = [&job, mover](const IndexRows& run) { mover(job, run); };
  if (may_collide) return for_each_run_in_order(context, job, cost, move);
  context.parallel_for(divide_up(count, run_granule), cost,
                       [&job, move](std::int64_t begin, std::int64_t end) {
                         for_each_index_rows(job, begin, end, move);
                       });
}

template <class Index>
void move_all(const ComputeContext& context, const IndexJob& job) {
  const int last = job.shape.rank - 1;
  const bool has_runs = job.indices.strides[last] == 0 && job.plain.strides[last] == 1 &&
                        job.indexed.strides[last] == 1;
  has_runs ? move_by_runs<Index>(context, job) : move_by_elements<Index>(context, job);
}

}  // namespace

void run(const ComputeContext& context, const IndexJob& job) {
  job.indices.dtype == DType::i32 ? move_all<std::int32_t>(context, job)
                                  : move_all<std::int64_t>(context, job);
}

}  // namespace tenon::cpu
