// What a specialised build knows when it is compiled, and the generic one reads from its arguments.

TENON_FUNCTION struct Variant variant_of(const struct Arguments* job) {
#ifndef TENON_GENERIC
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

#ifdef TENON_RANK
#define TENON_EACH_AXIS _Pragma("unroll")
#else
#define TENON_EACH_AXIS
#endif
