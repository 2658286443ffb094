// The figures by which the cpu sizes its work. Times are in nanoseconds.
#pragma once

#include <chrono>
#include <cstdint>

namespace tenon::cpu {

struct Tuning {
  // From the machine. The caches' defaults are for one that does not report them.
  int threads = 1;
  bool has_slow_cores = false;  ///< Efficiency cores beside performance cores.
  std::int64_t l2_bytes = 1 << 20;
  std::int64_t l3_bytes = 8 << 20;

  /// What one core does with data in its own cache. Estimates err towards too few threads.
  static constexpr std::int64_t bytes_per_nanosecond = 128;
  static constexpr std::int64_t multiplications_per_nanosecond = 64;

  /// What one core reads from memory.
  static constexpr std::int64_t memory_bytes_per_nanosecond = 50;

  /// An offer to a spinning worker, and its answer: a few cache lines that cross between cores.
  static constexpr std::int64_t handoff = 500;

  /// n threads take `work / n + handoff * log2(n)`, which is least at this much work for each.
  static constexpr std::int64_t min_slice = 3 * handoff / 2;

  /// Another thread reads a copy's axes, or follows an op's pointers to its plan, in the caller's
  /// cache and one miss after another.
  static constexpr std::int64_t copy_setup = 250;
  static constexpr std::int64_t op_setup = 1'000;

  /// Work stealing costs a few cache misses, and moves data away from the core that has it cached.
  /// That pays for slices longer than this, and sooner if some cores are slow.
  static constexpr std::int64_t max_static_slice = 64'000;
  static constexpr std::int64_t max_static_slice_with_slow_cores = 16'000;

  /// Enough to hide a call of the job's body. With this many chunks in a slice, even one on a core
  /// that is four times slower takes only a sixteenth of the job's time.
  static constexpr std::int64_t min_chunk = 8'000;
  static constexpr std::int64_t max_chunks_per_slice = 64;

  /// A thief leaves this much of a slice to an owner as fast as itself, which has the data cached.
  static constexpr std::int64_t spared_work = 24'000;

  /// A sleeping thread takes about this long to start working.
  static constexpr std::int64_t wake = 50'000;

  /// How long a thread spins before it sleeps: longer than the gap between a program's ops.
  static constexpr std::chrono::microseconds spin_timeout{100};
};

constexpr std::int64_t nanoseconds_to_move(std::int64_t bytes) {
  return bytes / Tuning::bytes_per_nanosecond;
}

}  // namespace tenon::cpu
