#include "transfer/staging_ring.hpp"

#include "device/current_stream.hpp"
#include "device/deferred.hpp"

namespace tenon::detail {
namespace {

/// How far the host may run ahead of devices, in slots that transfers have left behind.
constexpr std::uint64_t max_bytes_in_flight = 64 << 20;

}  // namespace

Storage& StagingRing::next(std::int64_t bytes) {
  device_.require_alive();
  if (taken_ == 0) {
    queue_of(device_)->refuse_capture("stage a transfer in host memory");
    limit_deferred_staging(max_bytes_in_flight);
  } else if (device_.streams != nullptr) {
    slots_[(taken_ - 1) % slot_count].done = queue_of(device_)->mark();
  }
  Slot& slot = slots_[taken_++ % slot_count];
  if (slot.storage) wait_for(*slot.storage);
  slot.done = nullptr;
  if (slot.bytes < bytes) {
    slot = {};
    slot.storage =
        Storage::scratch(Device().state(), bytes, device_.resource_of_kind(MemoryKind::pinned));
    slot.bytes = bytes;
  }
  return *slot.storage;
}

void StagingRing::wait_for(Storage& slot) {
  for (const Slot& candidate : slots_) {
    if (candidate.storage.get() == &slot && candidate.done) candidate.done->wait();
  }
  slot.usage.order(nullptr, Access::write);
}

}  // namespace tenon::detail
