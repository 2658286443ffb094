find_package(Catch2 REQUIRED)
find_package(Threads REQUIRED)

add_library(tenon_catch STATIC support/catch_runner.cpp)
target_include_directories(tenon_catch PUBLIC .)
target_compile_definitions(tenon_catch PUBLIC TENON_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
target_link_libraries(tenon_catch PUBLIC Catch2::Catch2 tenon::core Threads::Threads)

add_library(tenon_test_main STATIC support/main.cpp)
target_link_libraries(tenon_test_main PUBLIC tenon_catch)

# Builds the Catch2 program test_`name` from the remaining arguments, and has CTest run it.
function(tenon_add_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE tenon_test_main)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

add_subdirectory(conformance)
add_subdirectory(core)
add_subdirectory(plugins)
add_subdirectory(io)
add_subdirectory(tools)
add_subdirectory(package)
