#include "transfer/overlap.hpp"

#include <algorithm>
#include <vector>

#include "support/errors.hpp"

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

bool destination_overlaps_itself(const Job& job) {
  std::int64_t inner_reach = 0;
  for (int axis = job.rank - 1; axis >= 0; --axis) {
    const std::int64_t stride = job.destination.strides[axis];
    if (stride <= inner_reach) return stride == 0 || has_repeated_position(job);
    inner_reach += (job.extents[axis] - 1) * stride;
  }
  return false;
}

}  // namespace

void require_distinct_elements(const Job& job, const char* operation) {
  if (destination_overlaps_itself(job)) {
    fail("{}: the destination overlaps itself, as a broadcast view does; clone it first",
         operation);
  }
}

bool may_share_memory(const Storage& one, const Storage& other) {
  if (&one != &other && one.resource && other.resource) return false;
  if (one.traits->host_accessible && other.traits->host_accessible) return true;
  return &one.device == &other.device &&
         (one.traits->handles_are_addresses || one.handle == other.handle);
}

bool ranges_meet(const Storage& one, ByteRange of_one, const Storage& other, ByteRange of_other) {
  const auto distance = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(one.handle) -
                                                  reinterpret_cast<std::uintptr_t>(other.handle));
  return distance < of_other.end - of_one.begin && distance > of_other.begin - of_one.end;
}

bool source_may_overlap_destination(const Job& job) {
  const Storage& source = *job.source.storage;
  const Storage& destination = *job.destination.storage;
  return may_share_memory(source, destination) &&
         ranges_meet(source, job.reach(job.source), destination, job.reach(job.destination));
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
