tenon_add_test(dlpack test_dlpack.cpp)
target_link_libraries(test_dlpack PRIVATE tenon_dlpack)
target_compile_options(test_dlpack PRIVATE -O0)
target_compile_definitions(test_dlpack PRIVATE TENON_OPAQUE_PLUGIN="$<TARGET_FILE:tenon-opaque>")
add_dependencies(test_dlpack tenon-opaque)

# These only copy plain bytes, so they compile no kernel.
if(TARGET tenon-cuda)
  target_sources(test_dlpack PRIVATE test_cuda.cpp)
  target_link_libraries(test_dlpack PRIVATE cuda_double)
  set_property(TEST dlpack APPEND PROPERTY ENVIRONMENT
    LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_double>)
endif()
if(TARGET tenon-opencl)
  target_sources(test_dlpack PRIVATE test_opencl.cpp)
  target_link_libraries(test_dlpack PRIVATE OpenCL::OpenCL)
  target_compile_definitions(test_dlpack PRIVATE CL_TARGET_OPENCL_VERSION=120)
  set_property(TEST dlpack APPEND PROPERTY ENVIRONMENT
    TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
    LSAN_OPTIONS=print_suppressions=0:suppressions='${PROJECT_SOURCE_DIR}/tests/opencl/leaks.supp')
endif()
