# Tests of the shared kernels, which each GPU backend's own test program links.
add_library(gpu_kernel_tests OBJECT test_failures.cpp test_kernels.cpp test_ops.cpp)
target_link_libraries(gpu_kernel_tests PUBLIC tenon_catch)
target_compile_options(gpu_kernel_tests PRIVATE -O0)

# These need no device.
tenon_add_test(gpu_planner test_iteration_space.cpp test_planner.cpp)
target_link_libraries(test_gpu_planner PRIVATE tenon_gpu)

# For scripts/kernel_report.py.
if(TARGET tenon_cuda_compiler)
  add_executable(write_kernels write_kernels.cpp)
  tenon_cold_target(write_kernels)
  target_include_directories(write_kernels PRIVATE ..)
  target_compile_definitions(write_kernels PRIVATE CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR})
  target_link_libraries(write_kernels PRIVATE tenon_cuda_compiler ${CUDA_nvrtc_LIBRARY})
endif()
