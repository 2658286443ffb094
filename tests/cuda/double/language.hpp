// As much of CUDA C++ as Tenon's kernels use, for the host compiler. Like NVRTC, it offers none of
// the standard library.
#pragma once

#include "kernel_abi.hpp"

#define __global__
#define __device__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __shared__ static  // One block runs at a time.

namespace cuda_double {

static Machine machine;

struct Index {
  unsigned x;
};

template <class Type>
constexpr bool is_pointer = false;
template <class Type>
constexpr bool is_pointer<Type*> = true;

template <auto kernel, class... Types>
static Entry entry_of(void (*)(Types...)) {
  struct Call {
    Call(const Types&... arguments) { kernel(arguments...); }
  };
  static const Parameter parameters[] = {{sizeof(Types), is_pointer<Types>}..., {}};
  // Braces evaluate from left to right.
  return {parameters, [](void** next) { Call{*static_cast<Types*>(*next++)...}; }, &machine};
}

/// What the double's NVRTC turns an `asm` statement into.
template <class Result, class Operand>
void ptx(const char* instruction, Result& result, Operand operand) {
  unsigned bits = 0;
  __builtin_memcpy(&bits, &operand, sizeof operand);
  bits = machine.convert(instruction, bits);
  __builtin_memcpy(&result, &bits, sizeof result);
}

}  // namespace cuda_double

#define threadIdx (cuda_double::Index{cuda_double::machine.thread})
#define blockIdx (cuda_double::Index{cuda_double::machine.block})
#define gridDim (cuda_double::Index{cuda_double::machine.blocks})

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

static inline void __syncthreads() { cuda_double::machine.wait_at_barrier(); }
static inline int __clzll(long long value) { return value != 0 ? __builtin_clzll(value) : 64; }
static inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
static inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
static inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

static inline unsigned atomicAdd(unsigned* counter, unsigned value) {
  return (*counter += value) - value;
}
static inline unsigned atomicCAS(unsigned* word, unsigned expected, unsigned value) {
  const unsigned old = *word;
  if (old == expected) *word = value;
  return old;
}
static inline void atomicMax(unsigned* word, unsigned value) {
  if (value > *word) *word = value;
}
static inline float __fmaf_rn(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
static inline double __fma_rn(double a, double b, double c) { return __builtin_fma(a, b, c); }

namespace cuda_double {

/// It takes the whole block. Each call has the other of two sets of places, so one barrier does.
template <unsigned warp_size, class Type>
static Type shuffle_xor(Type value, unsigned mask) {
  static Type places[2][1024];
  static bool turns[1024];
  const unsigned thread = threadIdx.x;
  Type* const now = places[turns[thread] ^= true];
  now[thread] = value;
  __syncthreads();
  return now[thread ^ (mask % warp_size)];
}

}  // namespace cuda_double

template <class Type>
static Type __shfl_xor_sync(unsigned /*members*/, Type value, unsigned mask) {
  return cuda_double::shuffle_xor<32>(value, mask);
}

#define UNARY(name)                                                    \
  static inline float name(float x) { return __builtin_##name##f(x); } \
  static inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                               \
  static inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  static inline double name(double x, double y) { return __builtin_##name(x, y); }
UNARY(fabs)
UNARY(round)
UNARY(sqrt)
UNARY(exp)
UNARY(log)
UNARY(sin)
UNARY(cos)
UNARY(tanh)
UNARY(erf)
UNARY(floor)
UNARY(ceil)
UNARY(rint)
UNARY(trunc)
UNARY(log1p)
UNARY(expm1)
UNARY(log2)
UNARY(exp2)
BINARY(atan2)
BINARY(fmod)
BINARY(fmax)
BINARY(pow)
BINARY(copysign)
#undef UNARY
#undef BINARY

template <class Real>
static Real sinpi(Real x) {
  return __builtin_sinl(x * __builtin_acosl(-1));
}
template <class Real>
static Real cospi(Real x) {
  return __builtin_cosl(x * __builtin_acosl(-1));
}
