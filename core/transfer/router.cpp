#include "transfer/router.hpp"

#include <fmt/format.h>

#include <bit>
#include <utility>

#include "device/current_stream.hpp"
#include "transfer/nibbles.hpp"
#include "transfer/overlap.hpp"
#include "transfer/staging.hpp"
#include "transfer/staging_ring.hpp"
#include "transfer/submit.hpp"

namespace tenon::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "Tenon stores elements little-endian");

/// Up to this size, copying a source aside is quicker than waiting for the stream to reach it.
constexpr std::int64_t most_bytes_copied_aside = 256 << 10;

bool is_on_host(const Side& side) { return side.storage->traits->host_accessible; }

bool is_byte_copy(const Job& job) {
  return job.source.dtype == job.destination.dtype && !job.clamp && job.is_dense(job.source) &&
         job.is_dense(job.destination) && job.writes_whole_bytes() &&
         (!is_packed(job.source.dtype) || job.source.offset % 2 == 0);
}

/// Pageable memory crosses a bus far more slowly than pinned memory does.
bool prefers_pinned_memory(DeviceState& device) {
  const ResourcePtr pinned = device.resource_of_kind(MemoryKind::pinned);
  return pinned && pinned->traits()->bandwidth == BandwidthClass::low;
}

/// Straight between the host's memory and the device's. False where staging is better.
bool try_direct_bytes(const Job& job, HostMemory host_memory) {
  const bool uploads = is_on_host(job.source);
  const Side& remote = uploads ? job.destination : job.source;
  const Side& local = uploads ? job.source : job.destination;
  DeviceState& device = remote.storage->device;
  const ByteRange bytes = job.reach(remote);
  const bool waits = host_memory == HostMemory::released_on_return;
  if (local.storage->traits->kind == MemoryKind::host && prefers_pinned_memory(device))
    return false;
  if (uploads && waits && device.streams != nullptr && bytes.size() <= most_bytes_copied_aside) {
    return false;
  }
  if (waits) queue_of(device)->refuse_capture("wait for a transfer, as all but copy_async do");
  ByteTransfers(uploads ? Direction::upload : Direction::download, *remote.storage, *local.storage)
      .queue(bytes, job.reach(local).begin);
  if (waits) local.storage->usage.order(nullptr, uploads ? Access::write : Access::read);
  return true;
}

void copy_disjoint(const Job& job, HostMemory host_memory);

/// Through a temporary on `device` that holds each distinct element of the source once.
void copy_through_temporary(const Job& job, DeviceState& device, HostMemory host_memory) {
  const Compact layout = job.compact_source();
  const Storage::Ptr scratch =
      Storage::scratch(device, storage_bytes(job.source.dtype, layout.count));
  copy_disjoint(job.compacting_source({scratch.get(), job.source.dtype, 0}, layout), host_memory);
  copy_disjoint(job.from({scratch.get(), job.source.dtype, layout.offset}, layout.strides),
                host_memory);
}

/// Whether to upload a source that repeats itself once, and let the device repeat it.
bool broadcasts_on_device(const Job& job) {
  const DeviceState& device = job.destination.storage->device;
  const std::uint64_t dtypes = dtype_bit(job.source.dtype) | dtype_bit(job.destination.dtype);
  if (&job.source.storage->device == &device || is_on_host(job.destination) ||
      (device.properties.native_dtypes & dtypes) != dtypes || !job.writes_whole_bytes()) {
    return false;
  }
  const std::int64_t distinct = job.compact_source().count;
  return distinct < job.count() && byte_of(job.source.dtype, distinct) <= StagingRing::slot_bytes;
}

void copy_through_host(const Job& job) {
  is_on_host(job.source) && is_on_host(job.destination) ? write_on_host(job) : copy_in_stages(job);
}

/// Backends write whole bytes: `body` gets as much of the job as is, and the host merges the rest.
/// Where all rows start alike, that is only their ends.
template <class Body>
void split_off_partial_bytes(const Job& job, Body body) {
  const int last = job.rank - 1;
  const std::int64_t extent = job.extents[last];
  const std::int64_t head = job.destination.offset & 1;
  const std::int64_t middle = (extent - head) & ~std::int64_t{1};
  if (middle == 0 || job.destination.strides[last] != 1 ||
      !job.slice(last, head, middle).writes_whole_bytes()) {
    return copy_through_host(job);
  }
  body(job.slice(last, head, middle));
  if (head != 0) copy_through_host(job.slice(last, 0, 1));
  if (head + middle != extent) copy_through_host(job.slice(last, extent - 1, 1));
}

[[gnu::noinline]] void copy_indirectly(const Job& job, HostMemory host_memory) {
  DeviceState& from = job.source.storage->device;
  DeviceState& to = job.destination.storage->device;
  const auto dtypes = [&] {
    return fmt::format("{} to {}", name_of(job.source.dtype), name_of(job.destination.dtype));
  };
  if (!job.writes_whole_bytes()) {
    return split_off_partial_bytes(job, [&](const Job& body) { copy_disjoint(body, host_memory); });
  }
  if (&from == &to) {
    if (!to.is_host) to.fall_back(Fallback::copy, "a copy from " + dtypes());
  } else if (broadcasts_on_device(job)) {
    return copy_through_temporary(job, to, host_memory);
  } else if (is_on_host(job.source) != is_on_host(job.destination)) {
    if (is_byte_copy(job) && try_direct_bytes(job, host_memory)) return;
  } else if (from.backend == to.backend && !is_on_host(job.source)) {
    if (is_byte_copy(job) ? try_peer_copy(job) : try_relay(job)) return;
    to.fall_back(Fallback::peer_copy, fmt::format("a copy from {} of {}", from.name, dtypes()));
  }
  copy_through_host(job);
}

void copy_disjoint(const Job& job, HostMemory host_memory) {
  DeviceState& device = job.destination.storage->device;
  const bool is_local = &job.source.storage->device == &device && job.writes_whole_bytes();
  if (!is_local || !try_copy(device, job)) copy_indirectly(job, host_memory);
}

void fill_whole_bytes(const Job& job) {
  DeviceState& device = job.destination.storage->device;
  if (try_fill(device, job)) return;
  if (!device.is_host) {
    device.fall_back(Fallback::fill, fmt::format("a fill of {}", name_of(job.destination.dtype)));
  }
  copy_through_host(job);
}

}  // namespace

void route_copy(const Job& job, HostMemory host_memory) {
  require_distinct_elements(job, "copy");
  if (!source_may_overlap_destination(job)) return copy_disjoint(job, host_memory);
  if (!is_identity(job)) copy_through_temporary(job, job.source.storage->device, host_memory);
}

void route_fill(std::span<const std::int64_t> shape, const Location& destination,
                const std::int64_t* strides, Scalar value) {
  std::uint64_t stored[2] = {value.bits(), value.imaginary_bits()};
  if (is_packed(value.dtype())) stored[0] *= 0x11;
  if (value.dtype() == DType::c64) stored[0] |= std::exchange(stored[1], 0) << 32;
  const Storage::Ptr source = Storage::external(Device().state(), stored);
  const Job job(shape, {source.get(), value.dtype(), 0}, nullptr, destination, strides, false);
  require_distinct_elements(job, "fill");
  job.writes_whole_bytes() ? fill_whole_bytes(job) : split_off_partial_bytes(job, fill_whole_bytes);
}

void clear(Storage& storage, std::int64_t bytes) {
  const std::int64_t stride = 1;
  if (!storage.zeroed) route_fill({&bytes, 1}, {&storage, DType::u8, 0}, &stride, std::uint8_t{0});
}

}  // namespace tenon::detail
