#include "transfer/job.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace tenon::detail {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the first `rank` axes are read.
Job::Job(std::span<const std::int64_t> shape, const Location& from,
         const std::int64_t* source_strides, const Location& to,
         const std::int64_t* destination_strides, bool clamps)
    : clamp(clamps) {
  source.place(from);
  destination.place(to);
  Axes& reads = source.strides;
  Axes& writes = destination.strides;

  int sorted = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = shape[axis];
    if (extent == 1) continue;
    std::int64_t read = source_strides != nullptr ? source_strides[axis] : 0;
    std::int64_t write = destination_strides[axis];
    if (write < 0) {
      source.offset += (extent - 1) * std::exchange(read, -read);
      destination.offset += (extent - 1) * std::exchange(write, -write);
    }
    int slot = sorted++;
    for (; slot > 0 && writes[slot - 1] < write; --slot) {
      extents[slot] = extents[slot - 1];
      reads[slot] = reads[slot - 1];
      writes[slot] = writes[slot - 1];
    }
    extents[slot] = extent;
    reads[slot] = read;
    writes[slot] = write;
  }

  int merged = 0;
  for (int axis = 0; axis < sorted; ++axis) {
    const std::int64_t extent = extents[axis];
    const bool joins = merged > 0 && reads[merged - 1] == reads[axis] * extent &&
                       writes[merged - 1] == writes[axis] * extent;
    const int slot = joins ? merged - 1 : merged++;
    extents[slot] = joins ? extents[slot] * extent : extent;
    reads[slot] = reads[axis];
    writes[slot] = writes[axis];
  }
  if (merged == 0) extents[0] = reads[0] = writes[0] = merged = 1;
  rank = merged;
}

std::int64_t Job::count() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape()) count *= extent;
  return count;
}

Axes Job::dense_strides() const {
  Axes strides{};
  std::int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    strides[axis] = std::exchange(stride, stride * extents[axis]);
  }
  return strides;
}

bool Job::writes_whole_bytes() const {
  if (!is_packed(destination.dtype)) return true;
  std::int64_t odd = destination.offset | extents[rank - 1];
  for (int axis = 0; axis < rank - 1; ++axis) odd |= destination.strides[axis];
  return destination.strides[rank - 1] == 1 && odd % 2 == 0;
}

Job Job::slice(int axis, std::int64_t start, std::int64_t length) const {
  Job part = *this;
  part.extents[axis] = length;
  part.source.offset += start * source.strides[axis];
  part.destination.offset += start * destination.strides[axis];
  return part.to(part.destination, part.destination.strides);
}

Compact Job::compact_source() const {
  std::array<int, max_rank> order{};
  std::iota(order.begin(), order.begin() + rank, 0);
  std::sort(order.begin(), order.begin() + rank, [&](int one, int other) {
    return std::abs(source.strides[one]) < std::abs(source.strides[other]);
  });
  Compact layout;
  for (const int axis : std::span(order).first(rank)) {
    if (source.strides[axis] == 0) continue;
    const bool backwards = source.strides[axis] < 0;
    layout.strides[axis] = backwards ? -layout.count : layout.count;
    if (backwards) layout.offset += (extents[axis] - 1) * layout.count;
    layout.count *= extents[axis];
  }
  return layout;
}

Job Job::compacting_source(Location array, const Compact& layout) const {
  Axes distinct{};
  for (int axis = 0; axis < rank; ++axis)
    distinct[axis] = source.strides[axis] != 0 ? extents[axis] : 1;
  array.offset = layout.offset;
  return {std::span(distinct).first(rank), source, source.strides.data(), array,
          layout.strides.data(),           false};
}

Job Job::reading_source() const {
  const Job forward = compacting_source({nullptr, source.dtype, 0}, compact_source());
  return {forward.shape(), forward.destination,           forward.destination.strides.data(),
          forward.source,  forward.source.strides.data(), false};
}

}  // namespace tenon::detail
