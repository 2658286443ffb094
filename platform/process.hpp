// The process: its environment, forks and end.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tenon::platform {

/// A variable that names code to load or a file to write. Nothing if it is not set, or if the
/// process has more rights than the user who started it.
std::optional<std::string> trusted_variable(const char* name);

/// The entries of such a variable that lists folders, as PATH does. Empty ones are left out.
std::vector<std::filesystem::path> trusted_folders(const char* name);

/// Where the user's programs keep their caches. Empty if that is not known.
std::filesystem::path user_cache_folder();

/// The library or program that holds `address`, as the loader names it. Empty if that is not known.
std::filesystem::path file_of_code(const void* address);

/// As `pthread_atfork`; any may be null. False if memory is short. Windows has no forks.
[[nodiscard]] bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept;

/// If this is the main thread, has `exit` call `finish` before it destroys any static object. A
/// library can register one function. Windows needs no call: it ends the other threads first.
void before_exit(void (*finish)());

/// As `std::atexit`, but from a DLL too the call comes while the other threads still run.
[[nodiscard]] bool at_exit(void (*call)()) noexcept;

/// Whether standard error is a terminal that understands escape sequences.
bool is_stderr_terminal() noexcept;

}  // namespace tenon::platform
