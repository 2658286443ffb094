# A project that knows nothing of Tenon's dependencies: one program, and one backend.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)
include(GNUInstallDirs)

find_package(tenon 0.1 REQUIRED)

add_executable(program program.cpp)
target_link_libraries(program PRIVATE tenon::core tenon::io)
set_target_properties(program PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}> # The same for every configuration.
  INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
install(TARGETS program)

tenon_add_backend(acme acme.cpp)
install(TARGETS tenon-acme DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon/backends)
