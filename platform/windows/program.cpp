// Linked into each of Tenon's programs, and into no library: the console shows their text as UTF-8.
#include "platform/windows/win32.hpp"

namespace {

/// The code page is the console's, and would outlive the program.
const struct Utf8Console {
  Utf8Console() noexcept { SetConsoleOutputCP(CP_UTF8); }
  ~Utf8Console() { SetConsoleOutputCP(previous); }

  UINT previous = GetConsoleOutputCP();
} console;

}  // namespace
