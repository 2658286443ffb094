// Chooses the size of the pages that a load fills.
//
// A huge page takes a tenth of the time of its 512 small ones, and is faster to use. But a virtual
// machine may have returned its free huge pages to the host, and one then takes fifty times as
// long, while the scattered small pages are still at hand. So a load uses small pages while they
// are cheaper.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace tenon::io {

class PagePolicy {
 public:
  using Duration = std::chrono::nanoseconds;

  /// For the next 2 MiB.
  bool wants_huge() const {
    if (huge_ < slow_huge_page) return true;
    const bool is_huge_cheaper = huge_ <= small_;
    return is_huge_cheaper != (pages_ % pages_per_probe == 0);
  }

  /// What those 2 MiB took to get.
  void note(bool was_huge, Duration time) {
    // One slow page may only mean that the thread lost its core.
    if (was_huge) huge_ = std::min(time, std::exchange(last_huge_, time));
    if (!was_huge) small_ = std::min(time, std::exchange(last_small_, time));
    ++pages_;
  }

 private:
  /// More than small pages take, unless they too come from the host.
  static constexpr Duration slow_huge_page = std::chrono::microseconds(1500);

  /// The dearer kind is tried so often, since either may run out or come back.
  static constexpr unsigned pages_per_probe = 32;

  Duration huge_{};
  Duration small_{};
  Duration last_huge_{};
  Duration last_small_{};
  unsigned pages_ = 0;
};

}  // namespace tenon::io
