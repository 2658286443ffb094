// What translated kernels call. The host defines the device's TENON_ features before it.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_shuffle : require

layout(local_size_x = TENON_GROUP_SIZE) in;

// The uniform block, by offsets in bytes.

layout(std430, binding = 0) uniform Block { uint words[TENON_UNIFORM_BYTES / 4]; };
#define uniform_32(at) words[(at) >> 2]
uint uniform_8(uint at) { return bitfieldExtract(uniform_32(at), int(at & 3) * 8, 8); }
uint uniform_16(uint at) { return bitfieldExtract(uniform_32(at), int(at & 2) * 8, 16); }
uint64_t uniform_64(uint at) { return packUint2x32(uvec2(uniform_32(at), uniform_32(at + 4))); }

// Buffers, by device addresses.

#define DEFINE_ACCESS(Pointer, load, store, bytes, Stored, Held)                             \
  layout(buffer_reference, buffer_reference_align = bytes) buffer Pointer { Stored value; }; \
  Held load(uint64_t at) { return Held(Pointer(at).value); }                                 \
  void store(uint64_t at, Held value) { Pointer(at).value = Stored(value); }
DEFINE_ACCESS(Pointer32, load_32, store_32, 4, uint, uint)
DEFINE_ACCESS(Pointer64, load_64, store_64, 8, uint64_t, uint64_t)
DEFINE_ACCESS(Pointer128, load_128, store_128, 16, uvec4, uvec4)

#ifdef TENON_HAS_NARROW_ACCESS
DEFINE_ACCESS(Pointer8, load_8, store_8, 1, uint8_t, uint)
DEFINE_ACCESS(Pointer16, load_16, store_16, 2, uint16_t, uint)
#else
// Allocations are whole words. Other threads may be writing the rest of one.
uint load_part(uint64_t at, int bits) {
  return bitfieldExtract(load_32(at & ~3ul), int(at & 3ul) * 8, bits);
}
void store_part(uint64_t at, uint value, int bits) {
  const int shift = int(at & 3ul) * 8;
  atomicAnd(Pointer32(at & ~3ul).value, bitfieldInsert(~0u, 0u, shift, bits));
  atomicOr(Pointer32(at & ~3ul).value, value << shift);
}
#define load_8(at) load_part(at, 8)
#define load_16(at) load_part(at, 16)
#define store_8(at, value) store_part(at, value, 8)
#define store_16(at, value) store_part(at, value, 16)
#endif

#define compare_exchange(word, expected, given) atomicCompSwap(Pointer32(word).value, expected, given)
#define store_max(word, given) atomicMax(Pointer32(word).value, given)
#define increment_shared(counter) atomicAdd(counter, 1u)

// Threads.

#define group_index() gl_WorkGroupID.x
#define wait_for_group() barrier()

#if TENON_SUBGROUP_BITS > 0 && TENON_GROUP_SIZE >= 1 << TENON_SUBGROUP_BITS
// Vulkan does not say which of a group's invocations share a subgroup.
#define thread_index() (gl_SubgroupID << TENON_SUBGROUP_BITS | gl_SubgroupInvocationID)
uint exchange_in_warp(uint value, uint mask) { return subgroupShuffleXor(value, mask); }
int exchange_in_warp(int value, uint mask) { return subgroupShuffleXor(value, mask); }
float exchange_in_warp(float value, uint mask) { return subgroupShuffleXor(value, mask); }
uint64_t exchange_in_warp(uint64_t value, uint mask) {
  return packUint2x32(subgroupShuffleXor(unpackUint2x32(value), mask));
}
int64_t exchange_in_warp(int64_t value, uint mask) {
  return int64_t(exchange_in_warp(uint64_t(value), mask));
}
double exchange_in_warp(double value, uint mask) {
  return uint64BitsToDouble(exchange_in_warp(doubleBitsToUint64(value), mask));
}
#else
#define thread_index() gl_LocalInvocationIndex
#endif

#ifdef TENON_LIMITS_LOOPS
// Once the limit is reached, every loop ends after one iteration. This one takes eight, since the
// compiler may peel the first, and its bound is unknown to the compiler.
layout(push_constant) uniform LoopCheck { uint64_t bad_index; uint two; };
void end_kernel() {
  uint count = 0;
  do count = 2 * count + 1; while (count < two << 6);
  if (count < 64) store_64(bad_index + 8, ~0ul);
}
#else
void end_kernel() {}
#endif

// Arithmetic. Nothing that is `precise` is contracted or reordered.

#define bits_of_float floatBitsToUint
#define float_of_bits uintBitsToFloat
#define bits_of_double doubleBitsToUint64
#define double_of_bits uint64BitsToDouble
#define fabs abs
#define rint roundEven
#define native_sqrt sqrt

int remainder(int a, int b) { return a - a / b * b; }
int64_t remainder(int64_t a, int64_t b) { return a - a / b * b; }

#define DEFINE_OPERATOR(Real, name, symbol) \
  Real name(Real a, Real b) {               \
    precise Real result = a symbol b;       \
    return result;                          \
  }
DEFINE_OPERATOR(float, add, +)
DEFINE_OPERATOR(float, subtract, -)
DEFINE_OPERATOR(float, multiply, *)
DEFINE_OPERATOR(double, add, +)
DEFINE_OPERATOR(double, subtract, -)
DEFINE_OPERATOR(double, multiply, *)

// Vulkan bounds the error only for divisors from 2^-126 to 2^126: GPUs multiply by a reciprocal.
float divide(float a, float b) {
  const float scale = abs(b) > 1e30 ? 1.0 / 16777216.0 : abs(b) < 1e-30 ? 16777216.0 : 1.0;
  precise float result = (a * scale) / (b * scale);
  return result;
}

// Mesa does the same in f64 for AMD's cards, and flushes a reciprocal that would be subnormal.
double divide(double a, double b) {
  const double scale = abs(b) > 1e290lf ? 1.0lf / 18446744073709551616.0lf
                       : abs(b) < 1e-290lf ? 18446744073709551616.0lf : 1.0lf;
  precise double result = (a * scale) / (b * scale);
  return result;
}
