add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE tenon::io)

add_subdirectory(llama)
add_subdirectory(models)

if(TARGET tenon-opencl)
  add_executable(opencl_kernel opencl_kernel.cpp)
  target_link_libraries(opencl_kernel PRIVATE tenon::core OpenCL::OpenCL)
  target_compile_definitions(opencl_kernel PRIVATE CL_TARGET_OPENCL_VERSION=120)
endif()
