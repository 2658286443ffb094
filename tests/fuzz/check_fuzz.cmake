# Builds WORK/fuzzer with libFuzzer, ASan and UBSan, and makes a short, seeded run.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE ${WORK})
file(MAKE_DIRECTORY ${WORK}/corpus)
set(compile clang++ -std=c++20 -gline-tables-only -fsanitize=fuzzer,address,undefined
    -fno-sanitize=vptr -fno-sanitize-recover=all)

file(WRITE ${WORK}/probe.cpp "extern \"C\" int LLVMFuzzerTestOneInput() { return 0; }\n")
execute_process(COMMAND ${compile} ${WORK}/probe.cpp -o ${WORK}/fuzzer
  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
if(NOT status EQUAL 0)
  set(reason "clang++ with libFuzzer is not installed")
  if(DEFINED ENV{TENON_REQUIRE_FUZZER})
    message(FATAL_ERROR ${reason})
  endif()
  message(STATUS "Skipped: ${reason}")
  return()
endif()

# As one translation unit, which reads the standard library's headers once.
list(TRANSFORM SOURCES PREPEND --include=${IO}/)
list(REMOVE_ITEM INCLUDES /usr/include)
list(TRANSFORM INCLUDES PREPEND -I)
list(GET LIBRARIES 0 core)
cmake_path(GET core PARENT_PATH core_folder)
execute_process(
  COMMAND ${compile} ${INCLUDES} ${SOURCES} ${CMAKE_CURRENT_LIST_DIR}/parsers.cpp ${LIBRARIES}
          -Wl,-rpath,${core_folder} -o ${WORK}/fuzzer
  COMMAND_ERROR_IS_FATAL ANY)

execute_process(COMMAND ${SEEDS} WORKING_DIRECTORY ${WORK}/corpus COMMAND_ERROR_IS_FATAL ANY)
execute_process(
  COMMAND ${WORK}/fuzzer -seed=1 -runs=30000 -max_len=2048 -timeout=10 -malloc_limit_mb=64
          -verbosity=0 -print_funcs=0 -print_final_stats=1 corpus
  WORKING_DIRECTORY ${WORK} COMMAND_ERROR_IS_FATAL ANY)
