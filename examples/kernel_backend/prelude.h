// Fits the dialect of gpu/driver.hpp to this device: C++, with one thread in a group.
#include <fenv.h>
#include <math.h>
#include <stdint.h>

#define TENON_KERNEL static
#define TENON_HEAVY_KERNEL static
#define TENON_ARGUMENTS(Name) const Name*
#define TENON_FUNCTION static inline
#define TENON_RULE static inline
#define TENON_OUTLINED static
#define TENON_TABLE static const
#define TENON_GLOBAL
#define TENON_SHARED
#define TENON_IN_SHARED
#define TENON_IN_ARGUMENTS
#define TENON_RESTRICT
#define TENON_HAS_F64 1

static thread_local uint32_t this_group;
#define group_index() this_group
#define thread_index() 0U
#define wait_for_group()

struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};

// Groups run one after another, so nothing has to be atomic.
#define increment_shared(counter) ((*(counter))++)
static uint32_t compare_exchange(uint32_t* word, uint32_t expected, uint32_t value) {
  const uint32_t old = *word;
  if (old == expected) *word = value;
  return old;
}
static void store_max(uint32_t* word, uint32_t value) { *word = value > *word ? value : *word; }

static int leading_zeros(uint64_t value) { return value != 0 ? __builtin_clzll(value) : 64; }
static uint32_t bits_of_float(float value) { return __builtin_bit_cast(uint32_t, value); }
static float float_of_bits(uint32_t bits) { return __builtin_bit_cast(float, bits); }
static uint64_t bits_of_double(double value) { return __builtin_bit_cast(uint64_t, value); }
static double double_of_bits(uint64_t bits) { return __builtin_bit_cast(double, bits); }
#define multiply_add_f32(a, b, c) ((a) * (b) + (c))
#define multiply_add_f64(a, b, c) ((a) * (b) + (c))
#define sinpi(x) ((decltype(x))sinl(M_PIl * (x)))
#define cospi(x) ((decltype(x))cosl(M_PIl * (x)))

/// What the device's launch does. Every parameter of a kernel is a pointer.
template <class... Pointers>
static void run_groups(void (*kernel)(Pointers...), uint32_t groups, void* const* pointers) {
  struct Call {
    Call(decltype(kernel) each, Pointers... arguments) { each(arguments...); }
  };
  fenv_t callers;  // The calling thread may flush subnormals, or round in another way.
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  for (this_group = 0; this_group < groups; ++this_group) {
    void* const* next = pointers;
    Call{kernel, (Pointers)*next++...};  // Braces evaluate from left to right.
  }
  fesetenv(&callers);
}
