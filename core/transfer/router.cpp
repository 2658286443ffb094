#include "transfer/router.hpp"

#include <fmt/format.h>

#include <bit>
#include <utility>

#include "command/fill.hpp"
#include "transfer/nibbles.hpp"
#include "transfer/overlap.hpp"
#include "transfer/staging.hpp"
#include "transfer/staging_ring.hpp"
#include "transfer/steps.hpp"

namespace tenon::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "Tenon stores elements little-endian");

/// Up to this size, staging a source is quicker than waiting for the stream to reach it.
constexpr std::int64_t max_staged_upload_bytes = 256 << 10;

bool is_on_host(const Side& side) { return side.storage->traits->host_accessible; }

bool is_byte_copy(const CopyCommand& copy) {
  return copy.source.dtype == copy.destination.dtype && !copy.clamp && copy.is_dense(copy.source) &&
         copy.is_dense(copy.destination) && copy.writes_whole_bytes() &&
         (!is_packed(copy.source.dtype) || copy.source.offset % 2 == 0);
}

/// Pageable memory crosses a bus far more slowly than pinned memory does.
bool prefers_pinned_memory(DeviceState& device) {
  const ResourcePtr pinned = device.resource_of_kind(MemoryKind::pinned);
  return pinned && pinned->traits()->bandwidth == BandwidthClass::low;
}

/// Straight between the host's memory and the device's. False where staging is better.
bool try_direct_bytes(const CopyCommand& copy, HostMemory host_memory) {
  const bool uploads = is_on_host(copy.source);
  const Side& remote = uploads ? copy.destination : copy.source;
  const Side& local = uploads ? copy.source : copy.destination;
  DeviceState& device = remote.storage->device;
  const ByteRange bytes = copy.bytes(remote);
  const bool waits = host_memory == HostMemory::released_on_return;
  if (local.storage->traits->kind == MemoryKind::host && prefers_pinned_memory(device))
    return false;
  if (uploads && waits && device.streams != nullptr && bytes.size() <= max_staged_upload_bytes) {
    return false;
  }
  if (waits) queue_of(device)->refuse_capture("wait for a transfer, as all but copy_async do");
  transfer({uploads ? Direction::upload : Direction::download, remote.storage, bytes, local.storage,
            copy.bytes(local).begin});
  if (waits) local.storage->usage.order(nullptr, uploads ? Access::write : Access::read);
  return true;
}

void copy_disjoint(const CopyCommand& copy, HostMemory host_memory);

/// Through a temporary on `device` that holds each distinct element of the source once.
void copy_through_temporary(const CopyCommand& copy, DeviceState& device, HostMemory host_memory) {
  const Compact layout = copy.compact_source();
  const Storage::Ptr scratch =
      Storage::scratch(device, storage_bytes(copy.source.dtype, layout.count));
  copy_disjoint(copy.compacting_source({scratch.get(), copy.source.dtype, 0}, layout), host_memory);
  copy_disjoint(copy.from({scratch.get(), copy.source.dtype, layout.offset}, layout.strides),
                host_memory);
}

/// Whether to upload a source that repeats itself once, and let the device repeat it.
bool broadcasts_on_device(const CopyCommand& copy) {
  const DeviceState& device = copy.destination.storage->device;
  const std::uint64_t dtypes = dtype_bit(copy.source.dtype) | dtype_bit(copy.destination.dtype);
  if (&copy.source.storage->device == &device || is_on_host(copy.destination) ||
      (device.properties.native_dtypes & dtypes) != dtypes || !copy.writes_whole_bytes()) {
    return false;
  }
  const std::int64_t distinct = copy.compact_source().count;
  return distinct < copy.count() && byte_of(copy.source.dtype, distinct) <= StagingRing::slot_bytes;
}

void copy_through_host(const CopyCommand& copy) {
  is_on_host(copy.source) && is_on_host(copy.destination) ? write_on_host(copy)
                                                          : copy_in_stages(copy);
}

/// Backends write whole bytes: `body` gets as much of the copy as is, and the host merges the rest.
/// Where all rows start alike, that is only their ends.
template <class Body>
void split_off_partial_bytes(const CopyCommand& copy, Body body) {
  const int last = copy.rank - 1;
  const std::int64_t extent = copy.extents[last];
  const std::int64_t head = copy.destination.offset & 1;
  const std::int64_t middle = (extent - head) & ~std::int64_t{1};
  if (middle == 0 || copy.destination.strides[last] != 1 ||
      !copy.slice(last, head, middle).writes_whole_bytes()) {
    return copy_through_host(copy);
  }
  body(copy.slice(last, head, middle));
  if (head != 0) copy_through_host(copy.slice(last, 0, 1));
  if (head + middle != extent) copy_through_host(copy.slice(last, extent - 1, 1));
}

[[gnu::noinline]] void copy_indirectly(const CopyCommand& copy, HostMemory host_memory) {
  DeviceState& from = copy.source.storage->device;
  DeviceState& to = copy.destination.storage->device;
  const auto dtypes = [&] {
    return fmt::format("{} to {}", name_of(copy.source.dtype), name_of(copy.destination.dtype));
  };
  if (!copy.writes_whole_bytes()) {
    return split_off_partial_bytes(
        copy, [&](const CopyCommand& body) { copy_disjoint(body, host_memory); });
  }
  if (&from == &to) {
    if (!to.is_host) to.fall_back(Fallback::copy, "copy", "a copy from " + dtypes());
  } else if (broadcasts_on_device(copy)) {
    return copy_through_temporary(copy, to, host_memory);
  } else if (is_on_host(copy.source) != is_on_host(copy.destination)) {
    if (is_byte_copy(copy) && try_direct_bytes(copy, host_memory)) return;
  } else if (from.backend == to.backend && !is_on_host(copy.source)) {
    if (is_byte_copy(copy) ? try_peer_copy(copy) : try_relay(copy)) return;
    to.fall_back(Fallback::peer_copy, "peer copy",
                 fmt::format("a copy from {} of {}", from.name, dtypes()));
  }
  copy_through_host(copy);
}

void copy_disjoint(const CopyCommand& copy, HostMemory host_memory) {
  DeviceState& device = copy.destination.storage->device;
  if (&copy.source.storage->device != &device) return copy_indirectly(copy, host_memory);
  const auto otherwise = [&] {
    return [copy, host_memory] { copy_indirectly(copy, host_memory); };
  };
  if (!submit(device, copy, "copy", otherwise)) copy_indirectly(copy, host_memory);
}

void submit_fill(const FillCommand& fill, Scalar value);

/// What the device cannot fill, the host writes as a copy of one repeated element.
[[gnu::noinline]] void fill_indirectly(FillCommand fill, Scalar value) {
  const Storage::Ptr element = Storage::external(Device().state(), fill.value);
  const CopyCommand copy(fill.shape(), {element.get(), value.dtype(), 0}, nullptr, fill.destination,
                         fill.strides(), false);
  if (!fill.writes_whole_bytes()) {
    return split_off_partial_bytes(copy, [&](const CopyCommand& part) {
      submit_fill({part.shape(), part.destination, part.destination.strides.data(), value}, value);
    });
  }
  DeviceState& device = fill.destination.storage->device;
  if (!device.is_host) {
    device.fall_back(Fallback::fill, "fill", fmt::format("a fill of {}", name_of(value.dtype())));
  }
  copy_through_host(copy);
}

void submit_fill(const FillCommand& fill, Scalar value) {
  const auto otherwise = [&] { return [fill, value] { fill_indirectly(fill, value); }; };
  if (!submit(fill.destination.storage->device, fill, "fill", otherwise))
    fill_indirectly(fill, value);
}

}  // namespace

void route_copy(const CopyCommand& copy, HostMemory host_memory) {
  if (!copy.is_dense(copy.destination)) {
    require_distinct_elements(copy.destination, copy.shape(), copy.destination.strides.data(),
                              "copy");
  }
  if (&copy.source.storage->device != &copy.destination.storage->device) {
    refuse_recording("copy between devices");
  }
  if (!source_may_overlap_destination(copy)) return copy_disjoint(copy, host_memory);
  if (!is_identity(copy)) copy_through_temporary(copy, copy.source.storage->device, host_memory);
}

void route_fill(std::span<const std::int64_t> shape, const Location& destination,
                const std::int64_t* strides, Scalar value) {
  const FillCommand fill(shape, destination, strides, value);
  require_distinct_elements(fill.destination, fill.shape(), fill.strides(), "fill");
  submit_fill(fill, value);
}

void clear(Storage& storage, std::int64_t bytes) {
  const std::int64_t stride = 1;
  if (bytes == 0 || (storage.zeroed && !is_recording())) return;
  route_fill({&bytes, 1}, {&storage, DType::u8, 0}, &stride, std::uint8_t{0});
}

}  // namespace tenon::detail
