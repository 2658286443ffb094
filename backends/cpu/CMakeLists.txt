find_package(hwy 1.0.3 REQUIRED)
find_package(TBB REQUIRED)

tenon_add_backend(cpu
  convert/converter.cpp
  convert/routes.cpp
  host_memory.cpp
  layout/copy.cpp
  layout/plan.cpp
  layout/tile_copier.cpp
  machine.cpp
  plugin.cpp
  simd/convert_kernels.cpp
  simd/instruction_set.cpp
  simd/layout_kernels.cpp
  standby.cpp
  thread_pool.cpp)
target_include_directories(tenon-cpu PRIVATE .)
target_link_libraries(tenon-cpu PRIVATE hwy::hwy TBB::tbb)
