// Top-k, as a merge sort that drops whatever falls behind the first k.
#include <algorithm>

#include "gpu/compute.hpp"
#include "gpu/families/rows.hpp"
#include "gpu/launcher.hpp"

namespace tenon::gpu {
namespace {

/// A shorter span has too few elements for the filter to drop.
constexpr std::int64_t min_filtered_span = 2048;

class TopPlanner {
 public:
  TopPlanner(Launcher& launcher, const TopJob& job)
      : launcher_(launcher),
        job_(job),
        rows_(job.rows),
        is_wide_(bits_of(rows_.input.dtype) == 64 || rows_.length > max_span),
        arguments_{{}, layout_of(rows_),   job.positions.offset, runs_of(1), runs_of(1),
                   0,  job.largest ? 1 : 0} {}

  void run() {
    const auto [kernel, is_specialised] =
        launcher_.choose(specialised("merge"), {"merge", KernelSpec::generic, {{"IS_WIDE", true}}},
                         rows_.count * rows_.length);
    is_wide_ |= !is_specialised;
    const bool filters = is_specialised && job_.k <= max_filtered_k &&
                         rows_.length >= min_filtered_span &&
                         launcher_.cache().abilities().max_shared_bytes > filter_bytes;
    filters ? filter() : merge(*kernel);
    while (arguments_.to.count > 1) merge(*kernel);
  }

 private:
  struct Scratch {
    void* memory = nullptr;
    std::int64_t bytes = 0;
  };

  KernelSpec specialised(const char* name) const {
    return {name, KernelSpec::specialised, {{"IS_WIDE", is_wide_}, {"DTYPE", rows_.input.dtype}}};
  }

  Runs runs_of(std::int64_t span) const {
    return {span, divide_up(rows_.length, span), std::min(span, job_.k)};
  }

  void filter() {
    const std::int64_t splits = launcher_.splits_for(rows_.count, rows_.length, min_filtered_span);
    arguments_.to = runs_of(divide_up(rows_.length, splits));
    launch(*launcher_.cache().get(specialised("filter")), {arguments_.to.count, rows_.count});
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
      written_ = {launcher_.allocate_scratch(bytes), bytes};
    }
    launcher_.launch_grid(
        kernel, extents,
        {rows_.input.memory, read_.memory, to.count > 1 ? written_.memory : rows_.output.memory,
         job_.positions.memory},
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
  Launcher launcher(kernels_, job.context);
  if (!launcher.can_run(DType::i64, {job.rows.input, job.rows.output, job.positions})) return false;
  TopPlanner(launcher, job).run();
  return true;
}

}  // namespace tenon::gpu
