// What copies, transpositions and fills share.
#pragma once

#include "convert.h"
#include "indexing.h"

TENON_FUNCTION struct Conversion conversion_of(TENON_IN_ARGUMENTS const struct CopyArguments* job) {
  const struct Conversion conversion = {TENON_FIXED(FROM, job->from), TENON_FIXED(TO, job->to),
                                        TENON_FIXED(CLAMP, job->clamp) != 0,
                                        TENON_FIXED(LANES, job->lanes)};
  return conversion;
}

TENON_FUNCTION int64_t source_of(TENON_IN_ARGUMENTS const struct CopyArguments* job,
                                 uint32_t item) {
  return job->source_offset +
         distance_to(job->divisors, TENON_FIXED(RANK, job->rank), 1, job->source_strides, item);
}

TENON_FUNCTION int64_t destination_of(TENON_IN_ARGUMENTS const struct CopyArguments* job,
                                      uint32_t item) {
  return job->destination_offset + distance_to(job->divisors, TENON_FIXED(RANK, job->rank), 1,
                                               job->destination_strides, item);
}
