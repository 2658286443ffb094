// What a driver implements. tenon_bench/drivers.py mirrors the structs.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <latch>
#include <optional>
#include <string_view>
#include <vector>

namespace bench {

inline constexpr int max_rank = 8;
inline constexpr std::int64_t page_bytes = 4096;

/// A view of a host buffer. The offset and the strides count elements.
struct View {
  void* buffer;
  std::int64_t buffer_elements;
  std::int64_t touched_bytes;
  const char* dtype;  ///< Tenon's name for it.
  std::int64_t offset;
  std::int64_t rank;
  std::int64_t extents[max_rank];
  std::int64_t steps[max_rank];

  std::vector<std::int64_t> shape() const { return {extents, extents + rank}; }
  std::vector<std::int64_t> strides() const { return {steps, steps + rank}; }
};

struct Job {
  const char* operation;
  const char* device;
  const char* path;  ///< Of a checkpoint.
  View source;
  View destination;
  std::int64_t axis;  ///< cat: the pieces are the source's slices along it, joined along it.
  std::int64_t threads;
  std::int64_t variant;  ///< Which of the driver's ways to do the job.
  double value;          ///< Of a fill.
  bool fresh;            ///< Each call allocates its result, and frees it.
  View inputs[3];        ///< Of an operation named "op/...". Those that it lacks have no buffer.
};

/// A copy between two of "pageable", "pinned" and "device", whose operation is "FROM>TO". A pinned
/// side is dense, and on the cpu all three are ordinary memory.
struct Route {
  static std::optional<Route> of(std::string_view operation) {
    const std::size_t arrow = operation.find('>');
    if (arrow == std::string_view::npos) return std::nullopt;
    return Route{operation.substr(0, arrow), operation.substr(arrow + 1)};
  }

  std::string_view from;
  std::string_view to;
};

/// Both functions return the seconds that the calls took.
struct Task {
  /// Calls the operation so many times, back to back.
  std::function<double(std::int64_t)> time;
  /// Calls it once, and leaves the result in the destination's buffer. Empty if `time(1)` does.
  std::function<double()> deliver{};
};

/// Does all that need not be repeated for each call. Throws if the library cannot do the job.
/// `job` outlives the task.
Task prepare(const Job& job);

template <class Call>
double seconds_for(std::int64_t calls, const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < calls; ++i) call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Call>
Task repeating(const Call& call) {
  return {[call](std::int64_t calls) { return seconds_for(calls, call); }};
}

/// Runs `task` on two threads at once. The time is their mean.
inline Task on_two_threads(const Task& task) {
  return {[task](std::int64_t calls) {
    std::latch start(2);
    const auto run = [&] {
      start.arrive_and_wait();
      return task.time(calls);
    };
    std::future<double> other = std::async(std::launch::async, run);
    const double own = run();
    return (own + other.get()) / 2;
  }};
}

/// Makes the system back every page.
inline void touch_pages(void* memory, std::int64_t bytes) {
  auto* const first = static_cast<volatile char*>(memory);
  for (std::int64_t at = 0; at < bytes; at += page_bytes) first[at] = 1;
}

}  // namespace bench
