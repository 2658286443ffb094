find_package(hwy 1.0.3 REQUIRED)
find_package(Threads REQUIRED)

tenon_add_backend(cpu
  compute/attention.cpp
  compute/attention_tile.cpp
  compute/channel_norm.cpp
  compute/context.cpp
  compute/convolution.cpp
  compute/copy.cpp
  compute/dequantize.cpp
  compute/epilogue.cpp
  compute/few_rows.cpp
  compute/generate.cpp
  compute/index.cpp
  compute/index_add.cpp
  compute/map.cpp
  compute/map_plan.cpp
  compute/matmul.cpp
  compute/nonzero.cpp
  compute/product_group.cpp
  compute/quant_matmul.cpp
  compute/quantize.cpp
  compute/reduce.cpp
  compute/resample.cpp
  compute/rope.cpp
  compute/rows.cpp
  compute/sort.cpp
  convert/converter.cpp
  convert/routes.cpp
  convolution/band.cpp
  convolution/blocks.cpp
  convolution/depthwise.cpp
  convolution/direct.cpp
  convolution/operands.cpp
  convolution/planes.cpp
  convolution/winograd.cpp
  host_memory.cpp
  layout/copy.cpp
  layout/plan.cpp
  layout/tile_copier.cpp
  local_buffer.cpp
  machine.cpp
  plugin.cpp
  recording/recording.cpp
  simd/attention_kernels.cpp
  simd/compute_kernels.cpp
  simd/convert_kernels.cpp
  simd/convolution_kernels.cpp
  simd/image_kernels.cpp
  simd/instruction_set.cpp
  simd/layout_kernels.cpp
  simd/product_kernels.cpp
  simd/quant_kernels.cpp
  simd/quantize_kernels.cpp
  threads/thread_pool.cpp)
target_include_directories(tenon-cpu PRIVATE .)
# Only a MulAdd is fused, so that other results are the same on every instruction set and device.
target_compile_options(tenon-cpu PRIVATE -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT TENON_SANITIZE)
  # A user's thread may have only 128 KiB of stack. Larger buffers are a LocalBuffer.
  target_compile_options(tenon-cpu PRIVATE $<$<CONFIG:Release>:-Wstack-usage=49152>)
endif()

# Highway includes each of these again for every instruction set.
set(kernels
  simd/convolution_kernels.cpp
  simd/compute_kernels.cpp simd/convert_kernels.cpp simd/layout_kernels.cpp simd/product_kernels.cpp
  simd/quant_kernels.cpp simd/quantize_kernels.cpp simd/attention_kernels.cpp simd/image_kernels.cpp)
set_property(SOURCE ${kernels} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
if(TENON_SANITIZE MATCHES address)
  # These checks keep every vector in memory, and take minutes to compile.
  set_property(SOURCE ${kernels} PROPERTY COMPILE_OPTIONS
    -fno-sanitize-address-use-after-scope -fno-sanitize=null,alignment,object-size,pointer-overflow)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC otherwise finishes one vector's long chain before it starts on the next.
  set_property(SOURCE simd/compute_kernels.cpp PROPERTY COMPILE_OPTIONS
    -fschedule-insns -fsched-pressure)
endif()
target_link_libraries(tenon-cpu PRIVATE tenon::platform hwy::hwy Threads::Threads)
