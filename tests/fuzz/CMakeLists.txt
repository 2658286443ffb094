# The test builds the fuzzer itself, with clang, from the parsers' sources alone.

find_package(fmt REQUIRED)

add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE tenon_test_files)
target_compile_options(fuzz_seeds PRIVATE -O0)

# Never built here: it gives clang-tidy and editors the command for the file.
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL parsers.cpp)
target_include_directories(fuzz_sources PRIVATE ${PROJECT_SOURCE_DIR}/io)
target_link_libraries(fuzz_sources PRIVATE tenon::core tenon::platform)

# The core would bring a second sanitizer runtime.
if(NOT TENON_SANITIZE)
  add_test(NAME fuzz COMMAND ${CMAKE_COMMAND}
    -DIO=${PROJECT_SOURCE_DIR}/io
    -DWORK=${CMAKE_CURRENT_BINARY_DIR}/work
    "-DSOURCES=$<TARGET_PROPERTY:tenon_io,PARSER_SOURCES>"
    "-DINCLUDES=$<TARGET_PROPERTY:tenon_io,INCLUDE_DIRECTORIES>"
    "-DLIBRARIES=$<TARGET_FILE:tenon_core>;$<TARGET_FILE:tenon_platform>;${LIBZIP_LIBRARY};$<TARGET_FILE:fmt::fmt>"
    -DSEEDS=$<TARGET_FILE:fuzz_seeds>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_fuzz.cmake)
  set_tests_properties(fuzz PROPERTIES SKIP_REGULAR_EXPRESSION "^-- Skipped: ")
  tenon_slow_test(fuzz 17)
endif()
