// A row that is evenly spaced in the source, gathered a vector at a time.
#pragma once

#include <cstdint>

#include "simd/cover.hpp"

namespace tenon::cpu {

/// Sizes are in bytes.
struct SteppedRow {
  const Byte* first;
  std::int64_t step;
  std::int64_t unit;
  std::int64_t count;
};

/// Null if there is none.
inline RowKernel row_kernel_for(const LayoutKernels& kernels, std::int64_t unit,
                                std::int64_t step) {
  if (unit > 8 || ((unit | step) & (unit - 1)) != 0) return nullptr;
  const std::int64_t units = step >> log2_of(unit);
  return units < -1 || units > 4 ? nullptr : kernels.gather_row[units + 1][log2_of(unit)];
}

inline void gather_steps(const LayoutKernels& kernels, RowKernel kernel, SteppedRow row, Byte* out,
                         bool stream) {
  const int shift = log2_of(row.unit);
  const auto one_by_one = [&](std::int64_t first, std::int64_t count) {
    kernels.step_kernel(row.unit)(row.first + first * row.step, row.step, out + (first << shift),
                                  row.unit, count, row.unit);
  };
  // The kernel would read past the last element.
  if (row.step > row.unit) one_by_one(--row.count, 1);
  cover(
      {row.count, kernels.vector_bytes >> shift, 1, shift + 3}, out, stream,
      [&](std::int64_t first, std::int64_t count, bool streams) {
        kernel(row.first + first * row.step, out + (first << shift), count << shift, streams);
      },
      one_by_one);
}

}  // namespace tenon::cpu
