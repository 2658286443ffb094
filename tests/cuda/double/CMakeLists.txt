# Doubles of CUDA's driver, cuBLASLt, cuDNN and NVRTC, under the real libraries' names. Never installed.

# Builds lib`name`.so.`version` in a folder of its own.
function(tenon_add_double name version)
  add_library(${name}_double SHARED ${ARGN})
  target_include_directories(${name}_double SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_features(${name}_double PRIVATE cxx_std_20)
  set_target_properties(${name}_double PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
    CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  target_compile_options(${name}_double PRIVATE -O1)
endfunction()

tenon_add_double(cuda 1 devices.cpp kernels.cpp profiler.cpp streams.cpp)
target_link_libraries(cuda_double PRIVATE ${CMAKE_DL_LIBS})

tenon_add_double(cublasLt ${CUDAToolkit_VERSION_MAJOR} blas.cpp)
target_link_libraries(cublasLt_double PRIVATE cuda_double)

if(TARGET tenon_cudnn_headers)
  tenon_add_double(cudnn_graph 9 dnn.cpp dnn_graph.cpp)
  target_link_libraries(cudnn_graph_double PRIVATE cuda_double tenon_cudnn_headers)
  add_dependencies(cublasLt_double cudnn_graph_double)
endif()

# A misaligned access faults on a GPU, and so it does here.
set(checks "-fsanitize=alignment -fsanitize-undefined-trap-on-error")
if(TENON_SANITIZE MATCHES address)
  string(APPEND checks " -fsanitize=address")
endif()
tenon_add_double(nvrtc ${CUDAToolkit_VERSION_MAJOR} nvrtc.cpp)
target_compile_definitions(nvrtc_double PRIVATE
  COMPILER="'${CMAKE_CXX_COMPILER}' -std=c++17 -O1 -w -shared -fPIC -fno-strict-aliasing -ffp-contract=off ${checks}"
  SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}" KERNELS_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/kernels")
