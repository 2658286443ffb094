#include "gpu/process.hpp"

#include <link.h>
#include <pthread.h>

#include <array>
#include <cfenv>
#include <csignal>
#include <cstdint>
#include <exception>
#include <new>
#include <span>
#include <system_error>

#include "tenon/plugin/errors.hpp"

namespace tenon::gpu {
namespace {

/// What a main thread usually has, and so what compilers are tested with.
constexpr std::size_t large_stack_bytes = 8 << 20;

/// Written only in a new child, which has one thread.
bool was_forked = false;

/// Counts the libraries in the order of their loading, up to any that holds `code`.
std::size_t libraries_before(const void* code) {
  struct Search {
    std::uintptr_t address;
    std::size_t count;
  } search{reinterpret_cast<std::uintptr_t>(code), 0};
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* context) {
    auto& [address, count] = *static_cast<Search*>(context);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const std::uintptr_t start = library->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD && address >= start && address - start < segment.p_memsz)
        return 1;
    }
    ++count;
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.count;
}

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

struct Task {
  const std::function<void()>& call;
  std::exception_ptr error;
};

void* run_task(void* argument) {
  Task& task = *static_cast<Task*>(argument);
  std::fesetenv(FE_DFL_ENV);  // NOLINT(performance-no-int-to-ptr): the macro's.
  // LLVM installs a signal stack of its own, which a sanitizer would unmap when the thread ends.
  stack_t signal_stack{};
  sigaltstack(nullptr, &signal_stack);
  try {
    task.call();
  } catch (...) {
    task.error = std::current_exception();
  }
  sigaltstack(&signal_stack, nullptr);
  return nullptr;
}

}  // namespace

void call_driver(const std::function<void()>& call) {
  refuse_forked_child();
  static const std::size_t program_libraries = [] {
    if (pthread_atfork(nullptr, nullptr, [] { was_forked = true; }) != 0) throw std::bad_alloc();
    return libraries_before(nullptr);
  }();
  const SavedSignalHandlers handlers(program_libraries);
  Task task{call, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, large_stack_bytes);
  pthread_t thread{};
  const int code = pthread_create(&thread, &attributes, run_task, &task);
  pthread_attr_destroy(&attributes);
  if (code != 0) {
    // As a lack of memory, it is not remembered against the driver, and a later call tries again.
    throw OutOfMemory("no thread for the driver: " + std::generic_category().message(code));
  }
  pthread_join(thread, nullptr);
  if (task.error) std::rethrow_exception(task.error);
}

bool is_forked_child() noexcept { return was_forked; }

void refuse_forked_child() {
  if (!was_forked) return;
  throw DeviceLost(
      "its driver was started before this process was forked, and does not work in the child; fork "
      "before the first use of a device, or start a new process");
}

}  // namespace tenon::gpu
