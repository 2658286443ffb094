// Which system this build is for.
#pragma once

namespace tenon::platform {

enum class System { gnu_linux, macos, windows };

#if defined(_WIN32)
inline constexpr System this_system = System::windows;
#elif defined(__APPLE__)
inline constexpr System this_system = System::macos;
#else
inline constexpr System this_system = System::gnu_linux;
#endif

}  // namespace tenon::platform
