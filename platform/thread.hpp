// What the standard library lacks for threads.
#pragma once

#include <cstdint>
#include <functional>
#include <system_error>
#include <thread>

namespace tenon::platform {

void name_this_thread(const char* name) noexcept;

/// Gives a new thread the process's cores, since its creator may be pinned, and moves it off the
/// creator's core, where Linux often leaves it for 5 to 25 ms.
void place_new_thread(std::thread& thread) noexcept;

/// Each thread's own block from `allocate_aligned`, which is freed when the thread ends. Unlike a
/// `thread_local`, it outlives the destructors of globals, and does not abort the process when
/// memory is short. A process has few slots, and they are never given back, so make it static.
class ThreadSlot {
 public:
  ThreadSlot() noexcept;

  /// Null until it is set.
  void* get() const noexcept;
  /// False if the block could not be kept, and is still the caller's.
  [[nodiscard]] bool set(void* block) const noexcept;

 private:
  std::uintptr_t key_ = 0;
  bool has_key_ = false;
};

/// Runs `call` on a new thread with a main thread's stack and the default floating-point mode,
/// waits for it, and rethrows its exception. It then puts back the signal handlers that were
/// replaced by libraries loaded since its first use. Returns an error if there is no thread to be
/// had.
[[nodiscard]] std::error_code call_isolated(const std::function<void()>& call);

}  // namespace tenon::platform
