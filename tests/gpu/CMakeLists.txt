# Tests of the shared kernels, which each GPU backend's own test program links.
add_library(gpu_kernel_tests OBJECT test_kernels.cpp test_ops.cpp)
target_link_libraries(gpu_kernel_tests PUBLIC tenon_catch)
target_compile_options(gpu_kernel_tests PRIVATE -O0)

# These need no device.
tenon_add_test(gpu_planner test_iteration_space.cpp test_planner.cpp)
target_link_libraries(test_gpu_planner PRIVATE tenon_gpu)
