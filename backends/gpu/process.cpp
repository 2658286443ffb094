#include "gpu/process.hpp"

#include <new>

#include "platform/process.hpp"
#include "platform/thread.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::gpu {
namespace {

/// Written only in a new child, which has one thread.
bool was_forked = false;

}  // namespace

void call_driver(const std::function<void()>& call) {
  refuse_forked_child();
  [[maybe_unused]] static const bool is_watching = [] {
    if (!platform::on_fork(nullptr, nullptr, [] { was_forked = true; })) throw std::bad_alloc();
    return true;
  }();
  if (const std::error_code error = platform::call_isolated(call)) {
    // As a lack of memory, it is not remembered against the driver, and a later call tries again.
    throw OutOfMemory("no thread for the driver: " + error.message());
  }
}

bool is_forked_child() noexcept { return was_forked; }

void refuse_forked_child() {
  if (!was_forked) return;
  throw DeviceLost(
      "its driver was started before this process was forked, and does not work in the child; fork "
      "before the first use of a device, or start a new process");
}

}  // namespace tenon::gpu
