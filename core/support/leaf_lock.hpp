// The lock on the paths that must work after `fork`.
#pragma once

#include <atomic>

namespace tenon::detail {

/// For a few instructions' work that takes no other lock and calls no backend or user code. `fork`
/// waits until it holds all of these, so a child never inherits one that is taken.
class LeafLock {
 public:
  LeafLock();
  LeafLock(const LeafLock&) = delete;
  LeafLock& operator=(const LeafLock&) = delete;
  ~LeafLock();

  void lock() noexcept {
    if (taken_.exchange(true, std::memory_order_acquire)) wait_and_lock();
  }
  void unlock() noexcept { taken_.store(false, std::memory_order_release); }

 private:
  struct List;
  void wait_and_lock() noexcept;

  std::atomic<bool> taken_{false};
  LeafLock* previous_ = nullptr;
  LeafLock* next_ = nullptr;
};

}  // namespace tenon::detail
