// Cuts a strided copy into tiles, and chooses how a tile is gathered.
//
// A tile is a matrix of units. A unit is a few elements that are neighbours in the destination,
// often one. Along a row, units are evenly spaced in the destination; the rows follow the source's
// fastest axes. So both sides of a tile are read and written in long runs.
#pragma once

#include <cstdint>

#include "simd/kernels.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::cpu {

inline Byte* address_of(const Elements& elements, std::int64_t position = 0) {
  return static_cast<Byte*>(elements.memory) +
         ((elements.offset + position) * bits_of(elements.dtype) >> 3);
}

using plugin::count_of;

/// Steps are in bytes, but a four-bit source's are in elements.
struct Axis {
  std::int64_t extent;
  std::int64_t in;
  std::int64_t out;
};

/// Writes `length` offsets, and up to three more.
inline void list_steps(std::int64_t* list, std::int64_t first, std::int64_t step,
                       std::int64_t length) {
  for (std::int64_t i = 0; i < length; i += 4, first += 4 * step) {
    for (int j = 0; j < 4; ++j) list[i + j] = first + j * step;
  }
}

/// Several axes, counted as one. The first is the fastest.
class AxisGroup {
 public:
  std::int64_t count() const { return count_; }
  int rank() const { return rank_; }
  const Axis& first() const { return axes_[0]; }
  const Axis& operator[](int axis) const { return axes_[axis]; }

  void append(const Axis& axis) {
    axes_[rank_++] = axis;
    count_ *= axis.extent;
  }

  void clear() {
    rank_ = 0;
    count_ = 1;
  }

  /// The offsets of items [begin, begin + length), as `list_steps` writes them. `out` may be null.
  void offsets(std::int64_t begin, std::int64_t length, std::int64_t* in, std::int64_t* out) const;

 private:
  void list_from_start(std::int64_t Axis::*side, std::int64_t length, std::int64_t* list) const;

  int rank_ = 0;
  std::int64_t count_ = 1;
  Axis axes_[max_rank];
};

/// An item of an axis group, and its offsets.
struct AxisPosition {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the unused axes stay unwritten.
  explicit AxisPosition(const AxisGroup& axes) : group(axes) {
    index[0] = 0;
    for (int axis = 1; axis < group.rank(); ++axis) index[axis] = 0;
  }

  /// From the first item.
  void seek(std::int64_t item) {
    for (int axis = 0; axis < group.rank() && item != 0; ++axis) {
      const bool fits = item < group[axis].extent;  // Mostly, and division is slow.
      move(axis, fits ? item : item % group[axis].extent);
      item = fits ? 0 : item / group[axis].extent;
    }
  }

  /// One step along `axis`, with carries into the slower ones. There must be such an item.
  void advance(int axis) {
    for (; index[axis] + 1 == group[axis].extent; ++axis) move(axis, -index[axis]);
    move(axis, 1);
  }

  void move(int axis, std::int64_t steps) {
    index[axis] += steps;
    in += steps * group[axis].in;
    out += steps * group[axis].out;
  }

  const AxisGroup& group;
  std::int64_t in = 0;
  std::int64_t out = 0;
  std::int64_t index[max_rank];
};

/// An axis group, cut into blocks. The last one takes a short remainder with it.
struct Blocks {
  std::int64_t size = 1;
  std::int64_t count = 1;
  std::int64_t total = 1;

  std::int64_t length(std::int64_t block) const {
    return block + 1 == count ? total - block * size : size;
  }
  std::int64_t max_length() const { return length(count - 1) > size ? length(count - 1) : size; }
};

enum class Gather {
  none,          ///< A row is contiguous in the source.
  step,          ///< A row is evenly spaced in the source.
  shuffle,       ///< Several units lie within a vector or two, on both sides.
  interleave,    ///< A unit takes one element from each of 2 to 4 planes.
  deinterleave,  ///< Each 2 to 4 rows are the channels of one run of the source.
  transpose,     ///< A column is contiguous in the source.
  table,         ///< Anything else.
};

/// The most rows of a tile, and the most columns of one that needs their offsets listed.
inline constexpr std::int64_t max_offsets = 768;

/// A run of so many bytes is converted where it lies. A shorter one may be gathered as a unit.
inline constexpr std::int64_t min_converted_run_bytes = 1024;

/// With room for the rows that are prefetched, and for what `list_steps` writes beyond its length.
using OffsetList = std::int64_t[max_offsets + rows_in_flight(1) + 3];

/// Sets how many of `columns` a shuffle moves at once: 0 if the kernel cannot do the pattern.
ShufflePattern fit_shuffle(const LayoutKernels& kernels, std::int64_t element_bytes,
                           const Axis& parts, const Axis& columns);

struct Plan {
  Plan(const CopyJob& job, const LayoutKernels& kernels, bool converts, CacheLevel job_level);

  std::int64_t tile_count() const { return outer.count() * row_blocks.count * column_blocks.count; }
  std::int64_t unit_bytes() const { return unit * element_bytes; }
  bool lists_columns() const { return gather == Gather::transpose || gather == Gather::table; }

  Gather gather = Gather::table;
  CacheLevel level;
  bool stream;
  bool packed_source;
  bool buffered = false;       ///< Tiles are gathered into a buffer, and written from there.
  std::int64_t element_bytes;  ///< As gathered: a four-bit element takes a byte.
  std::int64_t unit = 1;       ///< In elements.
  /// Between columns. 0 if the units are adjacent, which is the only way for four-bit ones.
  std::int64_t out_gap_step = 0;

  bool prefetches_tiles = false;  ///< See `SourcePrefetcher`.
  /// So many rows of a tile go through the buffer at a time.
  std::int64_t band_rows = max_offsets;
  /// Before each row of the buffer: room for the elements of one line of the destination, or none.
  std::int64_t carried_bytes = 0;
  std::int64_t rows_ahead = 0;  ///< See `TileOffsets`.
  std::int64_t bytes_ahead = 0;

  RowKernel row_kernel = nullptr;  ///< For `step`, if there is one for the step.
  std::int64_t plane_step = 0;     ///< For `interleave`.
  ShufflePattern shuffle{};

  AxisGroup columns;
  AxisGroup rows;
  AxisGroup outer;
  Blocks column_blocks;
  Blocks row_blocks;
};

}  // namespace tenon::cpu
