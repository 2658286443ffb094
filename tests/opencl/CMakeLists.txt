# These run on opencl:0, and fail if there is none.

tenon_add_test(opencl ../gpu/test_guest.cpp ../plugins/sandbox.cpp test_interop.cpp test_process.cpp)
target_link_libraries(test_opencl PRIVATE gpu_kernel_tests tenon_gpu OpenCL::OpenCL)
target_compile_definitions(test_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120
  PROBE="$<TARGET_FILE:opencl_probe>" TOYS="" CPU_PLUGIN="$<TARGET_FILE:tenon-cpu>"
  KERNEL_SOURCES="${PROJECT_SOURCE_DIR}/backends/gpu/kernels")
add_dependencies(test_opencl opencl_probe)

# It exports its clGetDeviceInfo and clFinish, which the plugin then calls in place of the loader's.
add_executable(opencl_probe probe.cpp ../gpu/probe.cpp)
target_include_directories(opencl_probe PRIVATE ..)
target_link_libraries(opencl_probe PRIVATE tenon::core OpenCL::OpenCL Threads::Threads
                      ${CMAKE_DL_LIBS})
target_compile_definitions(opencl_probe PRIVATE CL_TARGET_OPENCL_VERSION=120)
set_target_properties(opencl_probe PROPERTIES ENABLE_EXPORTS ON)

add_test(NAME conformance.opencl COMMAND tenon-conformance --device opencl ~[ops]~[huge])
add_test(NAME conformance.opencl.ops COMMAND tenon-conformance --device opencl --quick [ops])
add_test(NAME conformance.opencl.peer
         COMMAND tenon-conformance --device opencl:0 --peer opencl:1 [peer])
add_test(NAME stress.opencl COMMAND test_stress [opencl])

set(caches ${CMAKE_CURRENT_BINARY_DIR}/caches)
# PoCL would otherwise compile each kernel twice: for its binary, and for the size of its groups.
set(environment TENON_CACHE_DIR=${caches}/tenon POCL_CACHE_DIR=${caches}/pocl
  POCL_WORK_GROUP_SPECIALIZATION=0
  LSAN_OPTIONS=print_suppressions=0:suppressions='${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp')
set_tests_properties(opencl conformance.opencl conformance.opencl.ops conformance.opencl.peer
  stress.opencl PROPERTIES LABELS opencl ENVIRONMENT "${environment}")
set_property(TEST opencl APPEND PROPERTY ENVIRONMENT TENON_SPECIALISE_AFTER=3000)
# The heap is not to fail inside the driver's compiler.
set_property(TEST stress.opencl APPEND PROPERTY ENVIRONMENT TENON_SPECIALISE_AFTER=1000000000000000)
set_property(TEST conformance.opencl.peer APPEND PROPERTY ENVIRONMENT
  OCL_ICD_VENDORS=pocl.icd "POCL_DEVICES=pthread pthread")
tenon_slow_test(opencl 95)
tenon_slow_test(stress.opencl 185)
set_tests_properties(conformance.opencl conformance.opencl.ops PROPERTIES COST 25)

if(TENON_BUILD_EXAMPLES)
  # Each of 20 bits is set in half of the numbers, and 0 to 7 have 12.
  add_test(NAME opencl.own_kernel COMMAND opencl_kernel)
  set_tests_properties(opencl.own_kernel PROPERTIES
    PASS_REGULAR_EXPRESSION "^the numbers from 8 to 1048575 have 10485748 bits set\n$")
  add_test(NAME models.opencl COMMAND test_models [opencl])
  set_tests_properties(opencl.own_kernel models.opencl PROPERTIES
    LABELS opencl ENVIRONMENT "${environment}")
endif()
if(TARGET test_llama)
  add_test(NAME llama.opencl COMMAND test_llama [opencl])
  set_tests_properties(llama.opencl PROPERTIES LABELS opencl ENVIRONMENT "${environment}")
endif()
