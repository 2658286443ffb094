// A job with axes of its own, which can be changed.
#pragma once

#include <cstdint>

#include "tenon/plugin/transfer.hpp"

namespace tenon::cpu {

struct JobCopy {
  /// The axes are left for the caller to write.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  explicit JobCopy(const CopyJob& original) : job(original) {
    job.shape.extents = extents;
    job.source.strides = in;
    job.destination.strides = out;
  }
  JobCopy(const JobCopy&) = delete;
  JobCopy& operator=(const JobCopy&) = delete;

  CopyJob job;
  std::int64_t extents[max_rank];
  std::int64_t in[max_rank];
  std::int64_t out[max_rank];
};

/// Four-bit data that needs no conversion, and is in whole bytes on both sides, as u8.
struct AsBytes : JobCopy {
  explicit AsBytes(const CopyJob& packed) : JobCopy(packed) {
    const int last = packed.shape.rank - 1;
    for (int axis = 0; axis <= last; ++axis) {
      extents[axis] = packed.shape.extents[axis] / (axis == last ? 2 : 1);
      in[axis] = packed.source.strides[axis] / (axis == last ? 1 : 2);
      out[axis] = packed.destination.strides[axis] / (axis == last ? 1 : 2);
    }
    if (last > 0 && packed.shape.extents[last] == 2) --job.shape.rank;
    for (Elements* side : {&job.source, &job.destination}) {
      side->dtype = DType::u8;
      side->offset /= 2;
    }
  }
};

inline bool reads_whole_bytes(const CopyJob& job) {
  const int last = job.shape.rank - 1;
  std::int64_t odd = job.source.offset;
  for (int axis = 0; axis < last; ++axis) odd |= job.source.strides[axis];
  return odd % 2 == 0 && job.source.strides[last] == 1;
}

}  // namespace tenon::cpu
