// The first runs of a top-k with long rows and a small k. Each group reads one span once, and keeps
// in shared memory only what precedes the last of its best so far. Always specialised.

#include "ranking.h"

enum { capacity = filter_bytes / sizeof(struct Candidate), batch = capacity / 2 };

/// A bitonic sort. `count` is 0 or a power of two.
TENON_FUNCTION void sort_candidates(TENON_IN_SHARED struct Candidate* kept, uint32_t count) {
  uint32_t block = 2;
  uint32_t gap = 1;
  do {
    for (uint32_t pair = thread_index(); pair < count / 2; pair += TENON_GROUP_SIZE) {
      const uint32_t low = 2 * pair - (pair & (gap - 1));
      const struct Candidate a = kept[low];
      const struct Candidate b = kept[low + gap];
      if (precedes(b, a) != ((low & block) == 0)) continue;
      kept[low] = b;
      kept[low + gap] = a;
    }
    wait_for_group();
    if (gap == 1) {
      gap = block;
      block *= 2;
    } else {
      gap /= 2;
    }
  } while (block <= count);
}

TENON_KERNEL void tenon_filter(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                               TENON_GLOBAL const struct Candidate* TENON_RESTRICT unused_runs,
                               TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                               TENON_GLOBAL int64_t* TENON_RESTRICT positions,
                               TENON_ARGUMENTS(TopArguments) job) {
  TENON_SHARED struct Candidate kept[capacity];
  TENON_SHARED uint32_t kept_count[1];
  const int64_t run = group_along(&job->grid, 0);
  const int64_t row = group_along(&job->grid, 1);
  const Word end = (Word)min_i64((run + 1) * job->to.span, job->rows.length);
  const uint32_t k = (uint32_t)job->to.length;
  const struct Candidate sentinel = {~(Word)0, ~(Word)0};

  struct Candidate threshold = sentinel;
  if (thread_index() == 0) kept_count[0] = 0;
  wait_for_group();
  Word first = (Word)(run * job->to.span);
  do {
    // All of a thread's loads come before its first use of one.
    for (uint32_t at = thread_index(); at < batch; at += 4 * TENON_GROUP_SIZE) {
      struct Candidate read[4];
      TENON_UNROLL
      for (uint32_t i = 0; i < 4; ++i) {
        const Word position = first + at + i * TENON_GROUP_SIZE;
        read[i] = candidate_at(input, job, row, position < end ? position : first);
      }
      TENON_UNROLL
      for (uint32_t i = 0; i < 4; ++i) {
        const uint32_t ahead = at + i * TENON_GROUP_SIZE;
        if (ahead >= batch || first + ahead >= end || !precedes(read[i], threshold)) continue;
        kept[increment_shared(kept_count)] = read[i];
      }
    }
    wait_for_group();
    first += batch;

    // Fewer than 2 * max_filtered_k stay unsorted, which leaves room for a batch.
    const uint32_t count = kept_count[0];
    const bool sorts = first >= end || (count >= 2 * k && count >= 128);
    const uint32_t padded = sorts ? 1U << (64 - leading_zeros((uint64_t)(count - 1) | 1)) : 0;
    for (uint32_t i = count + thread_index(); i < padded; i += TENON_GROUP_SIZE) {
      kept[i] = sentinel;
    }
    wait_for_group();
    if (sorts && count > k && thread_index() == 0) kept_count[0] = k;
    sort_candidates(kept, padded);
    if (sorts && count >= k) threshold = kept[k - 1];
  } while (first < end);

  for (uint32_t i = thread_index(); i < kept_count[0]; i += TENON_GROUP_SIZE) {
    put(input, output, positions, job, row, run, i, kept[i]);
  }
}
