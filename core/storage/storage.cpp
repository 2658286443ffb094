#include "storage/storage.hpp"

#include <utility>

#include "device/current_stream.hpp"
#include "device/deferred.hpp"
#include "tenon/registry.hpp"

namespace tenon::detail {

[[gnu::noinline]] Timeline& Storage::prepare_queue() {
  Timeline& queue = *queue_of(device);
  device.require_alive();
  queue.refuse_capture("allocate a tensor or a temporary");
  run_finished_deferrals();
  usage.order(&queue, Access::write);
  return queue;
}

void Storage::acquire(std::uint64_t bytes, bool prefer_zeroed) {
  Timeline* const queue = device.is_host ? nullptr : &prepare_queue();
  AllocationRequest request;
  request.bytes = bytes;
  request.prefer_zeroed = prefer_zeroed;
  request.queue = traits->stream_ordered ? queue : nullptr;
  Allocation allocation;
  device.allocate(*resource, request, allocation);
  handle = allocation.handle;
  zeroed = allocation.zeroed;
  bytes_ = bytes;
  if (request.queue != nullptr && !allocation.idle) {
    usage.record(*queue, queue->submit(), Access::write);
  }
}

Storage::Ptr Storage::scratch(DeviceState& device, std::uint64_t bytes,
                              const ResourcePtr& resource) {
  Ptr storage = allocate(device, resource, bytes);
  storage->is_scratch_ = true;
  return storage;
}

Storage::Ptr Storage::external(DeviceState& device, void* handle) {
  Ptr storage(new Storage(device, nullptr));
  storage->handle = handle;
  return storage;
}

// A deleter may release a tensor whose deleter releases another, and so on. Past a few levels, the
// outermost call takes over, so that a chain of any length fits the stack.
[[gnu::noinline]] void Storage::destroy_external() noexcept {
  constexpr int max_depth = 8;
  static thread_local int depth = 0;
  static thread_local Storage* postponed = nullptr;
  if (depth == max_depth) {
    next_to_destroy_ = std::exchange(postponed, this);
    return;
  }
  ++depth;
  delete this;
  while (depth == 1 && postponed != nullptr) {
    delete std::exchange(postponed, postponed->next_to_destroy_);
  }
  --depth;
}

DeviceState& Storage::owner() const {
  if (!device.is_host || traits->backend == host_backend) return device;
  for (const Device open : DeviceRegistry::instance().open_devices()) {
    if (open.backend() == traits->backend && open.index() == traits->device_index) {
      return open.state();
    }
  }
  return device;
}

[[gnu::noinline]] void Storage::retire_exported(void* context) noexcept try {
  auto* const storage = static_cast<Storage*>(context);
  if (DeviceState& state = storage->owner(); !state.is_host) {
    if (Timeline* const captured = state.capturing_timeline()) {
      // Uses by foreign kernels get their tickets now, so that one later wait covers them too.
      if (!storage->usage.is_untouched()) storage->usage.unfinished();
      return defer({captured->mark(), retire_exported, storage});
    }
    plugin::Reply reply;
    const Status status = state.device.synchronize(reply.message());
    state.note(status, reply);
    if (status != Status::ok && status != Status::device_lost) reply.raise(status);
  }
  storage->usage.is_untouched() ? storage->destroy() : retire(storage);
} catch (const std::exception&) {
  // Leaking the memory is safer than reusing it under another library's kernel.
}

[[gnu::noinline]] void Storage::retire(void* context) noexcept {
  auto* const storage = static_cast<Storage*>(context);
  for (;;) {
    std::vector<Use>& uses = storage->usage.unfinished();
    if (uses.empty()) break;
    Timeline& queue = *uses.back().timeline;
    if (uses.size() == 1 && storage->resource && storage->traits->stream_ordered &&
        &queue.device == &storage->device && !storage->bypasses_cache() && !queue.is_capturing()) {
      storage->last_queue_ = &queue;
      break;
    }
    // Whoever lent memory without a deleter may free it as soon as this returns.
    if ((storage->resource || storage->deleter) && queue.device.streams != nullptr) {
      try {
        return defer({queue.marker_after(uses.back().last), retire, storage,
                      storage->is_scratch_ ? storage->bytes_ : 0});
      } catch (const std::exception&) {
        // Waiting needs neither memory nor an event.
      }
    }
    queue.wait_for(uses.back().last);
    if (!queue.has_passed(uses.back().last)) {
      // A capture allows no wait. The program keeps lent memory for its graph; other memory leaks.
      if (storage->resource || storage->deleter) return;
      uses.pop_back();
    }
  }
  storage->destroy();
}

}  // namespace tenon::detail
