// The dialect of gpu/driver.hpp, for NVRTC and hiprtc. It needs no header, and so no toolkit at run
// time.

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#define TENON_KERNEL extern "C" __global__ __launch_bounds__(TENON_GROUP_SIZE)
#define TENON_HEAVY_KERNEL extern "C" __global__ __launch_bounds__(TENON_GROUP_SIZE, 2)
#define TENON_FUNCTION static __device__ __forceinline__
#define TENON_RULE TENON_FUNCTION
#define TENON_OUTLINED static __device__ __noinline__
#define TENON_TABLE static __constant__ const
#define TENON_GLOBAL
#define TENON_SHARED __shared__
#define TENON_IN_SHARED
#define TENON_RESTRICT __restrict__
#define TENON_HAS_F64 1
#define TENON_CONVERTS_F64

// The arguments come by value, and act as a pointer.
template <class Arguments>
struct ByValue {
  __device__ __forceinline__ const Arguments* operator->() const { return &value; }
  __device__ __forceinline__ operator const Arguments*() const { return &value; }

  Arguments value;
};
#define TENON_IN_ARGUMENTS

// Or taking the arguments' address could give each thread a copy of them.
#if __CUDA_ARCH__ >= 700
#define TENON_ARGUMENTS(Name) const __grid_constant__ ByValue<Name>
#else
#define TENON_ARGUMENTS(Name) const ByValue<Name>
#endif

#define group_index() blockIdx.x
#define thread_index() threadIdx.x
#define wait_for_group() __syncthreads()
#define increment_shared(counter) atomicAdd(counter, 1U)
#define compare_exchange atomicCAS
#define store_max atomicMax
#define multiply_add_f32 __fmaf_rn
#define multiply_add_f64 __fma_rn

#ifdef __HIP__
// TENON_WARP_BITS comes as an option: a wavefront has 64 threads on some cards and 32 on others.
#define exchange_in_warp(value, mask) __shfl_xor(value, mask)
#else
#define TENON_WARP_BITS 5
#define exchange_in_warp(value, mask) __shfl_xor_sync(0xFFFFFFFFU, value, mask)
#endif

TENON_FUNCTION int32_t leading_zeros(uint64_t value) { return __clzll((int64_t)value); }
TENON_FUNCTION uint32_t bits_of_float(float value) { return __float_as_uint(value); }
TENON_FUNCTION float float_of_bits(uint32_t bits) { return __uint_as_float(bits); }
TENON_FUNCTION uint64_t bits_of_double(double value) { return __double_as_longlong(value); }
TENON_FUNCTION double double_of_bits(uint64_t bits) { return __longlong_as_double(bits); }

// PTX's `cvt.rn` rounds once, to nearest even, and keeps subnormals, NaN and the sign of zero. Too
// large a value becomes infinity or, with `satfinite`, the largest finite one. The forms for pairs
// are given one value twice.

#ifdef __CUDA_ARCH__
#define TENON_CONVERTS_F16
TENON_FUNCTION float widen_f16(uint32_t code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)code));
  return value;
}
TENON_FUNCTION uint32_t narrow_to_f16(float value) {
  uint16_t code;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
  return code;
}
#endif

#if __CUDA_ARCH__ >= 800
#define TENON_CONVERTS_BF16
TENON_FUNCTION uint32_t narrow_to_bf16(float value) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(value));
  return pair & 0xFFFF;
}
#endif

// sm_89 has these too, but NVRTC 12.0 does not know that.
#if __CUDA_ARCH__ >= 900 || \
    (__CUDA_ARCH__ >= 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201)
#define TENON_CONVERTS_F8
TENON_FUNCTION float widen_e4m3(uint32_t code) {
  uint32_t pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((uint16_t)code));
  return widen_f16(pair);
}
TENON_FUNCTION uint32_t saturate_to_e4m3(float value) {
  uint16_t pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  return pair & 0xFF;
}
TENON_FUNCTION uint32_t saturate_to_e5m2(float value) {
  uint16_t pair;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  return pair & 0xFF;
}
#endif
