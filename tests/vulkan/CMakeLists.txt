add_executable(check_dialect check_dialect.cpp ../cuda/op_programs.cpp)
target_include_directories(check_dialect PRIVATE ..)
target_compile_definitions(check_dialect PRIVATE
  KERNELS_FOLDER="${PROJECT_SOURCE_DIR}/backends/gpu/kernels")
target_link_libraries(check_dialect PRIVATE tenon_vulkan_compiler)
add_test(NAME vulkan.dialect COMMAND check_dialect)
