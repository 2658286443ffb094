cmake_minimum_required(VERSION 3.25)
project(tenon VERSION 0.1.0 DESCRIPTION "A small tensor runtime with plugin backends" LANGUAGES CXX)

option(TENON_BUILD_TOOLS "Build the tenon command" ON)
option(TENON_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TENON_WERROR "Treat compiler warnings as errors" OFF)
set(TENON_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

include(cmake/build_settings.cmake)
include(cmake/tenon_add_backend.cmake)

add_library(tenon_plugin INTERFACE)
add_library(tenon::plugin ALIAS tenon_plugin)
set_target_properties(tenon_plugin PROPERTIES EXPORT_NAME plugin)
target_compile_features(tenon_plugin INTERFACE cxx_std_20)
target_include_directories(tenon_plugin INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_subdirectory(core)
add_subdirectory(backends/cpu)
add_subdirectory(io)
if(TENON_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(TENON_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
