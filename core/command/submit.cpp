#include "command/submit.hpp"

namespace tenon::detail {

Status Submission::allocate(std::uint64_t bytes, void** handle, Message* message) noexcept {
  return plugin::guard(message, [&] {
    const std::lock_guard guard(scratch_mutex_);
    *handle = scratch_.emplace_front(Storage::scratch(device_, bytes))->handle;
    return Status::ok;
  });
}

void Submission::record_uses() noexcept {
  const Ticket ticket = queue_->submit();
  for (int i = 0; i < count_; ++i) {
    operands_[i].storage->usage.record(*queue_, ticket, operands_[i].access);
  }
  for (const Storage::Ptr& block : scratch_) block->usage.record(*queue_, ticket, Access::write);
}

}  // namespace tenon::detail
