// A copy, reduced to the form that backends take.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "registry/device_state.hpp"
#include "tenon/plugin/transfer.hpp"

namespace tenon::detail {

/// One end of a copy, less its strides.
struct Location {
  DeviceState* device;
  const MemoryTraits* traits;
  DType dtype;
  void* memory;
  std::int64_t offset;
};

/// Ordinary memory of the process.
Location host_location(const void* address, DType dtype, std::int64_t offset = 0);

/// The byte that holds the element at `position`.
constexpr std::int64_t byte_of(DType dtype, std::int64_t position) {
  return is_packed(dtype) ? position >> 1 : position * (bits_of(dtype) / 8);
}

/// Bytes [begin, end) of an allocation.
struct ByteRange {
  std::int64_t begin;
  std::int64_t end;

  std::int64_t size() const { return end - begin; }
};

/// Of the elements at `first` to `last`, inclusive.
constexpr ByteRange bytes_of(DType dtype, std::int64_t first, std::int64_t last) {
  return {byte_of(dtype, first), byte_of(dtype, last) + (bits_of(dtype) + 7) / 8};
}

using Axes = std::array<std::int64_t, max_rank>;

struct Side : Location {
  Axes strides;
};

/// Not empty, and simplified as `JobShape` says, but for its rule on four-bit destinations.
struct Job {
  /// Null `source_strides` are all zero.
  Job(std::span<const std::int64_t> shape, const Location& from, const std::int64_t* source_strides,
      const Location& to, const std::int64_t* destination_strides, bool clamps);

  std::span<const std::int64_t> shape() const {
    return {extents.data(), static_cast<std::size_t>(rank)};
  }
  std::int64_t count() const;

  /// The first to the last byte that one side touches.
  ByteRange reach(const Side& side) const;

  /// Whether one side is a single run of elements.
  bool is_dense(const Side& side) const { return rank == 1 && side.strides[0] == 1; }

  /// The strides of a dense array in this job's axis order.
  Axes dense_strides() const;

  /// Whether the destination meets `JobShape`'s rule on four-bit types.
  bool writes_whole_bytes() const;

  /// The same axes with one end replaced.
  Job from(const Location& location, const Axes& strides) const {
    return {shape(), location, strides.data(), destination, destination.strides.data(), clamp};
  }
  Job to(const Location& location, const Axes& strides) const {
    return {shape(), source, source.strides.data(), location, strides.data(), clamp};
  }

  /// Calls `visit(position, count)` for each run of neighbouring destination elements, in order.
  template <class Visit>
  void for_each_destination_run(Visit visit) const {
    const bool in_runs = destination.strides[rank - 1] == 1;
    const int outer = in_runs ? rank - 1 : rank;
    Axes index{};
    std::int64_t position = destination.offset;
    for (int axis = 0; axis >= 0;) {
      visit(position, in_runs ? extents[rank - 1] : 1);
      for (axis = outer - 1; axis >= 0 && ++index[axis] == extents[axis]; --axis) {
        position -= (extents[axis] - 1) * destination.strides[axis];
        index[axis] = 0;
      }
      if (axis >= 0) position += destination.strides[axis];
    }
  }

  int rank = 0;
  bool clamp;
  Axes extents;
  Side source;
  Side destination;
};

/// Has `device` run a job that writes whole bytes. False if it declines.
bool try_copy(DeviceState& device, const Job& job);

/// As `try_copy`, for a job whose source is one `FillJob::value` in host memory.
bool try_fill(DeviceState& device, const Job& job);

/// For a job that writes whole bytes, between memory that the host may touch now.
void copy_on_host(const Job& job);

}  // namespace tenon::detail
