// Chooses the size of the pages that one load fills, from the time that they take to fault in.
//
// A huge page takes a fifth of the time of its 512 small ones, and is faster to use. But a virtual
// machine may have returned its free huge pages to the host, and one then takes fifty times as
// long. Scattered small pages are never returned, so they are worth taking for as long as they
// last.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace tenon::io {

class PagePolicy {
 public:
  using Duration = std::chrono::nanoseconds;

  /// A load goes through these in order, and may end in any.
  enum class Phase { try_huge, try_small, keep_huge };

  PagePolicy(std::size_t huge_pages, Phase first)
      : phase_(first),
        max_loss_(loss_per_load + loss_per_page * static_cast<std::int64_t>(huge_pages)) {}

  Phase phase() const { return phase_; }

  /// Takes the time of one huge page's bytes, which were asked for in the current phase.
  void record(Duration time) {
    loss_ += time - slow_;
    ++losing_pages_;
    if (loss_ > Duration::zero() && loss_ < max_loss_) return;
    if (loss_ >= max_loss_) {
      phase_ = phase_ == Phase::try_huge ? Phase::try_small : Phase::keep_huge;
      slow_ = (slow_ + loss_ / losing_pages_) * 3 / 4;  // Small pages must be clearly faster.
    }
    loss_ = {};
    losing_pages_ = 0;
  }

 private:
  // What a phase may lose, so that a few slow pages do not end it: about one page from the host,
  // and a fortieth of the time that small pages would take.
  static constexpr Duration loss_per_load = std::chrono::milliseconds(4);
  static constexpr Duration loss_per_page = std::chrono::microseconds(20);

  Phase phase_;
  Duration slow_ = std::chrono::milliseconds(1);  // At first, a little more than small pages take.
  Duration max_loss_;
  Duration loss_{};  // The time beyond `slow_` of the last `losing_pages_`.
  std::int64_t losing_pages_ = 0;
};

}  // namespace tenon::io
