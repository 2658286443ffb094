// Gathers, converts and writes the tiles of a plan.
#pragma once

#include <cstdint>

#include "convert/converter.hpp"
#include "layout/plan.hpp"

namespace tenon::cpu {

struct TileConverters {
  const Converter& direct;    ///< From the source's dtype.
  const Converter& gathered;  ///< From what a gather gives, which differs for a four-bit source.
  const Converter* unpack;    ///< Between the two, for a four-bit source.
};

/// What all the threads of a job share.
struct TileJob {
  TileJob(const CopyJob& job, const LayoutKernels& layout, TileConverters chosen, CacheLevel level)
      : kernels(layout),
        converters(chosen),
        in(static_cast<const Byte*>(job.source.memory)),
        in_offset(job.source.offset * ((bits_of(job.source.dtype) + 7) / 8)),
        out(address_of(job.destination)),
        plan(job, layout, !chosen.gathered.keeps_bits(), level) {}

  const LayoutKernels& kernels;
  TileConverters converters;
  const Byte* in;
  std::int64_t in_offset;  ///< In the plan's steps.
  Byte* out;
  Plan plan;
};

/// Copies tiles [begin, end) on this thread.
void copy_tiles(const TileJob& job, std::int64_t begin, std::int64_t end);

}  // namespace tenon::cpu
