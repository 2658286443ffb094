// The table of plugin/dtype.hpp, from which the host defines TENON_DTYPES.

struct DType {
  struct NumberFormat format;
  int32_t parts;
};

TENON_TABLE struct DType dtypes[] = {TENON_DTYPES};

TENON_FUNCTION int32_t bits_of(int32_t dtype) {
  return dtypes[dtype].format.bits * dtypes[dtype].parts;
}

/// A conversion. Its fields are constants, unless the host defines TENON_GENERIC.
struct Variant {
  int32_t from;
  int32_t to;
  bool clamp;
  int32_t read_lanes;   ///< Elements in one load.
  int32_t write_lanes;  ///< Elements in one store.
};

// Unrolled, a loop over lanes keeps its packets in registers.
#ifdef TENON_GENERIC
#define TENON_EACH_LANE
#else
#define TENON_EACH_LANE _Pragma("unroll")
#endif
