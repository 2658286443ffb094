#include "platform/process.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "platform/posix/variant.hpp"

namespace tenon::platform {

std::optional<std::string> trusted_variable(const char* name) {
  const char* const value = variable_unless_privileged(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::filesystem::path file_of_code(const void* address) {
  Dl_info library{};
  return ::dladdr(address, &library) != 0 && library.dli_fname != nullptr ? library.dli_fname : "";
}

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
  return ::pthread_atfork(before, in_parent, in_child) == 0;
}

// The main thread's own objects are destroyed before any static one. An `atexit` handler would run
// after the destructors of those that are made later.
void before_exit(void (*finish)()) {
  struct Finisher {
    ~Finisher() {
      if (is_main_thread()) finish();
    }
    void (*finish)();
  };
  static thread_local const Finisher finisher{finish};
}

bool at_exit(void (*call)()) noexcept { return std::atexit(call) == 0; }

bool is_stderr_terminal() noexcept { return ::isatty(STDERR_FILENO) != 0; }

}  // namespace tenon::platform
