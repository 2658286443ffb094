add_library(stress_jobs STATIC jobs.cpp slow_jobs.cpp sweep.cpp)
target_link_libraries(stress_jobs PUBLIC tenon_catch tenon_test_files tenon::io)
target_compile_options(stress_jobs PRIVATE -O0)

add_executable(test_stress
  test_busy.cpp test_faults.cpp test_growth.cpp test_huge.cpp test_load.cpp test_sharing.cpp test_start.cpp)
target_compile_options(test_stress PRIVATE -O0)
target_link_libraries(test_stress PRIVATE
  tenon_test_main simulated_rig stress_jobs watched_heap ${CMAKE_DL_LIBS})
target_compile_definitions(test_stress PRIVATE CPU_PLUGIN="$<TARGET_FILE:tenon-cpu>"
  ASYNC_PLUGIN="$<TARGET_FILE:tenon-async>" OPAQUE_FOLDER="$<TARGET_FILE_DIR:tenon-opaque>")
add_dependencies(test_stress tenon-async tenon-opaque)

foreach(tag busy far faults soak start threads)
  add_test(NAME stress.${tag} COMMAND test_stress [${tag}])
  # Listing the devices is to start no driver.
  set_tests_properties(stress.${tag} PROPERTIES TIMEOUT 600
    ENVIRONMENT "OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR};VK_ICD_FILENAMES=/none.json;CUDA_VISIBLE_DEVICES=-1;HIP_VISIBLE_DEVICES=-1")
endforeach()
tenon_slow_test(stress.faults 25)

# These run only with `ctest -C long`.
add_test(NAME long.faults COMMAND test_stress [faults] CONFIGURATIONS long)
add_test(NAME long.growth COMMAND test_stress [growth] CONFIGURATIONS long)
set_tests_properties(long.faults PROPERTIES ENVIRONMENT STRESS_JOBS=)
