#include "command/submit.hpp"

namespace tenon::detail {

Status Scratch::allocate(std::uint64_t bytes, void** handle, Message* message) noexcept {
  return plugin::guard(message, [&] {
    const std::lock_guard guard(mutex_);
    *handle = blocks_.emplace_front(Storage::scratch(device_, bytes))->handle;
    return Status::ok;
  });
}

}  // namespace tenon::detail
