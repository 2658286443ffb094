add_library(tenon_test_files STATIC files.cpp)
target_include_directories(tenon_test_files PUBLIC ..)
target_compile_features(tenon_test_files PUBLIC cxx_std_20)

# AtomicFile is built in, to reach the route that it takes on file systems without O_TMPFILE.
find_package(fmt REQUIRED)
set(io_sources ${PROJECT_SOURCE_DIR}/io)
add_library(tenon_test_storage OBJECT
  ${io_sources}/storage/atomic_file.cpp ${io_sources}/storage/source.cpp)
set_target_properties(tenon_test_storage PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(tenon_test_storage PUBLIC ${io_sources})
target_link_libraries(tenon_test_storage PUBLIC tenon::core tenon::platform fmt::fmt)
tenon_cold_target(tenon_test_storage)

tenon_add_test(io
  fixtures.cpp
  test_bad_files.cpp
  test_checkpoint.cpp
  test_convert.cpp
  test_fp8.cpp
  test_gguf.cpp
  test_load.cpp
  test_numpy.cpp
  test_page_policy.cpp
  test_paths.cpp
  test_pytorch.cpp
  test_replace.cpp
  test_save.cpp
  test_shards.cpp)
if(LINUX)
  target_sources(test_io PRIVATE test_linux_files.cpp test_linux_steps.cpp test_process.cpp)
elseif(WIN32)
  target_sources(test_io PRIVATE windows/test_files.cpp)
  set_source_files_properties(windows/test_files.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
target_link_libraries(test_io PRIVATE tenon::io tenon_test_files tenon_test_storage simulator)
target_compile_definitions(test_io PRIVATE OPAQUE_PLUGIN="$<TARGET_FILE:tenon-opaque>")
add_dependencies(test_io tenon-cpu tenon-opaque)
