find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

# Test cases run in the order of their files.
add_executable(tenon-conformance
  check.cpp
  direct.cpp
  image.cpp
  main.cpp
  op_check.cpp
  quant_reference.cpp
  reference.cpp
  report.cpp
  rule_check.cpp
  samples.cpp
  test_memory.cpp
  test_transfers.cpp
  test_ordering.cpp
  test_cases.cpp
  test_conversion.cpp
  test_layouts.cpp
  test_view_chains.cpp
  test_elementwise.cpp
  test_functions.cpp
  test_reductions.cpp
  test_vector_edges.cpp
  test_statistics.cpp
  test_generate.cpp
  test_sampling.cpp
  test_index.cpp
  test_scatter.cpp
  test_shape_ops.cpp
  test_matmul.cpp test_norms.cpp
  test_convolution.cpp
  test_attention.cpp
  test_channel_norms.cpp
  test_pad.cpp
  test_resample.cpp
  test_quantize.cpp
  test_quantized.cpp
  test_record.cpp
  test_huge.cpp)
target_link_libraries(tenon-conformance PRIVATE tenon_catch tenon::platform CLI11::CLI11 fmt::fmt)
target_compile_options(tenon-conformance PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_dependencies(tenon-conformance tenon-cpu)

if(NOT TENON_BUILD_TESTS)
  return()
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets avx3 avx2 sse4)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
endif()
foreach(isa IN LISTS instruction_sets ITEMS scalar)
  add_test(NAME conformance.cpu.${isa}
           COMMAND tenon-conformance --device cpu --instruction-set ${isa} ${extent})
  if(TENON_SANITIZE)
    set(extent --quick) # For all but the first.
  endif()
  set_tests_properties(conformance.cpu.${isa} PROPERTIES
    ENVIRONMENT TENON_CPU_ISA=${isa} SKIP_RETURN_CODE 77)
endforeach()

# As on machines with more cores than this one may have. The threads are real.
foreach(threads 1 5 64)
  set(cases [threads])
  if(threads EQUAL 64)
    string(APPEND cases ,[ops])
  endif()
  add_test(NAME conformance.cpu.threads_${threads}
           COMMAND tenon-conformance --device cpu ${cases})
  set_tests_properties(conformance.cpu.threads_${threads} PROPERTIES
    ENVIRONMENT TENON_CPU_CORES=${threads})
endforeach()

# The suite must fail when given the remaining arguments, and print what `expected` matches.
function(tenon_check_suite_fails name expected)
  set(command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:tenon-conformance> ${ARGN})
  add_test(NAME conformance.rejects.${name} COMMAND ${CMAKE_COMMAND}
    "-DCOMMAND=${command}" "-DEXPECTED=${expected}"
    -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_failure.cmake)
endfunction()

tenon_check_suite_fails(absent_device "no backend has that name" --device absent)
tenon_check_suite_fails(absent_plugin "could not load" --device cpu --plugin absent.so)
tenon_check_suite_fails(no_cases "[Nn]o tests? ran" --device cpu [absent])
tenon_check_suite_fails(only_skips "no --peer was given.*no test ran" --device cpu [peer])
