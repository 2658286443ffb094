#include "device/profiling.hpp"

#include <list>

#include "device/device_state.hpp"
#include "platform/process.hpp"

namespace tenon::detail {
namespace {

/// Never destroyed.
struct Observers {
  std::mutex mutex;
  std::list<std::shared_ptr<CallObserver>> list;

  static Observers& instance() {
    static Observers* const observers = [] {
      auto made = std::make_unique<Observers>();
      // The parent's lock may be taken, and its events mean nothing to the child.
      const auto start_afresh = [] {
        has_call_observers = false;
        new (&instance()) Observers;
      };
      if (!platform::on_fork(nullptr, nullptr, start_afresh)) throw std::bad_alloc();
      return made.release();
    }();
    return *observers;
  }
};

void for_each_observer(auto visit) {
  Observers& observers = Observers::instance();
  const std::lock_guard guard(observers.mutex);
  for (const auto& observer : observers.list) visit(*observer);
}

}  // namespace

void add_observer(std::shared_ptr<CallObserver> observer) {
  Observers& observers = Observers::instance();
  const std::lock_guard guard(observers.mutex);
  observers.list.push_back(std::move(observer));
  has_call_observers = true;
}

bool remove_observer(const CallObserver& observer) noexcept {
  Observers& observers = Observers::instance();
  const std::lock_guard guard(observers.mutex);
  const auto removed =
      observers.list.remove_if([&](const auto& each) { return each.get() == &observer; });
  has_call_observers = !observers.list.empty();
  return removed != 0;
}

ProfiledCall begin_call(const char* operation, DeviceState& device, Timeline* queue) {
  ProfiledCall call{operation, &device};
  if (queue != nullptr && device.streams == nullptr) {
    queue->drain();
  } else if (queue != nullptr && !queue->is_capturing()) {
    call.first = queue->mark(true);
  }
  call.begun = ProfiledCall::Clock::now();
  return call;
}

void end_call(ProfiledCall& call, Timeline* queue, Work work) {
  DeviceState& device = *call.device;
  if (queue != nullptr && device.streams == nullptr) queue->drain();
  call.returned = ProfiledCall::Clock::now();
  if (call.first) call.last = call.first->timeline.mark(true);
  call.work = work;
  const MemoryUsage usage = Device(device).memory_usage();
  call.bytes_in_use = usage.reserved_bytes - usage.cached_bytes;
  for_each_observer([&](CallObserver& observer) { observer.add_call(call); });
}

void profile_fallback(const char* operation, const DeviceState& device) {
  for_each_observer([&](CallObserver& observer) { observer.add_fallback(operation, device); });
}

}  // namespace tenon::detail
