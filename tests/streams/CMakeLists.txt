add_library(simulated_rig STATIC rig.cpp)
target_link_libraries(simulated_rig PUBLIC simulator tenon_catch)
target_compile_options(simulated_rig PRIVATE -O0)

tenon_add_test(streams
  test_failures.cpp
  test_fallbacks.cpp
  test_lifetimes.cpp
  test_ops.cpp
  test_ordering.cpp
  test_profiler.cpp
  test_programs.cpp
  test_routes.cpp)
target_link_libraries(test_streams PRIVATE simulated_rig)
