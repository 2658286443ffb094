# Cross-compiles with the Zig and the libraries that scripts/check-macos installs.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_SYSTEM_VERSION 22)

cmake_path(SET builds NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build)
set(CMAKE_C_COMPILER ${builds}/zig/bin/zig-cc)
set(CMAKE_CXX_COMPILER ${builds}/zig/bin/zig-c++)
set(CMAKE_AR ${builds}/zig/bin/zig-ar CACHE FILEPATH "")
set(CMAKE_RANLIB ${builds}/zig/bin/zig-ranlib CACHE FILEPATH "")
set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "") # Nothing is installed from this build.

set(CMAKE_FIND_ROOT_PATH ${builds}/macos-sysroot/usr)
include(${CMAKE_CURRENT_LIST_DIR}/cross_search.cmake)
set(ZLIB_USE_STATIC_LIBS ON)
set(CMAKE_MODULE_LINKER_FLAGS_INIT -shared) # Zig makes no bundles, and a dylib loads as well.
