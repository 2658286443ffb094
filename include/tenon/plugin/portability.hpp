// What the public headers do differently on Windows.
#pragma once

// TENON_SHARED_TYPE is for a class that is wholly inline, and is thrown from one library to
// another.
#ifdef _WIN32
#define TENON_EXPORT __declspec(dllexport)
#define TENON_IMPORT __declspec(dllimport)
#define TENON_SHARED_TYPE
// <windows.h> makes macros of these names of ops. libstdc++ removes them too.
#undef min
#undef max
#else
#define TENON_EXPORT __attribute__((visibility("default")))
#define TENON_IMPORT TENON_EXPORT
#define TENON_SHARED_TYPE TENON_EXPORT
#endif
