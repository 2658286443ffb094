#include "command/copy.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "tenon/plugin/loop_nest.hpp"

namespace tenon::detail {

bool writes_whole_bytes(const Location& place, std::span<const std::int64_t> shape,
                        const std::int64_t* strides) {
  if (!is_packed(place.dtype)) return true;
  const std::size_t last = shape.size() - 1;
  std::int64_t odd = place.offset | shape[last];
  for (std::size_t axis = 0; axis < last; ++axis) odd |= strides[axis];
  return strides[last] == 1 && odd % 2 == 0;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the first `rank` axes are read.
CopyCommand::CopyCommand(std::span<const std::int64_t> shape, const Location& from,
                         const std::int64_t* source_strides, const Location& to,
                         const std::int64_t* destination_strides, bool clamps)
    : clamp(clamps) {
  plugin::LoopNest<2> nest;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t read = source_strides != nullptr ? source_strides[axis] : 0;
    nest.add(shape[axis], [&](int i) { return i == 0 ? destination_strides[axis] : read; });
  }
  nest.sort();
  nest.merge();
  destination.place({to.storage, to.dtype, to.offset + nest.offsets[0]});
  source.place({from.storage, from.dtype, from.offset + nest.offsets[1]});
  for (rank = 0; rank < nest.rank; ++rank) {
    extents[rank] = nest.extents[rank];
    destination.strides[rank] = nest.strides[0][rank];
    source.strides[rank] = nest.strides[1][rank];
  }
}

std::int64_t CopyCommand::count() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape()) count *= extent;
  return count;
}

Axes CopyCommand::dense_strides() const {
  Axes strides{};
  std::int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    strides[axis] = std::exchange(stride, stride * extents[axis]);
  }
  return strides;
}

CopyCommand CopyCommand::slice(int axis, std::int64_t start, std::int64_t length) const {
  CopyCommand part = *this;
  part.extents[axis] = length;
  part.source.offset += start * source.strides[axis];
  part.destination.offset += start * destination.strides[axis];
  return part.to(part.destination, part.destination.strides);
}

Compact CopyCommand::compact_source() const {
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

CopyCommand CopyCommand::compacting_source(Location array, const Compact& layout) const {
  Axes distinct{};
  for (int axis = 0; axis < rank; ++axis)
    distinct[axis] = source.strides[axis] != 0 ? extents[axis] : 1;
  array.offset = layout.offset;
  return {std::span(distinct).first(rank), source, source.strides.data(), array,
          layout.strides.data(),           false};
}

CopyCommand CopyCommand::reading_source() const {
  const CopyCommand forward = compacting_source({nullptr, source.dtype, 0}, compact_source());
  return {forward.shape(), forward.destination,           forward.destination.strides.data(),
          forward.source,  forward.source.strides.data(), false};
}

}  // namespace tenon::detail
