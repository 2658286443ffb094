#include "transfer/overlap.hpp"

#include <algorithm>
#include <vector>

#include "support/errors.hpp"

namespace tenon::detail {
namespace {

/// For hand-made strides whose axes interleave, such as [3, 2] over the shape [2, 3].
[[gnu::noinline]] bool has_repeated_position(const Location& place,
                                             std::span<const std::int64_t> shape,
                                             const std::int64_t* strides) {
  const CopyCommand copy(shape, place, strides, place, strides, false);
  const ByteRange range = copy.bytes(copy.destination);
  if (copy.count() / 2 > range.size()) return true;  // Bounds the work below by the memory.
  std::vector<std::int64_t> starts;
  std::int64_t length = 0;
  copy.for_each_run([&](std::int64_t /*read*/, std::int64_t position, std::int64_t count) {
    starts.push_back(position);
    length = count;
  });
  std::sort(starts.begin(), starts.end());
  const auto collide = [&](std::int64_t first, std::int64_t next) { return next - first < length; };
  return std::adjacent_find(starts.begin(), starts.end(), collide) != starts.end();
}

bool overlaps_itself(const Location& place, std::span<const std::int64_t> shape,
                     const std::int64_t* strides) {
  std::int64_t inner_span = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (strides[axis] <= inner_span) {
      return strides[axis] == 0 || has_repeated_position(place, shape, strides);
    }
    inner_span += (shape[axis] - 1) * strides[axis];
  }
  return false;
}

}  // namespace

void require_distinct_elements(const Location& place, std::span<const std::int64_t> shape,
                               const std::int64_t* strides, const char* operation) {
  if (overlaps_itself(place, shape, strides)) {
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

bool source_may_overlap_destination(const CopyCommand& copy) {
  const Storage& source = *copy.source.storage;
  const Storage& destination = *copy.destination.storage;
  return may_share_memory(source, destination) &&
         ranges_meet(source, copy.bytes(copy.source), destination, copy.bytes(copy.destination));
}

bool is_identity(const CopyCommand& copy) {
  const Side& source = copy.source;
  const Side& destination = copy.destination;
  return source.storage->handle == destination.storage->handle &&
         source.offset == destination.offset && source.dtype == destination.dtype && !copy.clamp &&
         std::equal(source.strides.begin(), source.strides.begin() + copy.rank,
                    destination.strides.begin());
}

}  // namespace tenon::detail
