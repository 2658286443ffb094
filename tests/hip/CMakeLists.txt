# These need no GPU, and nothing of AMD's.

add_executable(compile_hip_kernels EXCLUDE_FROM_ALL compile_kernels.cpp ../cuda/op_programs.cpp)
target_include_directories(compile_hip_kernels PRIVATE ..)
target_link_libraries(compile_hip_kernels PRIVATE tenon_hip_api)

# The doubles are layers over CUDA's, which need the CUDA Toolkit's headers.
if(NOT TARGET cuda_double)
  return()
endif()

tenon_add_double(amdhip64 7 double/runtime.cpp)
target_include_directories(amdhip64_double PUBLIC ..)
target_link_libraries(amdhip64_double PUBLIC cuda_double)
tenon_add_double(hiprtc 7 double/hiprtc.cpp)
target_link_libraries(hiprtc_double PRIVATE nvrtc_double)
add_dependencies(amdhip64_double hiprtc_double)

tenon_add_test(hip test_hip.cpp)
target_link_libraries(test_hip PRIVATE amdhip64_double stress_jobs)
add_test(NAME long.hip COMMAND test_hip [sweep] CONFIGURATIONS long)
add_test(NAME conformance.hip COMMAND tenon-conformance --device hip:0 --peer hip:1 --quick)

set(doubles $<TARGET_FILE_DIR:amdhip64_double>:$<TARGET_FILE_DIR:hiprtc_double>)
set_tests_properties(hip conformance.hip long.hip PROPERTIES LABELS hip ENVIRONMENT
  "TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;LD_LIBRARY_PATH=${doubles}")
set_property(TEST long.hip APPEND PROPERTY ENVIRONMENT
  STRESS_JOBS= TENON_SPECIALISE_AFTER=1000000000000000)
set_tests_properties(conformance.hip PROPERTIES COST 23)
