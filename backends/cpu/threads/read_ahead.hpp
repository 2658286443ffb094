// Keeps the memory busy while a thread waits, or does work that reads little.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "simd/kernels.hpp"

namespace tenon::cpu {

/// The memory that one thread will read next. It is only prefetched, so it may have been freed.
class ReadAhead {
 public:
  static constexpr int max_spans = 4;

  /// A core drops prefetches beyond about this.
  static constexpr std::int64_t max_bytes_in_flight = 6 << 10;

  /// Starts an empty list, which will hold at most `max_bytes`. Another thread is still to write
  /// the `input`.
  void reset(std::int64_t max_bytes, std::span<const Byte> input = {}) noexcept {
    count_ = current_ = 0;
    room_ = max_bytes;
    input_ = input;
  }

  /// For when work is offered, so that its input travels while the offer is claimed.
  void fetch_input() noexcept {
    prefetch_range(input_.data(), std::min<std::int64_t>(std::ssize(input_), max_bytes_in_flight));
    input_ = {};
  }

  void add(std::span<const Byte> bytes) noexcept {
    const std::int64_t size = std::min<std::int64_t>(std::ssize(bytes), room_);
    if (size == 0 || count_ == max_spans) return;
    spans_[count_++] = {bytes.data(), size, 0};
    room_ -= size;
  }

  /// The default is about what memory delivers during one turn of a spin loop.
  void advance(std::int64_t bytes = 16 * cache_line) noexcept {
    if (current_ == count_) return;
    Span& span = spans_[current_];
    const std::int64_t end = std::min(span.fetched + bytes, span.size);
    // Into the first-level cache: fewer of those prefetches are dropped.
    for (std::int64_t at = span.fetched; at < end; at += cache_line)
      __builtin_prefetch(span.first + at);
    span.fetched = end;
    if (end == span.size) ++current_;
  }

  bool has_advanced() const noexcept { return count_ != 0 && spans_[0].fetched != 0; }

  /// How many bytes have been prefetched of the span that starts at `first`.
  std::int64_t fetched_from(const Byte* first) const noexcept {
    for (const Span& span : std::span(spans_).first(count_)) {
      if (span.first == first) return span.fetched;
    }
    return 0;
  }

 private:
  struct Span {
    const Byte* first;
    std::int64_t size;
    std::int64_t fetched;
  };

  int count_ = 0;
  int current_ = 0;
  std::int64_t room_ = 0;
  std::span<const Byte> input_;
  std::array<Span, max_spans> spans_{};
};

}  // namespace tenon::cpu
