// Fits a run of any length and alignment to kernels that write only whole vectors.
#pragma once

#include <cstdint>

#include "simd/kernels.hpp"

namespace tenon::cpu {

struct RunShape {
  std::int64_t count;
  std::int64_t block;    ///< The elements of one kernel step; a power of two.
  std::int64_t granule;  ///< Pieces start at multiples of this: 2 for four-bit data, else 1.
  int log2_out_bits;
};

/// Covers the run with `blocks(first, count, stream)`, for whole blocks, and `rest(first, count,
/// stream)`, for fewer elements than a cache line or a block holds. Elements may be covered twice.
template <class Blocks, class Rest>
inline void cover(const RunShape& run, const Byte* out, bool stream, Blocks blocks, Rest rest) {
  if (run.count < run.block) return rest(0, run.count, stream);
  const std::int64_t whole = -run.block;

  // Stores that straddle cache lines are slower, and streaming ones must fill whole lines.
  std::int64_t first = 0;
  const std::int64_t gap = bytes_to_next_line(out);
  if (gap != 0) {
    const std::int64_t head = gap * 8 >> run.log2_out_bits;
    const bool alignable = head << run.log2_out_bits == gap * 8 && (head & (run.granule - 1)) == 0;
    if (!alignable || run.count < head + (stream ? 0 : 8) * run.block) {
      stream = false;
    } else if (first = head; stream) {
      rest(0, head, true);
    } else {
      blocks(0, (head + run.block - 1) & whole, false);
    }
  }

  const std::int64_t end = first + ((run.count - first) & whole);
  blocks(first, end - first, stream);
  if (end == run.count) return;
  if (stream || (run.count & (run.granule - 1)) != 0) return rest(end, run.count - end, stream);
  blocks(run.count - run.block, run.block, false);
}

}  // namespace tenon::cpu
