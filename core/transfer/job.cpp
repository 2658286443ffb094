#include "transfer/job.hpp"

#include <cstring>
#include <utility>

#include "support/errors.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::detail {
namespace {

Elements elements_of(const Side& side) {
  return {side.dtype, side.memory, side.offset, side.strides.data()};
}

bool accepted(Status status, const plugin::Reply& reply, const DeviceState& device,
              const char* operation) {
  if (status != Status::ok && status != Status::declined) {
    reply.raise(status, fmt::format("{} on {}: ", operation, device.name));
  }
  return status == Status::ok;
}

}  // namespace

Location host_location(const void* address, DType dtype, std::int64_t offset) {
  DeviceState& host = Device().state();
  return {&host, &host.traits, dtype, const_cast<void*>(address), offset};
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the first `rank` axes are read.
Job::Job(std::span<const std::int64_t> shape, const Location& from,
         const std::int64_t* source_strides, const Location& to,
         const std::int64_t* destination_strides, bool clamps)
    : clamp(clamps) {
  static_cast<Location&>(source) = from;
  static_cast<Location&>(destination) = to;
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

ByteRange Job::reach(const Side& side) const {
  std::int64_t first = side.offset;
  std::int64_t last = side.offset;
  for (int axis = 0; axis < rank; ++axis) {
    (side.strides[axis] < 0 ? first : last) += (extents[axis] - 1) * side.strides[axis];
  }
  return bytes_of(side.dtype, first, last);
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

bool try_copy(DeviceState& device, const Job& job) {
  CopyJob copy;
  copy.clamp = job.clamp;
  copy.shape = {job.rank, job.extents.data()};
  copy.source = elements_of(job.source);
  copy.destination = elements_of(job.destination);
  plugin::Reply reply;
  return accepted(device.transfer.copy(&copy, reply.message()), reply, device, "copy");
}

bool try_fill(DeviceState& device, const Job& job) {
  FillJob fill;
  fill.shape = {job.rank, job.extents.data()};
  fill.destination = elements_of(job.destination);
  std::memcpy(fill.value, job.source.memory, sizeof fill.value);
  plugin::Reply reply;
  return accepted(device.transfer.fill(&fill, reply.message()), reply, device, "fill");
}

void copy_on_host(const Job& job) {
  DeviceState& owner = *job.destination.device;
  if (!try_copy(owner.is_host ? owner : Device().state(), job)) {
    fail<std::runtime_error>("copy: the cpu backend declined {} to {}", name_of(job.source.dtype),
                             name_of(job.destination.dtype));
  }
}

}  // namespace tenon::detail
