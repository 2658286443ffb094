# A project that knows nothing of Tenon's dependencies: one program, and one backend.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(TENON_URL)
  include(FetchContent)
  FetchContent_Declare(tenon GIT_REPOSITORY ${TENON_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tenon)
else()
  find_package(tenon 0.1 REQUIRED)
endif()

add_executable(program program.cpp)
target_link_libraries(program PRIVATE tenon::core tenon::io)
# The same for every configuration.
set_target_properties(program PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}>)

tenon_add_backend(acme acme.cpp)
tenon_install_application(program BACKENDS acme ${MORE_BACKENDS})

if(TENON_URL AND TARGET tenon::collectives)
  add_executable(ranks ../ranks/program.cpp)
  target_link_libraries(ranks PRIVATE tenon::collectives)
  tenon_install_application(ranks)
endif()
