#include "storage/usage.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace tenon::detail {
namespace {

void give_foreign_work_a_ticket(Use& use) noexcept {
  if (!std::exchange(use.foreign_read, false)) return;
  use.last = use.timeline->submit_foreign();
  if (std::exchange(use.foreign_write, false)) use.last_write = use.last;
}

void forget_finished_work(Use& use) noexcept {
  if (use.timeline->has_passed(use.last)) use.last = 0;
  if (use.timeline->has_passed(use.last_write)) use.last_write = 0;
}

Use* find(std::vector<Use>& list, const Timeline* queue) noexcept {
  const auto found =
      std::find_if(list.begin(), list.end(), [&](const Use& use) { return use.timeline == queue; });
  return found != list.end() ? &*found : nullptr;
}

}  // namespace

void Usage::order_uses(Timeline* queue, Access access) {
  Uses* uses = uses_.load(std::memory_order_acquire);
  if (uses == nullptr) {
    auto made = std::make_unique<Uses>();
    if (uses_.compare_exchange_strong(uses, made.get())) uses = made.release();
  }
  // Entries are only ever added, and a device has few timelines. Waiting happens outside the lock.
  std::unique_lock guard(uses->mutex);
  if (queue != nullptr && find(uses->list, queue) == nullptr) uses->list.push_back({queue});
  // NOLINTNEXTLINE(modernize-loop-convert): the list may grow while the lock is released.
  for (std::size_t i = 0; i < uses->list.size(); ++i) {
    Use& use = uses->list[i];
    if (use.timeline == queue) continue;
    if (access == Access::write || use.foreign_write) give_foreign_work_a_ticket(use);
    const Ticket ticket = access == Access::write ? use.last : use.last_write;
    Timeline& other = *use.timeline;
    if (!other.has_passed(ticket)) {
      guard.unlock();
      queue != nullptr ? queue->order_after(other, ticket) : other.await(ticket);
      guard.lock();
    }
    if (other.may_have_failed(ticket)) {
      // A lost device throws for ever, but memory that it once used must say so only once.
      forget_finished_work(uses->list[i]);
      guard.unlock();
      other.throw_failure();
      guard.lock();
    }
  }
}

void Usage::record(Timeline& queue, Ticket ticket, Access access) noexcept {
  Uses& uses = *uses_.load(std::memory_order_acquire);
  const std::lock_guard guard(uses.mutex);
  Use& use = *find(uses.list, &queue);
  use.last = std::max(use.last, ticket);
  if (access == Access::write) use.last_write = std::max(use.last_write, ticket);
}

void Usage::record_foreign(Timeline& queue, Access access) noexcept {
  Uses& uses = *uses_.load(std::memory_order_acquire);
  const std::lock_guard guard(uses.mutex);
  Use& use = *find(uses.list, &queue);
  use.foreign_read = true;
  use.foreign_write |= access == Access::write;
}

std::vector<Use>& Usage::unfinished() noexcept {
  std::vector<Use>& list = uses_.load(std::memory_order_acquire)->list;
  for (Use& use : list) give_foreign_work_a_ticket(use);
  std::erase_if(list, [](const Use& use) { return use.timeline->has_passed(use.last); });
  return list;
}

}  // namespace tenon::detail
