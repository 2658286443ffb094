# A project that uses tenon::collectives. NEEDS is COMPONENTS or OPTIONAL_COMPONENTS.
cmake_minimum_required(VERSION 3.25)
project(ranks LANGUAGES CXX)

find_package(tenon 0.2 REQUIRED ${NEEDS} collectives)
if(NOT tenon_collectives_FOUND)
  message(STATUS "Going on without collectives")
  return()
endif()

add_executable(program program.cpp)
target_link_libraries(program PRIVATE tenon::collectives)
tenon_install_application(program)
