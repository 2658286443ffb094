#include "transfer/overlap.hpp"

#include <algorithm>
#include <vector>

namespace tenon::detail {
namespace {

/// For hand-made strides whose axes interleave, such as [3, 2] over the shape [2, 3].
[[gnu::noinline]] bool has_repeated_position(const Job& job) {
  const ByteRange reach = job.reach(job.destination);
  if (job.count() / 2 > reach.size()) return true;  // Bounds the work below by the memory.
  std::vector<std::int64_t> starts;
  std::int64_t length = 0;
  job.for_each_run([&](std::int64_t /*read*/, std::int64_t position, std::int64_t count) {
    starts.push_back(position);
    length = count;
  });
  std::sort(starts.begin(), starts.end());
  const auto collide = [&](std::int64_t first, std::int64_t next) { return next - first < length; };
  return std::adjacent_find(starts.begin(), starts.end(), collide) != starts.end();
}

}  // namespace

bool destination_overlaps_itself(const Job& job) {
  std::int64_t inner_reach = 0;
  for (int axis = job.rank - 1; axis >= 0; --axis) {
    const std::int64_t stride = job.destination.strides[axis];
    if (stride <= inner_reach) return stride == 0 || has_repeated_position(job);
    inner_reach += (job.extents[axis] - 1) * stride;
  }
  return false;
}

bool source_may_overlap_destination(const Job& job) {
  const Storage& source = *job.source.storage;
  const Storage& destination = *job.destination.storage;
  if (&source != &destination && source.resource && destination.resource) return false;
  if (!source.traits->host_accessible || !destination.traits->host_accessible) {
    if (&source.device != &destination.device) return false;
    if (!source.traits->handles_are_addresses && source.handle != destination.handle) return false;
  }
  const auto distance =
      static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(source.handle) -
                                reinterpret_cast<std::uintptr_t>(destination.handle));
  const ByteRange read = job.reach(job.source);
  const ByteRange written = job.reach(job.destination);
  return distance < written.end - read.begin && distance > written.begin - read.end;
}

bool is_identity(const Job& job) {
  const Side& source = job.source;
  const Side& destination = job.destination;
  return source.storage->handle == destination.storage->handle &&
         source.offset == destination.offset && source.dtype == destination.dtype && !job.clamp &&
         std::equal(source.strides.begin(), source.strides.begin() + job.rank,
                    destination.strides.begin());
}

}  // namespace tenon::detail
