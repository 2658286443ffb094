// The dialect of gpu/driver.hpp, in OpenCL C 1.2. It needs no extension.

#pragma OPENCL FP_CONTRACT OFF

// Macros, because some compilers already have types of these names.
#define int8_t char
#define uint8_t uchar
#define int16_t short
#define uint16_t ushort
#define int32_t int
#define uint32_t uint
#define int64_t long
#define uint64_t ulong

#define TENON_KERNEL __kernel __attribute__((reqd_work_group_size(TENON_GROUP_SIZE, 1, 1)))
#define TENON_HEAVY_KERNEL TENON_KERNEL
// AMD's and Intel's compilers copy a struct that comes by value to each thread's scratch memory.
#define TENON_ARGUMENTS(Name) __constant const struct Name* restrict
#define TENON_IN_ARGUMENTS __constant
#define TENON_FUNCTION static inline __attribute__((always_inline))
#define TENON_RULE TENON_FUNCTION
#define TENON_OUTLINED static __attribute__((noinline))
#define TENON_TABLE static __constant
#define TENON_GLOBAL __global
#define TENON_SHARED __local
#define TENON_IN_SHARED __local
#define TENON_RESTRICT restrict

#define group_index() ((uint)get_group_id(0))
#define thread_index() ((uint)get_local_id(0))
#define wait_for_group() barrier(CLK_LOCAL_MEM_FENCE)
#define increment_shared(counter) atomic_inc(counter)
#define compare_exchange atomic_cmpxchg
#define store_max atomic_max

TENON_FUNCTION int leading_zeros(ulong value) { return (int)clz(value); }
TENON_FUNCTION uint bits_of_float(float value) { return as_uint(value); }
TENON_FUNCTION float float_of_bits(uint bits) { return as_float(bits); }

// Not `fma`, which some devices emulate, nor `mad`, which may have any accuracy.
TENON_FUNCTION float multiply_add_f32(float a, float b, float c) {
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
}

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define TENON_HAS_F64 1
TENON_FUNCTION ulong bits_of_double(double value) { return as_ulong(value); }
TENON_FUNCTION double double_of_bits(ulong bits) { return as_double(bits); }
TENON_FUNCTION double multiply_add_f64(double a, double b, double c) { return fma(a, b, c); }
#endif
