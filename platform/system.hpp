// Which system this build is for, and the facts about it that other code may branch on.
#pragma once

#include <string_view>

namespace tenon::platform {

enum class System { gnu_linux, macos, windows };

#if defined(_WIN32)
inline constexpr System this_system = System::windows;
#elif defined(__APPLE__)
inline constexpr System this_system = System::macos;
#else
inline constexpr System this_system = System::gnu_linux;
#endif

/// MinGW's GCC emulates `thread_local`: each use is a call, and a thread's variables are freed
/// before their destructors run. So there, a destructor must not touch one. `ThreadSlot` is safe.
#if defined(__MINGW32__) && !defined(__clang__)
inline constexpr bool has_native_thread_local = false;
#else
inline constexpr bool has_native_thread_local = true;
#endif

/// As CMake names a module.
inline constexpr std::string_view plugin_suffix = this_system == System::windows ? ".dll" : ".so";

/// Between the folders of a list such as PATH.
inline constexpr char list_separator = this_system == System::windows ? ';' : ':';

}  // namespace tenon::platform
