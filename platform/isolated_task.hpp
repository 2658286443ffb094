// What `call_isolated` gives its thread, on every system.
#pragma once

#include <cfenv>
#include <cstddef>
#include <exception>
#include <functional>

namespace tenon::platform {

struct IsolatedTask {
  /// What a main thread usually has, and so what compilers are tested with.
  static constexpr std::size_t stack_bytes = 8 << 20;

  void run() noexcept try {
    std::fesetenv(FE_DFL_ENV);  // NOLINT(performance-no-int-to-ptr): the macro's.
    call();
  } catch (...) {
    error = std::current_exception();
  }

  const std::function<void()>& call;
  std::exception_ptr error;
};

}  // namespace tenon::platform
