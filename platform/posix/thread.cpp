#include "platform/thread.hpp"

#include <pthread.h>

#include <array>
#include <csignal>

#include "platform/isolated_task.hpp"
#include "platform/memory.hpp"
#include "platform/posix/variant.hpp"

namespace tenon::platform {
namespace {

/// Puts back, when it ends, the handlers that a driver replaced while it lived. Another thread of
/// the program may set one meanwhile, so only those in libraries that came later count.
class SavedSignalHandlers {
 public:
  explicit SavedSignalHandlers(std::size_t program_libraries)
      : program_libraries_(program_libraries) {
    for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &saved_[signal]);
  }
  SavedSignalHandlers(const SavedSignalHandlers&) = delete;
  SavedSignalHandlers& operator=(const SavedSignalHandlers&) = delete;
  ~SavedSignalHandlers() {
    for (int signal = 1; signal < NSIG; ++signal) {
      const struct sigaction& before = saved_[signal];
      struct sigaction now {};
      if (sigaction(signal, nullptr, &now) != 0 || now.sa_handler == before.sa_handler) continue;
      const bool is_code = now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN;
      if (!is_code ||
          libraries_before(reinterpret_cast<void*>(now.sa_handler)) < program_libraries_) {
        continue;
      }
      // Drivers trap these for kernels that divide by zero, and to migrate shared pages.
      const bool serves_driver = signal == SIGFPE || signal == SIGSEGV;
      if (!serves_driver || before.sa_handler != SIG_DFL) sigaction(signal, &before, nullptr);
    }
  }

 private:
  std::size_t program_libraries_;
  std::array<struct sigaction, NSIG> saved_{};
};

void* run_task(void* task) {
  // LLVM installs a signal stack of its own, which a sanitizer would unmap when the thread ends.
  stack_t signal_stack{};
  sigaltstack(nullptr, &signal_stack);
  static_cast<IsolatedTask*>(task)->run();
  sigaltstack(&signal_stack, nullptr);
  return nullptr;
}

}  // namespace

ThreadSlot::ThreadSlot() noexcept {
  pthread_key_t key{};
  has_key_ = pthread_key_create(&key, free_aligned) == 0;
  key_ = key;
}

void* ThreadSlot::get() const noexcept {
  return has_key_ ? pthread_getspecific(static_cast<pthread_key_t>(key_)) : nullptr;
}

bool ThreadSlot::set(void* block) const noexcept {
  return has_key_ && pthread_setspecific(static_cast<pthread_key_t>(key_), block) == 0;
}

std::error_code call_isolated(const std::function<void()>& call) {
  static const std::size_t program_libraries = libraries_before(nullptr);
  const SavedSignalHandlers handlers(program_libraries);
  IsolatedTask task{call, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, IsolatedTask::stack_bytes);
  pthread_t thread{};
  const int code = pthread_create(&thread, &attributes, run_task, &task);
  pthread_attr_destroy(&attributes);
  if (code != 0) return {code, std::generic_category()};
  pthread_join(thread, nullptr);
  if (task.error) std::rethrow_exception(task.error);
  return {};
}

}  // namespace tenon::platform
