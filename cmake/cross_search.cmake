# For toolchain files: programs are the build machine's, and all else is the target's.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# Debian files Boost's package under the build machine's architecture, though it is only headers.
list(GET CMAKE_FIND_ROOT_PATH 0 prefix)
file(GLOB CMAKE_PREFIX_PATH ${prefix}/lib/*-linux-gnu/cmake)
