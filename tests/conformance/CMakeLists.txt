find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_executable(tenon-conformance
  check.cpp
  image.cpp
  main.cpp
  reference.cpp
  samples.cpp
  test_cases.cpp
  test_conversion.cpp
  test_layouts.cpp
  test_view_chains.cpp)
target_link_libraries(tenon-conformance PRIVATE tenon_catch CLI11::CLI11 fmt::fmt)
add_dependencies(tenon-conformance tenon-cpu)

tenon_add_backend(opaque ../support/opaque_backend.cpp)
set_target_properties(tenon-opaque PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets avx3 avx2 sse4)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
endif()
foreach(isa IN LISTS instruction_sets ITEMS scalar)
  add_test(NAME conformance.cpu.${isa}
           COMMAND tenon-conformance --device cpu --instruction-set ${isa})
  set_tests_properties(conformance.cpu.${isa} PROPERTIES
    ENVIRONMENT TENON_CPU_ISA=${isa} SKIP_RETURN_CODE 77)
endforeach()

foreach(threads 1 5)
  add_test(NAME conformance.cpu.threads_${threads} COMMAND tenon-conformance --device cpu [threads])
  set_tests_properties(conformance.cpu.threads_${threads} PROPERTIES
    ENVIRONMENT TENON_NUM_THREADS=${threads})
endforeach()

add_test(NAME conformance.opaque
         COMMAND tenon-conformance --device opaque --plugin $<TARGET_FILE:tenon-opaque>)

add_test(NAME conformance.fails_without_device COMMAND tenon-conformance --device absent)
add_test(NAME conformance.fails_without_tests COMMAND tenon-conformance --device cpu [absent])
set_tests_properties(conformance.fails_without_device conformance.fails_without_tests PROPERTIES
  WILL_FAIL ON)
