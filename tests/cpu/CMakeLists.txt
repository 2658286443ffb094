# With the cpu backend's own objects, it can be tried on other machines than this one.
find_package(hwy REQUIRED)
tenon_add_test(cpu
  test_copy_engine.cpp test_limits.cpp test_machine.cpp test_quant_matmul.cpp test_recording.cpp
  test_results.cpp test_schedule.cpp test_thread_pool.cpp $<TARGET_OBJECTS:tenon-cpu>)
target_include_directories(test_cpu PRIVATE ${PROJECT_SOURCE_DIR}/backends/cpu)
target_link_libraries(test_cpu PRIVATE tenon::platform hwy::hwy watched_heap)
add_dependencies(test_cpu tenon-cpu)

# Each of these needs a new process. Sanitizers need memory, threads and stack of their own.
if(NOT TENON_SANITIZE)
  set(limits memory threads)
  if(CMAKE_BUILD_TYPE STREQUAL Release)
    list(APPEND limits stack)
  endif()
  foreach(limit IN LISTS limits)
    add_test(NAME cpu.little_${limit} COMMAND test_cpu [little_${limit}])
    set_tests_properties(cpu.little_${limit} PROPERTIES ENVIRONMENT TENON_CPU_CORES=16 TIMEOUT 120)
  endforeach()
endif()
