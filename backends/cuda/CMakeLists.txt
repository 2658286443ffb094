# It needs the toolkit's headers alone: the driver and the libraries are loaded at run time.

# Apart from the plugin, so that tests can compile kernels with no driver.
add_library(tenon_cuda_compiler STATIC compiler.cpp)
target_include_directories(tenon_cuda_compiler SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(tenon_cuda_compiler PUBLIC tenon_cuda_hip_compiler)

tenon_add_backend(cuda attention.cpp blas.cpp compute.cpp driver_api.cpp gemm.cpp plugin.cpp
                  routes.cpp split_product.cpp steps.cpp)
target_link_libraries(tenon-cuda PRIVATE tenon_cuda_hip tenon_cuda_compiler)

find_path(TENON_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(EXISTS "${TENON_CUDA_HEADERS}/cudnn_graph.h") # A cross build searches only its sysroot.
  set(TENON_CUDNN_INCLUDE_DIR ${TENON_CUDA_HEADERS})
endif()
if(TENON_CUDNN_INCLUDE_DIR)
  file(STRINGS ${TENON_CUDNN_INCLUDE_DIR}/cudnn_graph.h has_cudnn REGEX KERNEL_CACHE_OPERATION_GRAPH)
endif()
if(has_cudnn)
  add_library(tenon_cudnn_headers INTERFACE)
  target_include_directories(tenon_cudnn_headers SYSTEM INTERFACE ${TENON_CUDNN_INCLUDE_DIR})
  target_link_libraries(tenon-cuda PRIVATE tenon_cudnn_headers)
  target_sources(tenon-cuda PRIVATE dnn.cpp dnn_attention.cpp dnn_convolution.cpp dnn_graph.cpp)
  # Never built here: it gives clang-tidy and editors the command for the other branch's file.
  add_library(no_dnn_sources OBJECT EXCLUDE_FROM_ALL no_dnn.cpp)
  target_link_libraries(no_dnn_sources PRIVATE tenon_cuda_hip tenon_cuda_compiler)
else()
  message(STATUS "No headers of cuDNN 9.10 or later were found, so the cuda backend works without it")
  target_sources(tenon-cuda PRIVATE no_dnn.cpp)
endif()

if(LINUX AND CUDAToolkit_FOUND)
  # The last place to look for NVIDIA's libraries, since not every installer tells the loader of it.
  set_target_properties(tenon-cuda PROPERTIES
    BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR} INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
  target_link_options(tenon-cuda PRIVATE LINKER:--enable-new-dtags)
endif()
