// A copy, reduced to the form that backends take.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "command/submit.hpp"
#include "storage/location.hpp"

namespace tenon::detail {

using Axes = std::array<std::int64_t, max_rank>;

struct Side : Location {
  /// Field by field: a wide load of fields that were just stored would stall.
  void place(const Location& location) {
    storage = location.storage;
    dtype = location.dtype;
    offset = location.offset;
  }

  Axes strides;
};

/// A layout with no gaps and no repeats, whose axes have the order and direction of another's.
struct Compact {
  Axes strides{};
  std::int64_t offset = 0;
  std::int64_t count = 1;
};

/// Whether a simplified destination meets `JobShape`'s rule on four-bit types.
bool writes_whole_bytes(const Location& place, std::span<const std::int64_t> shape,
                        const std::int64_t* strides);

/// Its ends may be on two devices, and the router then cuts it into commands that one can run.
/// Not empty, and simplified as `JobShape` says, but for its rule on four-bit destinations.
struct CopyCommand {
  /// Null `source_strides` are all zero.
  CopyCommand(std::span<const std::int64_t> shape, const Location& from,
              const std::int64_t* source_strides, const Location& to,
              const std::int64_t* destination_strides, bool clamps);

  /// One run on each side.
  CopyCommand(std::int64_t count, const Location& from, const Location& to, bool clamps)
      : rank(1), clamp(clamps) {
    source.place(from);
    destination.place(to);
    extents[0] = count;
    source.strides[0] = destination.strides[0] = 1;
  }

  std::span<const std::int64_t> shape() const {
    return {extents.data(), static_cast<std::size_t>(rank)};
  }
  std::int64_t count() const;

  /// The first to the last byte that one side touches.
  ByteRange bytes(const Side& side) const { return byte_range(side, shape(), side.strides.data()); }

  /// Whether one side is a single run of elements.
  bool is_dense(const Side& side) const { return rank == 1 && side.strides[0] == 1; }

  /// The strides of a dense array in this copy's axis order.
  Axes dense_strides() const;

  bool writes_whole_bytes() const {
    return detail::writes_whole_bytes(destination, shape(), destination.strides.data());
  }

  /// The same axes with one end replaced.
  CopyCommand from(const Location& location, const Axes& strides) const {
    return {shape(), location, strides.data(), destination, destination.strides.data(), clamp};
  }
  CopyCommand to(const Location& location, const Axes& strides) const {
    return {shape(), source, source.strides.data(), location, strides.data(), clamp};
  }

  /// Items [start, start + length) of one axis.
  CopyCommand slice(int axis, std::int64_t start, std::int64_t length) const;

  Compact compact_source() const;

  /// The copy that copies each distinct element of the source, unclamped, to `layout` in `array`.
  CopyCommand compacting_source(Location array, const Compact& layout) const;

  /// The reverse of that: its destination is this copy's source, and so is in the source's order.
  CopyCommand reading_source() const;

  /// How many elements in a row are neighbours on both sides.
  std::int64_t run_length() const {
    return source.strides[rank - 1] == 1 && destination.strides[rank - 1] == 1 ? extents[rank - 1]
                                                                               : 1;
  }

  /// Calls `visit(source position, destination position, count)` for each such run, in order.
  template <class Visit>
  void for_each_run(Visit visit) const {
    const std::int64_t length = run_length();
    const int outer = length > 1 ? rank - 1 : rank;
    Axes index{};
    std::int64_t read = source.offset;
    std::int64_t write = destination.offset;
    for (;;) {
      visit(read, write, length);
      int axis = outer - 1;
      for (; axis >= 0 && ++index[axis] == extents[axis]; --axis) {
        read -= (extents[axis] - 1) * source.strides[axis];
        write -= (extents[axis] - 1) * destination.strides[axis];
        index[axis] = 0;
      }
      if (axis < 0) return;
      read += source.strides[axis];
      write += destination.strides[axis];
    }
  }

  void for_each_operand(auto visit) const {
    visit(*source.storage, Access::read);
    visit(*destination.storage, Access::write);
  }

  Work work() const {
    return {distinct_bytes(source.dtype, shape(), source.strides.data()) +
            distinct_bytes(destination.dtype, shape(), destination.strides.data())};
  }

  Status run(DeviceState& device, const JobContext& context, Message* message) const {
    if (!writes_whole_bytes()) return Status::declined;
    const CopyJob job{.clamp = clamp,
                      .shape = {rank, extents.data()},
                      .source = source.elements(source.strides.data()),
                      .destination = destination.elements(destination.strides.data()),
                      .stream = context.stream};
    return device.transfer.copy(&job, message);
  }

  int rank = 0;
  bool clamp;
  Axes extents;
  Side source;
  Side destination;
};

}  // namespace tenon::detail
