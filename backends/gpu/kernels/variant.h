// What a specialised build knows when it is compiled, and the generic one reads from its arguments.
// The host defines TENON_DTYPES, from the table in plugin/dtype.hpp, and the variant's constants.

struct DType {
  struct NumberFormat format;
  int32_t parts;
};

TENON_TABLE struct DType dtypes[] = {TENON_DTYPES};

TENON_FUNCTION int32_t bits_of(int32_t dtype) {
  return dtypes[dtype].format.bits * dtypes[dtype].parts;
}

struct Variant {
  int32_t from;
  int32_t to;
  bool clamp;
  int32_t read_lanes;   ///< Elements in one load.
  int32_t write_lanes;  ///< Elements in one store.
};

TENON_FUNCTION struct Variant variant_of(const struct Arguments* job) {
#ifdef TENON_FROM
  const struct Variant variant = {TENON_FROM, TENON_TO, TENON_CLAMP, TENON_READ_LANES,
                                  TENON_WRITE_LANES};
#else
  const struct Variant variant = {job->from, job->to, job->clamp != 0, 1,
                                  bits_of(job->to) == 4 ? 2 : 1};
#endif
  return variant;
}

TENON_FUNCTION int32_t rank_of(const struct Arguments* job) {
#ifdef TENON_RANK
  return TENON_RANK;
#else
  return job->rank;
#endif
}

// Unrolled, a loop over lanes keeps its packets in registers.
#ifdef TENON_FROM
#define TENON_EACH_LANE _Pragma("unroll")
#else
#define TENON_EACH_LANE
#endif

#ifdef TENON_RANK
#define TENON_EACH_AXIS _Pragma("unroll")
#else
#define TENON_EACH_AXIS
#endif
