# Tests of the shared kernels, which each GPU backend's own test program links.
add_library(gpu_kernel_tests OBJECT test_kernels.cpp test_ops.cpp)
target_link_libraries(gpu_kernel_tests PUBLIC tenon_catch)
tenon_cold_target(gpu_kernel_tests)
