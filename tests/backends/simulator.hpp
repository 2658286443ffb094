// A backend for tests, as unforgiving as the ABI allows: its handles are not addresses, its work
// runs late, and it notices misuse. It has two devices.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "backends/heap.hpp"
#include "backends/scheduler.hpp"
#include "tenon/plugin/backend.hpp"

namespace tenon::test {

/// A mistake that the conformance suite must find.
enum class Flaw {
  none,
  bad_rounding,    ///< f32 to bf16 truncates.
  write_past_end,  ///< A fill of one run writes an element too many.
  ignored_offset,  ///< An upload goes to the start of its block.
  early_event,     ///< An event does not wait for the last work before it.
  ignored_wait,    ///< A stream does not wait for an event.
  boasted_dtypes,  ///< It claims dtypes that it declines.
  boasted_zeros,   ///< It says that fresh memory is zeroed.
  contracted,      ///< A program's multiplication and addition are rounded as one.
};

struct Features {
  bool streams = true;
  bool kernels = true;  ///< Copy and fill of all dtypes but f64 and c128, and `Polynomial`.
  bool pinned = true;   ///< Memory across a bus.
  bool peers = true;    ///< Copies, and waits for events, between the two devices.
  int workers = 0;      ///< Threads that run work. With none, it runs as late as ordering allows.
  Flaw flaw = Flaw::none;
};

/// The least that a backend can be.
inline constexpr Features bytes_only{false, false, false, false};

enum class Call { allocate, upload, download, copy, fill, peer, open_stream, record, wait };

struct Injection {
  std::optional<Call> call{};      ///< If absent, any.
  Status status = Status::failed;  ///< `declined` only for a call that may decline.
  bool in_queue = false;           ///< The call succeeds, and its work fails when its turn comes.
  int after = 0;                   ///< Such calls that succeed first.
  int times = 1;
};

struct Counts {
  std::atomic<std::int64_t>& of(Call call) { return calls.at(static_cast<std::size_t>(call)); }

  std::array<std::atomic<std::int64_t>, static_cast<std::size_t>(Call::wait) + 1> calls{};
  std::atomic<std::int64_t> bus_bytes{0};  ///< Uploaded and downloaded.
  std::atomic<std::int64_t> pageable_transfers{0};
  std::atomic<std::int64_t> idle_starts{0};  ///< Work that was queued on an empty stream.
  std::atomic<std::int64_t> host_waits{0};
  std::atomic<std::int64_t> live_events{0};
  std::atomic<std::int64_t> live_streams{0};
};

/// What a stream's native handle points to.
struct NativeStream {
  int device = 0;
  QueuePtr queue = Scheduler::make_queue();
  std::atomic<bool> is_destroyed{false};  ///< Set by its owner. Any later use is a misuse.
};

/// What the backend's devices share, and a test's controls. Thread-safe, and never destroyed.
class Simulator {
 public:
  static constexpr int device_count = 2;

  Simulator(std::string backend_name, const Features& offered);

  Status attach(IHost* host, Message* message) noexcept;

  /// Replaces any earlier one. A lost device fails every later call.
  void inject(const Injection& injection);

  /// Returns whether it had yet to strike.
  bool withdraw_injection();

  /// Uses of freed memory or a destroyed stream, and bad releases.
  std::vector<std::string> misuses();

  // For the backend's own parts.

  /// Counts a call and applies the injection. Nothing if the call declines, and else how its queued
  /// work is to end.
  std::optional<Status> admit(Call call, int device);

  /// Queues `work`, which uses `blocks`. False if the call declines.
  bool queue(Call call, NativeStream& stream, std::function<void()> work,
             std::array<BlockPtr, 2> blocks = {});

  void wait(int device, const Point& point);
  const QueuePtr& queue_of(const NativeStream& stream);
  void note_misuse(const std::string& what);

  const std::string name;
  const Features features;
  Heap heap;
  Scheduler scheduler;
  Counts counts;

 private:
  void end_as(Status status, int device);

  std::mutex mutex_;
  std::optional<Injection> injection_;
  std::vector<std::string> misuses_;
  std::array<std::atomic<bool>, device_count> is_lost_{};
};

}  // namespace tenon::test
