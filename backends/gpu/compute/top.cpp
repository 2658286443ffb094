// Top-k, as a merge sort that drops whatever falls behind the first k.
#include <algorithm>
#include <array>

#include "gpu/compute/compute.hpp"
#include "gpu/compute/rows.hpp"

namespace tenon::gpu {
namespace {

/// A shorter span has too few elements for the filter to drop.
constexpr std::int64_t least_filtered_span = 2048;

class Ranking {
 public:
  Ranking(Launcher& launcher, const TopJob& job)
      : launcher_(launcher),
        job_(job),
        rows_(job.rows),
        is_wide_(bits_of(rows_.input.dtype) == 64 || rows_.length > Nest::farthest),
        arguments_{{}, layout_of(rows_),   job.positions.offset, runs_of(1), runs_of(1),
                   0,  job.largest ? 1 : 0} {}

  void run() {
    const bool is_own = launcher_.earns(build(Source::merge), rows_.count * rows_.length);
    is_wide_ |= !is_own;
    const bool filters = is_own && job_.k <= most_filtered && rows_.length >= least_filtered_span;
    if (filters) filter();
    if (filters && arguments_.to.count == 1) return;
    Kernel& kernel = launcher_.kernel(
        is_own ? build(Source::merge) : Build{Source::merge, Build::generic, {{"IS_WIDE", true}}});
    do {
      merge(kernel);
    } while (arguments_.to.count > 1);
  }

 private:
  struct Scratch {
    void* memory = nullptr;
    std::int64_t bytes = 0;
  };

  Build build(Source source) const {
    return {source, Build::specialised, {{"IS_WIDE", is_wide_}, {"DTYPE", rows_.input.dtype}}};
  }

  Runs runs_of(std::int64_t span) const {
    return {span, divide_up(rows_.length, span), std::min(span, job_.k)};
  }

  void filter() {
    const std::int64_t shares =
        launcher_.shares_for(job_.context, rows_.count, rows_.length, least_filtered_span);
    arguments_.to = runs_of(divide_up(rows_.length, shares));
    launch(launcher_.kernel(build(Source::filter)), {arguments_.to.count, rows_.count});
  }

  void merge(Kernel& kernel) {
    const Runs from = arguments_.from = arguments_.to;
    // The shorter the runs, the less each costs to search.
    arguments_.ways = from.length > 1 ? 8 : from.count <= 128 ? from.count : 32;
    arguments_.to = runs_of(from.span * arguments_.ways);
    launch(kernel, {divide_up(rows_.count * from.count * from.length, kernel.group_size())});
  }

  /// Reads the runs that the last launch made.
  void launch(Kernel& kernel, const GridExtents& extents) {
    std::swap(read_, written_);
    const Runs& to = arguments_.to;
    const std::int64_t bytes = rows_.count * to.count * to.length * (is_wide_ ? 16 : 8);
    if (to.count > 1 && written_.bytes < bytes) {
      written_ = {plugin::allocate_scratch(job_.context, bytes), bytes};
    }
    launch_grid(kernel, job_.context, extents,
                {rows_.input.memory, read_.memory,
                 to.count > 1 ? written_.memory : rows_.output.memory, job_.positions.memory},
                arguments_);
  }

  Launcher& launcher_;
  const TopJob& job_;
  const Rows& rows_;
  bool is_wide_;  ///< Keys and positions have 64 bits.
  TopArguments arguments_;
  Scratch read_;
  Scratch written_;
};

}  // namespace

bool Compute::try_top(const TopJob& job) {
  if (!launcher_.can_run(DType::i64, {job.rows.input, job.rows.output, job.positions}))
    return false;
  Ranking(launcher_, job).run();
  return true;
}

}  // namespace tenon::gpu
