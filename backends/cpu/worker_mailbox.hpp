// Hands the parts of very short jobs to workers that are already spinning.
//
// A fork and join through oneTBB's scheduler takes longer than copying 256 KiB. So a worker that
// has been called stays for a moment at a mailbox of its own, where a hand-over costs one cache
// line each way. The caller takes back a part that nobody has started, so a missing worker stalls
// nothing.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "tenon/plugin/parallel.hpp"

namespace tenon::cpu {

class alignas(128) WorkerMailbox {
 public:
  using Clock = std::chrono::steady_clock;

  /// How long a worker stays with nothing to do.
  static constexpr std::chrono::microseconds spin_timeout{100};

  struct Part {
    IParallel::Task task = nullptr;
    void* context = nullptr;
    std::int64_t begin = 0;
    std::int64_t end = 0;

    void run() const noexcept { task(context, begin, end); }
  };

  /// Whether a worker is here, or has been sent for.
  bool has_worker() const noexcept { return has_worker_.load(std::memory_order_relaxed); }
  void set_has_worker(bool has_worker) noexcept { has_worker_ = has_worker; }

  /// The worker's side.
  void spin() noexcept;

  /// Has the worker leave now, for other work.
  void dismiss() noexcept;

  // The caller's side: one thread at a time, and `finish` after each `offer`.
  void offer(const Part& part) noexcept;
  void finish() noexcept;

 private:
  enum class State { idle, offered, running, dismissed };

  bool claim() noexcept;

  std::atomic<State> state_{State::idle};
  std::atomic<const char*> context_{nullptr};  ///< Readable before the part is claimed.
  Part part_;
  alignas(64) std::atomic<bool> has_worker_{false};
};

}  // namespace tenon::cpu
