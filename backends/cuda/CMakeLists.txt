# It needs the toolkit's headers alone: the driver, NVRTC and cuBLASLt are loaded at run time.

# Apart from the plugin, so that tests can compile kernels with no driver.
add_library(tenon_cuda_compiler STATIC compiler.cpp)
target_include_directories(tenon_cuda_compiler SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(tenon_cuda_compiler PUBLIC tenon_cuda_hip_compiler)

tenon_add_backend(cuda blas.cpp driver_api.cpp gemm.cpp plugin.cpp)
target_link_libraries(tenon-cuda PRIVATE tenon_cuda_hip tenon_cuda_compiler)
# The last place to look for NVIDIA's libraries, since not every installer tells the loader of it.
set_target_properties(tenon-cuda PROPERTIES
  BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR} INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
target_link_options(tenon-cuda PRIVATE LINKER:--enable-new-dtags)
