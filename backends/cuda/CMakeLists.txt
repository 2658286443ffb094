# It needs the toolkit's headers alone: the driver, NVRTC and cuBLASLt are loaded at run time.

# Apart from the plugin, so that tests can compile kernels with no driver.
add_library(tenon_cuda_compiler STATIC compiler.cpp)
target_include_directories(tenon_cuda_compiler SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(tenon_cuda_compiler PUBLIC tenon_gpu ${CMAKE_DL_LIBS})
tenon_embed_files(tenon_cuda_compiler prelude prelude.cu)

tenon_add_backend(cuda api.cpp bad_index.cpp blas.cpp driver.cpp gemm.cpp graph_memory.cpp
                  hardware.cpp memory.cpp plugin.cpp recorder.cpp scopes.cpp stream.cpp transfer.cpp)
target_link_libraries(tenon-cuda PRIVATE tenon_cuda_compiler)
# The last place to look for NVIDIA's libraries, since not every installer tells the loader of it.
set_target_properties(tenon-cuda PROPERTIES
  BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR} INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
target_link_options(tenon-cuda PRIVATE LINKER:--enable-new-dtags)
