#pragma once

#include <atomic>
#include <cstdint>

namespace tenon::detail {

/// An intrusive reference count that starts at one.
class Counted {
 public:
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }

  bool is_shared() const noexcept { return references_.load(std::memory_order_acquire) != 1; }

  /// True for the last owner. A sole owner has nobody to race with, and skips the atomic write.
  bool release() noexcept {
    return references_.load(std::memory_order_acquire) == 1 ||
           references_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

 private:
  std::atomic<std::int64_t> references_{1};
};

}  // namespace tenon::detail
