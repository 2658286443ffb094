#include "platform/process.hpp"

#include <corecrt_startup.h>

#include <boost/nowide/convert.hpp>

#include "platform/windows/win32.hpp"

namespace tenon::platform {

std::optional<std::string> trusted_variable(const char* name) {
  const std::wstring wide_name = boost::nowide::widen(name);
  if (GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0) == 0) return std::nullopt;
  return boost::nowide::narrow(text_from([&](wchar_t* buffer, DWORD size) {
    return GetEnvironmentVariableW(wide_name.c_str(), buffer, size);
  }));
}

std::filesystem::path file_of_code(const void* address) {
  constexpr DWORD flags =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE module = nullptr;
  if (!GetModuleHandleExW(flags, static_cast<const wchar_t*>(address), &module)) return {};
  return text_from(
      [&](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(module, buffer, size); });
}

bool on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) noexcept {
  return true;
}

void before_exit(void (* /*finish*/)()) {}

// A DLL's own `atexit` waits until it is unloaded. The C library keeps the program's list.
bool at_exit(void (*call)()) noexcept {
#ifdef _UCRT
  return _crt_atexit(call) == 0;
#else
  const auto add =
      reinterpret_cast<void (*)()>(GetProcAddress(GetModuleHandleW(L"msvcrt.dll"), "atexit"));
  return add != nullptr && reinterpret_cast<int (*)(void (*)())>(add)(call) == 0;
#endif
}

bool is_stderr_terminal() noexcept {
  const HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

}  // namespace tenon::platform
