// The table of plugin/dtype.hpp, from which the host defines TENON_DTYPES.
#pragma once

#include "number_rules.h"

struct DType {
  struct NumberFormat format;
  int32_t parts;
};

TENON_TABLE struct DType dtypes[] = {TENON_DTYPES};

TENON_FUNCTION int32_t bits_of(int32_t dtype) {
  return dtypes[dtype].format.bits * dtypes[dtype].parts;
}

struct Conversion {
  int32_t from;
  int32_t to;
  bool clamp;
  int32_t lanes;  ///< Elements in one store.
};

// TENON_FIXED is what a specialised kernel knows as TENON_`NAME`, and a generic one reads from its
// arguments. Unrolled, a loop to such a bound keeps its arrays in registers.
#define TENON_UNROLL _Pragma("unroll")
#ifdef TENON_GENERIC
#define TENON_FIXED(NAME, argument) ((int32_t)(argument))
#define TENON_UNROLL_FIXED
#else
#define TENON_FIXED(NAME, argument) TENON_##NAME
#define TENON_UNROLL_FIXED TENON_UNROLL
#endif

#ifndef TENON_LANES
#define TENON_LANES 1
#endif
