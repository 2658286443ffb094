// Merges neighbouring runs of a top-k. Each thread finds the place of one candidate, by counting
// those that precede it in the other runs.

#include "ranking.h"

TENON_FUNCTION struct Candidate candidate_in(TENON_GLOBAL const uint8_t* input,
                                             TENON_GLOBAL const struct Candidate* runs,
                                             TENON_IN_ARGUMENTS const struct TopArguments* job,
                                             int64_t row, Word run, Word place) {
  if (job->from.span == 1) return candidate_at(input, job, row, run);
  return runs[(row * job->from.count + run) * job->from.length + place];
}

TENON_FUNCTION Word length_of_run(TENON_IN_ARGUMENTS const struct TopArguments* job, Word run) {
  return (Word)min_i64(job->from.length, job->rows.length - run * job->from.span);
}

TENON_KERNEL void tenon_merge(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                              TENON_GLOBAL const struct Candidate* TENON_RESTRICT runs,
                              TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                              TENON_GLOBAL int64_t* TENON_RESTRICT positions,
                              TENON_ARGUMENTS(TopArguments) job) {
  const uint64_t item = group_along(&job->grid, 0) * TENON_GROUP_SIZE + thread_index();
  const uint64_t in_row = job->from.count * job->from.length;
  const int64_t row = item / in_row;
  const Word slot = (Word)(item - row * in_row);
  const Word own_run = slot / (Word)job->from.length;
  Word place = slot - own_run * (Word)job->from.length;
  if (row >= job->rows.count || place >= length_of_run(job, own_run)) return;
  const struct Candidate own = candidate_in(input, runs, job, row, own_run, place);

  const Word ways = (Word)job->ways;
  const Word merged_run = own_run / ways;
  const Word end = (Word)min_i64((merged_run + 1) * ways, job->from.count);
  for (Word run = merged_run * ways; run < end && place < job->to.length; ++run) {
    Word low = 0;
    Word high = run == own_run ? 0 : length_of_run(job, run);
    while (low < high) {
      const Word middle = low + (high - low) / 2;
      if (precedes(candidate_in(input, runs, job, row, run, middle), own)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    place += low;
  }
  if (place < job->to.length) put(input, output, positions, job, row, merged_run, place, own);
}
