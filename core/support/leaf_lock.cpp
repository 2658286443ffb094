#include "support/leaf_lock.hpp"

#include <chrono>
#include <mutex>
#include <thread>

#include "platform/process.hpp"

namespace tenon::detail {

struct LeafLock::List {
  static inline std::mutex mutex;
  static inline LeafLock* first = nullptr;

  static void lock_all() {
    mutex.lock();
    for (LeafLock* lock = first; lock != nullptr; lock = lock->next_) lock->lock();
  }

  static void unlock_all() {
    for (LeafLock* lock = first; lock != nullptr; lock = lock->next_) lock->unlock();
    mutex.unlock();
  }
};

LeafLock::LeafLock() {
  [[maybe_unused]] static const bool registered =
      platform::on_fork(List::lock_all, List::unlock_all, List::unlock_all);
  const std::lock_guard guard(List::mutex);
  next_ = List::first;
  if (next_ != nullptr) next_->previous_ = this;
  List::first = this;
}

LeafLock::~LeafLock() {
  const std::lock_guard guard(List::mutex);
  (previous_ != nullptr ? previous_->next_ : List::first) = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
}

void LeafLock::wait_and_lock() noexcept {
  constexpr int spins_before_sleeping = 2000;
  for (int spins = 0; taken_.load(std::memory_order_relaxed) ||
                      taken_.exchange(true, std::memory_order_acquire);) {
    // A holder that takes this long has lost its core. Yielding would not help one of lower
    // priority.
    if (++spins > spins_before_sleeping) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
      spins = 0;
    }
  }
}

}  // namespace tenon::detail
