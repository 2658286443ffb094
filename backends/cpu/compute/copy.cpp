// Copies and fills, which the copy engine does.
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

/// For a copy whose planning takes about as long as its work.
class PlannedCopy {
 public:
  PlannedCopy(const ComputeContext& context, const CopyJob& job)
      : tiles_(context.engine.plan_tiles(job, context.engine.converter_of(job), CacheLevel::l2)) {}

  void run() const { copy_tiles(tiles_, 0, tiles_.plan.tile_count()); }

 private:
  TileJob tiles_;
};

}  // namespace

void run(const ComputeContext& context, const CopyJob& job) { context.engine.copy(job); }
void run(const ComputeContext& context, const FillJob& job) { context.engine.fill(job); }

void record(Recording& recording, const CopyJob& job) {
  recording.context().engine.is_small_and_strided(job) ? recording.add<PlannedCopy>(job)
                                                       : record<CopyJob>(recording, job);
}

}  // namespace tenon::cpu
