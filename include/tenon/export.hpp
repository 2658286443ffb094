// Marks what each of Tenon's libraries exports; everything else in them is hidden.
#pragma once

#include "tenon/plugin/portability.hpp"

// CMake defines TARGET_EXPORTS while it compiles a library.
#ifdef tenon_core_EXPORTS
#define TENON_API TENON_EXPORT
#else
#define TENON_API TENON_IMPORT
#endif

#ifdef tenon_io_EXPORTS
#define TENON_IO_API TENON_EXPORT
#else
#define TENON_IO_API TENON_IMPORT
#endif
