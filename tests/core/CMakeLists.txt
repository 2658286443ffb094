tenon_add_test(core
  helpers.cpp
  test_array_ops.cpp
  test_attention.cpp
  test_buffer.cpp
  test_convolution.cpp
  test_copy.cpp
  test_dtype.cpp
  test_host_access.cpp
  test_log.cpp
  test_numbers.cpp
  test_ops.cpp
  test_parallel.cpp
  test_print.cpp
  test_quantized.cpp
  test_record.cpp
  test_resources.cpp
  test_sdk.cpp
  test_shape.cpp
  test_tensor.cpp
  test_views.cpp
  test_wrap.cpp)
target_compile_definitions(test_core PRIVATE
  TENON_BASIC_OPS_PLUGIN="$<TARGET_FILE:tenon-basic_ops>"
  TENON_OPAQUE_PLUGIN="$<TARGET_FILE:tenon-opaque>")
add_dependencies(test_core tenon-basic_ops tenon-cpu tenon-opaque)

if(NOT LINUX)
  return()
endif()
target_sources(test_core PRIVATE test_cache.cpp test_process.cpp)

add_test(NAME core.log_level_from_environment COMMAND test_core [log_environment])
set_tests_properties(core.log_level_from_environment PROPERTIES ENVIRONMENT TENON_LOG=Debug)

# A program of its own, because it replaces operator new.
tenon_add_test(steady_state test_steady_state.cpp)
target_link_libraries(test_steady_state PRIVATE watched_heap)
add_dependencies(test_steady_state tenon-cpu)

if(NOT TENON_SANITIZE)
  add_test(NAME core.mistakes COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DINCLUDE=${PROJECT_SOURCE_DIR}/include -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/mistakes.txt
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_mistakes.cmake)
  add_test(NAME core.layers COMMAND ${CMAKE_COMMAND} -DCORE=${PROJECT_SOURCE_DIR}/core
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake)
endif()
