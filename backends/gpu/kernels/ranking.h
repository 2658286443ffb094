// The order of a top-k, which needs no floating-point arithmetic.
#pragma once

#include "codes.h"
#include "indexing.h"

#if TENON_IS_WIDE
typedef uint64_t Word;
#else
typedef uint32_t Word;
#endif

/// The less its key, the earlier it comes in the result.
struct Candidate {
  Word key;
  Word position;
};

TENON_FUNCTION bool precedes(struct Candidate a, struct Candidate b) {
  return a.key < b.key || (a.key == b.key && a.position < b.position);
}

TENON_FUNCTION uint64_t code_at(TENON_GLOBAL const uint8_t* input,
                                TENON_IN_ARGUMENTS const struct TopArguments* job, int64_t row,
                                int64_t position) {
  const int32_t dtype = TENON_FIXED(DTYPE, job->rows.dtype);
  return load_as(input, dtype, job->rows.input_offset + row * job->rows.input_stride + position,
                 dtype);
}

TENON_FUNCTION struct Candidate candidate_at(TENON_GLOBAL const uint8_t* input,
                                             TENON_IN_ARGUMENTS const struct TopArguments* job,
                                             int64_t row, int64_t position) {
  const struct NumberFormat format = dtypes[TENON_FIXED(DTYPE, job->rows.dtype)].format;
  const Word code = (Word)code_at(input, job, row, position);
  const Word sign = (Word)sign_bit(format);
  Word rising = code ^ sign;
  if (format.encoding == encoding_float) {
    const Word magnitude = code & ~sign;
    rising = code == magnitude ? sign + magnitude : sign - magnitude;
    if (magnitude > format.max_code + 1) rising = ~(Word)0;
  }
  const struct Candidate candidate = {job->largest ? ~rising : rising, (Word)position};
  return candidate;
}

/// Puts a candidate at `place` in one of the runs that this launch makes.
TENON_FUNCTION void put(TENON_GLOBAL const uint8_t* input, TENON_GLOBAL uint8_t* output,
                        TENON_GLOBAL int64_t* positions,
                        TENON_IN_ARGUMENTS const struct TopArguments* job, int64_t row, int64_t run,
                        int64_t place, struct Candidate candidate) {
  const int64_t at = (row * job->to.count + run) * job->to.length + place;
  if (job->to.count > 1) {
    ((TENON_GLOBAL struct Candidate*)output)[at] = candidate;
    return;
  }
  const int32_t dtype = TENON_FIXED(DTYPE, job->rows.dtype);
  store_from(output, dtype, job->rows.output_offset + at, dtype,
             code_at(input, job, row, candidate.position));
  positions[job->positions_offset + at] = candidate.position;
}
