tenon_add_test(streams
  rig.cpp
  test_failures.cpp
  test_fallbacks.cpp
  test_lifetimes.cpp
  test_ops.cpp
  test_ordering.cpp
  test_programs.cpp
  test_routes.cpp)
target_link_libraries(test_streams PRIVATE simulator)
