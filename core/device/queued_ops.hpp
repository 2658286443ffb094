// The ops that a stream was last given, so that a failure in its queued work can name them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <utility>

#include "tenon/plugin/abi.hpp"

namespace tenon::detail {

/// Allocates nothing. Not thread-safe.
class QueuedOps {
 public:
  void add(const char* operation, bool checks_indices, std::uint64_t ticket) noexcept {
    auto entry = std::ranges::find(entries_, operation, &Entry::operation);
    if (entry == entries_.end()) {
      entry = std::ranges::min_element(entries_, {}, &Entry::ticket);
      *entry = {operation};
    }
    entry->ticket = ticket;
    if (checks_indices) entry->index_ticket = ticket;
  }

  /// Appends the ops after the ticket `completed` that may have failed with `status`.
  void append_suspects(Status status, std::uint64_t completed, Message& message) const noexcept {
    const auto reads_indices = [&](const Entry& each) { return each.index_ticket > completed; };
    const bool is_bad_index =
        status == Status::invalid_argument && std::ranges::any_of(entries_, reads_indices);
    const auto append = [&](const char* first, const char* second) {
      const std::size_t length = strnlen(message.text, sizeof message.text);
      static_cast<void>(std::snprintf(message.text + length, sizeof message.text - length, "%s%s",
                                      first, second));
    };
    bool is_first = true;
    for (const Entry& each : entries_) {
      if (is_bad_index ? !reads_indices(each) : each.ticket <= completed) continue;
      append(std::exchange(is_first, false) ? " (in " : " or ", each.operation);
    }
    if (!is_first) append(")", "");
  }

 private:
  struct Entry {
    const char* operation = nullptr;
    std::uint64_t ticket = 0;        ///< Of its latest call.
    std::uint64_t index_ticket = 0;  ///< Of its latest call that checks indices.
  };

  std::array<Entry, 32> entries_;
};

}  // namespace tenon::detail
