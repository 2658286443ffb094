// The dialect of gpu/driver.hpp, for the translator, which has the integer types and `uint4` built
// in. A function with no body is GLSL's own, or that of prelude.glsl.

#define TENON_KERNEL
#define TENON_HEAVY_KERNEL
#define TENON_ARGUMENTS(Name) const struct Name*
#define TENON_IN_ARGUMENTS
#define TENON_FUNCTION
#define TENON_RULE
#define TENON_OUTLINED
#define TENON_TABLE const
#define TENON_GLOBAL __global
#define TENON_SHARED __shared
#define TENON_IN_SHARED
#define TENON_RESTRICT

uint32_t group_index();
uint32_t thread_index();
void wait_for_group();
uint32_t increment_shared(uint32_t* counter);
uint32_t compare_exchange(__global uint32_t* word, uint32_t expected, uint32_t value);
uint32_t store_max(__global uint32_t* word, uint32_t value);
uint32_t bits_of_float(float value);
float float_of_bits(uint32_t bits);
#define multiply_add_f32 fma

#ifdef TENON_HAS_F64
uint64_t bits_of_double(double value);
double double_of_bits(uint64_t bits);
#define multiply_add_f64 fma
#endif

int32_t findMSB(uint32_t value);
int32_t leading_zeros(uint64_t value) {
  const uint32_t high = (uint32_t)(value >> 32);
  return high != 0 ? 31 - findMSB(high) : 63 - findMSB((uint32_t)value);
}

#if TENON_SUBGROUP_BITS > 0 && TENON_GROUP_SIZE >= 1 << TENON_SUBGROUP_BITS
#define TENON_WARP_BITS TENON_SUBGROUP_BITS
uint32_t exchange_in_warp(uint32_t value, uint32_t mask);
int32_t exchange_in_warp(int32_t value, uint32_t mask);
uint64_t exchange_in_warp(uint64_t value, uint32_t mask);
int64_t exchange_in_warp(int64_t value, uint32_t mask);
float exchange_in_warp(float value, uint32_t mask);
double exchange_in_warp(double value, uint32_t mask);
#endif
