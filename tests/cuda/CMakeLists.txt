# These need no GPU: all but cuda.nvrtc and cuda.no_driver run the plugin on double/.

add_subdirectory(double)

tenon_add_test(cuda test_interop.cpp)
target_link_libraries(test_cuda PRIVATE gpu_kernel_tests cuda_double)
tenon_add_test(cuda_libraries test_libraries.cpp)
target_link_libraries(test_cuda_libraries PRIVATE cuda_double tenon_platform)
# With no path to the double in them, they run on a real driver too.
set_target_properties(test_cuda test_cuda_libraries PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH OFF)
tenon_add_test(cuda_driver test_driver.cpp)
target_link_libraries(test_cuda_driver PRIVATE cuda_double stress_jobs)
foreach(case auto disable fault shutdown no_blas no_gpu no_nvrtc sweep volta)
  add_test(NAME cuda_driver.${case} COMMAND test_cuda_driver [${case}])
endforeach()
add_test(NAME long.cuda COMMAND test_cuda_driver [sweep] CONFIGURATIONS long)
add_dependencies(cuda_double nvrtc_double)
foreach(test test_cuda_driver test_cuda_libraries)
  add_dependencies(${test} cublasLt_double)
  target_compile_definitions(${test} PRIVATE HAS_CUDNN=$<TARGET_EXISTS:tenon_cudnn_headers>)
endforeach()

add_test(NAME conformance.cuda COMMAND tenon-conformance --device cuda:0 --peer cuda:1 --quick)
if(NOT TENON_SANITIZE)
  add_test(NAME conformance.cuda.full
           COMMAND tenon-conformance --device cuda:0 --peer cuda:1 ~[ops]~[.])
endif()
# This one lacks most conversion instructions.
add_test(NAME conformance.cuda.sm_75
         COMMAND tenon-conformance --device cuda:2 --peer cuda:0 --quick [conversion],[peer])

# Libraries that cannot be loaded, and that hide any real ones.
set(absent ${CMAKE_CURRENT_BINARY_DIR}/absent)
file(WRITE ${absent}/driver/libcuda.so.1 "")
file(WRITE ${absent}/old_blas/libcublasLt.so.12 "")
file(WRITE ${absent}/blas/libcudnn_graph.so.9 "")
foreach(major 12 ${CUDAToolkit_VERSION_MAJOR})
  file(WRITE ${absent}/nvrtc/libnvrtc.so.${major} "")
  file(WRITE ${absent}/blas/libcublasLt.so.${major} "")
endforeach()

set(driver $<TARGET_FILE_DIR:cuda_double>)
set(doubles ${driver}:$<TARGET_FILE_DIR:nvrtc_double>:$<TARGET_FILE_DIR:cublasLt_double>)
if(TARGET cudnn_graph_double)
  string(APPEND doubles :$<TARGET_FILE_DIR:cudnn_graph_double>)
endif()
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS cuda ENVIRONMENT
  "TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;LD_LIBRARY_PATH=${doubles}")
set_property(TEST cuda APPEND PROPERTY ENVIRONMENT TENON_SPECIALISE_AFTER=3000)
set_property(TEST cuda_driver.disable APPEND PROPERTY ENVIRONMENT "TENON_CUDA_DISABLE=cudnn,mixed_matmul,cublas")
set_property(TEST long.cuda APPEND PROPERTY ENVIRONMENT STRESS_JOBS=)
set_property(TEST cuda_driver.sweep long.cuda cuda_libraries APPEND PROPERTY ENVIRONMENT
  TENON_SPECIALISE_AFTER=1000000000000000)
set_property(TEST cuda_driver APPEND PROPERTY ENVIRONMENT
  NVTX_INJECTION64_PATH=$<TARGET_FILE:cuda_double>)
set_property(TEST cuda_driver.no_blas APPEND PROPERTY ENVIRONMENT
  LD_LIBRARY_PATH=${absent}/blas:${doubles})
set_property(TEST cuda_driver.volta APPEND PROPERTY ENVIRONMENT
  LD_LIBRARY_PATH=${doubles}:${absent}/old_blas)
set_property(TEST cuda_driver.no_nvrtc PROPERTY ENVIRONMENT
  LD_LIBRARY_PATH=${driver}:${absent}/nvrtc)

if(TARGET tenon_cli)
  add_test(NAME cuda.no_driver COMMAND tenon_cli devices)
  set_tests_properties(cuda.no_driver PROPERTIES LABELS cuda
    ENVIRONMENT LD_LIBRARY_PATH=${absent}/driver
    PASS_REGULAR_EXPRESSION "cpu:0.*no NVIDIA driver for CUDA 12 or later is installed: .*libcuda")
endif()

# Sanitizers would see nothing of NVRTC's work.
if(NOT TENON_SANITIZE)
  add_executable(compile_cuda_kernels compile_kernels.cpp op_programs.cpp)
  target_include_directories(compile_cuda_kernels PRIVATE ..)
  target_compile_definitions(compile_cuda_kernels PRIVATE
    KERNELS_FOLDER="${PROJECT_SOURCE_DIR}/backends/gpu/kernels")
  target_link_libraries(compile_cuda_kernels PRIVATE tenon_cuda_compiler ${CUDA_nvrtc_LIBRARY})
  add_test(NAME cuda.nvrtc COMMAND compile_cuda_kernels)
  # A test, so that Tenon still builds with a host compiler that nvcc refuses.
  add_test(NAME cuda.example COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -Werror all-warnings
    -I${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/examples/cuda/interop.cu
    -L$<TARGET_FILE_DIR:tenon_core> -ltenon -o ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cuda_interop)
  set_tests_properties(cuda.nvrtc cuda.example PROPERTIES LABELS cuda)
  tenon_slow_test(cuda.nvrtc 21)
  tenon_slow_test(conformance.cuda.full 11)
endif()
