# How Tenon's own targets are built. Nothing here reaches a project that includes or links Tenon.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
# A parent project that names no build type still gets fast kernels.
add_compile_options($<$<CONFIG:>:-O3>)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries are installed")
endif()
include(GNUInstallDirs)

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# A target as one unit compiles several times as fast, and the core's calls inline across its files.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# The build tree has the installed layout, so the core finds its plugins in both the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Dependencies outside the system's folders are still found after installation.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# A switch that leaves out a value of its enum does not compile.
add_compile_options(-Werror=switch)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
if(TENON_WERROR)
  add_compile_options(-Werror)
endif()

if(WIN32)
  add_compile_definitions(_WIN32_WINNT=0x0A00 NOMINMAX)
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC keeps Windows' stack aligned to 16 bytes, yet spills AVX vectors there with aligned moves
  # (its bug 54412). Unaligned ones are as fast. A unit may also have more than 32,767 sections.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wa,-muse-unaligned-vector-move,-mbig-obj>")
endif()

if(TENON_SANITIZE)
  # The vptr check needs RTTI, which does not cross the plugin boundary.
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENON_SANITIZE})
endif()

# For a target with no hot loop. Under sanitizers, optimising it would double its compile time.
function(tenon_cold_target target)
  if(TENON_SANITIZE)
    target_compile_options(${target} PRIVATE -O0)
  endif()
endfunction()
