// Fetches the source of a two-dimensional tile while the tile before it is copied.
#pragma once

#include <algorithm>
#include <cstdint>

#include "layout/tile_cursor.hpp"

namespace tenon::cpu {

/// A core drops a burst of prefetches, so they are spread over the work on a tile.
class SourcePrefetcher {
 public:
  /// For a thread that starts at `tile`.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `list_lines` writes the list.
  SourcePrefetcher(const Plan& plan, const Byte* in, std::int64_t tile)
      : tiles_(plan, tile), in_(in), unit_bytes_(plan.unit_bytes()) {
    list_lines();
  }

  /// Moves to the next tile, all of which will have been fetched once `work` has been done.
  void start_next(std::int64_t work) {
    if (tiles_.next()) list_lines();
    const TileOffsets& tile = tiles_.offsets();
    next_ = tile.in_columns;
    end_ = next_ + tile.columns;
    work_per_column_ = work / tile.columns;
    credit_ = 0;
  }

  void advance(std::int64_t work) {
    const Byte* const tile = in_ + tiles_.in();
    for (credit_ += work; credit_ > 0 && next_ != end_; credit_ -= work_per_column_) {
      const Byte* const column = tile + *next_++;
      for (std::int64_t i = 0; i < line_count_; ++i) __builtin_prefetch(column + lines_[i]);
    }
  }

 private:
  static constexpr std::int64_t max_lines = 256;

  /// Covers each run that a column reads with offsets that are at most a cache line apart.
  void list_lines() {
    const TileOffsets& tile = tiles_.offsets();
    const std::int64_t reach = unit_bytes_ + cache_line;
    line_count_ = 0;
    for (std::int64_t row = 0; row < tile.rows;) {
      std::int64_t first = tile.in_rows[row];
      std::int64_t last = first;
      for (;
           row < tile.rows && tile.in_rows[row] > first - reach && tile.in_rows[row] < last + reach;
           ++row) {
        first = std::min(first, tile.in_rows[row]);
        last = std::max(last, tile.in_rows[row]);
      }
      last += unit_bytes_ - 1;
      for (; first < last + cache_line && line_count_ < max_lines; first += cache_line)
        lines_[line_count_++] = std::min(first, last);
    }
  }

  TileCursor tiles_;
  const Byte* in_;
  std::int64_t unit_bytes_;
  const std::int64_t* next_ = nullptr;
  const std::int64_t* end_ = nullptr;
  std::int64_t work_per_column_ = 0;
  std::int64_t credit_ = 0;
  std::int64_t line_count_ = 0;
  std::int64_t lines_[max_lines];
};

}  // namespace tenon::cpu
