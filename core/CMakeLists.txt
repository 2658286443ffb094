find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

add_library(tenon_core SHARED
  command/copy.cpp
  command/record.cpp
  command/recorder.cpp
  command/submit.cpp
  device/deferred.cpp
  device/device.cpp
  device/device_state.cpp
  device/profiling.cpp
  device/recording_scope.cpp
  device/stream.cpp
  device/timeline.cpp
  memory/adaptor.cpp
  memory/caching_resource.cpp
  memory/limit_resource.cpp
  memory/tracking_resource.cpp
  ops/attention.cpp
  ops/call.cpp
  ops/cat.cpp
  ops/channel_norm.cpp
  ops/convolution.cpp
  ops/elementwise.cpp
  ops/epilogue.cpp
  ops/formulas.cpp
  ops/fuse.cpp
  ops/generate.cpp
  ops/index.cpp
  ops/interpolate.cpp
  ops/lowering.cpp
  ops/matmul.cpp
  ops/nonzero.cpp
  ops/normalize.cpp
  ops/pad.cpp
  ops/pool.cpp
  ops/program_builder.cpp
  ops/promotion.cpp
  ops/random.cpp
  ops/reduce.cpp
  ops/resample.cpp
  ops/rope.cpp
  ops/sampling.cpp
  ops/scan.cpp
  ops/scatter.cpp
  ops/shape.cpp
  ops/statistics.cpp
  profile/call_log.cpp
  quantized/ops.cpp
  quantized/tensor.cpp
  registry/lookup.cpp
  registry/parallel.cpp
  storage/storage.cpp
  storage/usage.cpp
  support/dtype.cpp
  support/leaf_lock.cpp
  support/scalar.cpp
  support/shape.cpp
  tensor/buffer.cpp
  tensor/copy.cpp
  tensor/create.cpp
  tensor/host_access.cpp
  tensor/reshape.cpp
  tensor/tensor.cpp
  tensor/views.cpp
  tensor/wrap.cpp
  transfer/nibbles.cpp
  transfer/overlap.cpp
  transfer/router.cpp
  transfer/staging.cpp
  transfer/staging_ring.cpp
  transfer/steps.cpp)
tenon_public_library(tenon_core core)
set_target_properties(tenon_core PROPERTIES OUTPUT_NAME tenon)
target_include_directories(tenon_core PRIVATE .)
# The core's loops and structs are a few words long. GCC would vectorise them, so that a wide load
# waits for narrow stores, or use `rep movs` and `rep stos`, which take longer to start.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(tenon_core PRIVATE -fno-tree-vectorize -fno-tree-loop-distribute-patterns)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_compile_options(tenon_core PRIVATE -mstringop-strategy=libcall)
  endif()
endif()
target_compile_definitions(tenon_core PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(tenon_core
  PUBLIC tenon::plugin
  PRIVATE tenon::platform Boost::headers fmt::fmt spdlog::spdlog Threads::Threads)

# Start-up, text and decompositions are no part of the cost of a call, and are optimised for size.
add_library(tenon_core_cold OBJECT
  device/names.cpp
  ops/attention_parts.cpp
  ops/convolution_parts.cpp
  ops/rope_parts.cpp
  profile/environment.cpp
  profile/profiler.cpp
  quantized/decomposition.cpp
  registry/backend_entry.cpp
  registry/plugin_files.cpp
  registry/registry.cpp
  support/log.cpp
  support/text.cpp
  tensor/print.cpp)
foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES LINK_LIBRARIES)
  get_target_property(value tenon_core ${property})
  set_property(TARGET tenon_core_cold PROPERTY ${property} ${value})
endforeach()
target_compile_definitions(tenon_core_cold PRIVATE tenon_core_EXPORTS)
target_compile_options(tenon_core_cold PRIVATE $<$<CONFIG:Release>:-Os>)
# Linked last, so that an inline function that both parts use is the fast one.
target_link_libraries(tenon_core PRIVATE $<TARGET_OBJECTS:tenon_core_cold>)
add_dependencies(tenon_core tenon_core_cold)
