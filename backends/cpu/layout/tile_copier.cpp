#include "layout/tile_copier.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <optional>
#include <utility>

#include "layout/source_prefetcher.hpp"
#include "layout/tile_cursor.hpp"
#include "local_buffer.hpp"
#include "threads/schedule.hpp"

namespace tenon::cpu {
namespace {

/// Long rows of a buffer take an odd number of cache lines, so that they do not collide in the
/// cache.
std::int64_t buffer_pitch(const Plan& plan) {
  const std::int64_t bytes =
      plan.carried_bytes + plan.column_blocks.max_length() * plan.unit_bytes();
  return bytes < 2 * cache_line ? bytes : round_up_to_lines(bytes) | cache_line;
}

/// The last band of a tile takes a short remainder with it.
std::int64_t max_band_rows(const Plan& plan) {
  return std::min(plan.row_blocks.max_length(), 2 * plan.band_rows);
}

std::int64_t buffer_bytes(const Plan& plan) {
  if (!plan.buffered || (plan.gather == Gather::none && !plan.packed_source)) return 0;
  return max_band_rows(plan) * buffer_pitch(plan);
}

/// Four-bit elements are unpacked before they are transposed: a band, or with no buffer a tile.
std::int64_t unpacked_bytes(const Plan& plan) {
  if (!plan.packed_source || plan.gather != Gather::transpose) return 0;
  const std::int64_t rows = plan.buffered ? max_band_rows(plan) : plan.row_blocks.max_length();
  return rows * plan.column_blocks.max_length();
}

/// One thread's buffers and offset lists.
class TileCopier {
 public:
  TileCopier(const TileJob& job, Byte* buffer, Range tiles);

  void copy_tiles();

 private:
  /// Of the pieces in which converted units pass through a buffer, if they have gaps between them.
  static constexpr std::int64_t piece_bytes = 4096;

  /// Whether a tile's rows go on from the tile before, and in the next, on this thread.
  struct Neighbours {
    bool before;
    bool after;
  };

  bool try_converting_runs(std::int64_t in, Byte* out) const;
  void copy_through_buffer(std::int64_t in, Byte* out, Neighbours neighbours);
  void gather(std::int64_t in, Byte* out, const TileOffsets& tile, std::int64_t out_step) const;
  void gather_nibbles(std::int64_t in, Byte* out, const TileOffsets& tile,
                      std::int64_t out_step) const;
  void unpack_run(std::int64_t in, Byte* out, std::int64_t count) const;

  /// These convert what has been gathered into the destination.
  void write(const Byte* units, Byte* out, std::int64_t count);
  void write_whole_lines(Byte* row, Byte* carried, Byte* out, Neighbours neighbours);
  void write_run(const Byte* in, Byte* out, std::int64_t count);

  std::int64_t out_bytes(std::int64_t units) const {
    return plan_.out_gap_step != 0 ? units * plan_.out_gap_step : units * out_unit_bits_ >> 3;
  }

  const TileJob& job_;
  const Plan& plan_;
  const Range range_;
  const std::int64_t unit_bytes_;
  const int log2_out_bits_;
  const std::int64_t out_unit_bits_;
  std::array<Byte, 16> nibbles_;

  TileCursor tiles_;
  std::optional<SourcePrefetcher> prefetcher_;

  std::int64_t pitch_ = 0;
  OffsetList buffer_rows_;
  mutable OffsetList unpacked_columns_;
  Byte* buffer_;
  /// A piece, or one unit that is larger: at most a short run of bytes, as c128.
  alignas(cache_line) Byte converted_[min_converted_run_bytes * bits_of(DType::c128) / 8];
};

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffers are written before each use.
TileCopier::TileCopier(const TileJob& job, Byte* buffer, Range tiles)
    : job_(job),
      plan_(job.plan),
      range_(tiles),
      unit_bytes_(plan_.unit_bytes()),
      log2_out_bits_(log2_of(bits_of(job.converters.direct.to()))),
      out_unit_bits_(plan_.unit << log2_out_bits_),
      tiles_(plan_, tiles.begin),
      buffer_(buffer) {
  if (plan_.packed_source)
    nibbles_ = nibble_table(job.converters.unpack->from(), job.converters.unpack->to(), false);
  if (plan_.prefetches_tiles) prefetcher_.emplace(plan_, job.in + job.in_offset, tiles.begin);
}

void TileCopier::copy_tiles() {
  for (std::int64_t number = range_.begin;; tiles_.next()) {
    const TileOffsets& tile = tiles_.offsets();
    const std::int64_t in = job_.in_offset + tiles_.in();
    Byte* const out = job_.out + tiles_.out() + out_bytes(tiles_.first_column());
    const bool is_first = number == range_.begin;
    const bool is_last = ++number == range_.end;
    const bool is_done = plan_.gather == Gather::none && try_converting_runs(in, out);
    if (!is_done && !plan_.buffered) {
      gather(in, out, tile, out_bytes(1));
    } else if (!is_done) {
      if (prefetcher_ && !is_last) prefetcher_->start_next(tile.rows * tile.columns * plan_.unit);
      copy_through_buffer(
          in, out, {!is_first && tiles_.first_column() != 0, !is_last && !tiles_.ends_rows()});
    }
    if (is_last) return;
  }
}

/// False if a run of four-bit elements starts inside a byte.
bool TileCopier::try_converting_runs(std::int64_t in, Byte* out) const {
  const TileOffsets& tile = tiles_.offsets();
  const auto starts_inside_a_byte = [&](std::int64_t row) { return (in + row) % 2 != 0; };
  if (plan_.packed_source &&
      std::any_of(tile.in_rows, tile.in_rows + tile.rows, starts_inside_a_byte)) {
    return false;
  }
  const int shift = plan_.packed_source ? 1 : 0;
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    job_.converters.direct.run(job_.in + ((in + tile.in_rows[row]) >> shift),
                               out + tile.out_rows[row], tile.columns, plan_.stream,
                               tile.ahead_of(row) >> shift);
  }
  return true;
}

/// A band of rows at a time, so that the buffer stays in the first-level cache, and the memory
/// works on one band's stores while the next is gathered.
void TileCopier::copy_through_buffer(std::int64_t in, Byte* out, Neighbours neighbours) {
  const TileOffsets& tile = tiles_.offsets();
  const std::int64_t margin = plan_.carried_bytes;
  // Rows that are neighbours in the destination are neighbours in the buffer, and written as one.
  const std::int64_t row_bytes = out_bytes(tile.columns);
  const bool joins = margin == 0 && plan_.rows.rank() > 0 && plan_.rows.first().out == row_bytes;
  const std::int64_t pitch = joins ? tile.columns * unit_bytes_ : buffer_pitch(plan_);
  if (std::exchange(pitch_, pitch) != pitch)
    list_steps(buffer_rows_, margin, pitch, max_band_rows(plan_));
  Byte* const carried = buffer_ + buffer_bytes(plan_) + unpacked_bytes(plan_);

  TileOffsets band = tile;
  band.out_rows = buffer_rows_;
  for (std::int64_t done = 0; done < tile.rows; done += band.rows) {
    band.rows = tile.rows - done < 2 * plan_.band_rows ? tile.rows - done : plan_.band_rows;
    band.in_rows = tile.in_rows + done;
    band.listed_rows = tile.listed_rows - done;
    gather(in, buffer_, band, unit_bytes_);

    const std::int64_t* const out_rows = tile.out_rows + done;
    for (std::int64_t first = 0, next = 0; first < band.rows; first = next) {
      next = joins && plan_.rows.rank() == 1 ? band.rows : first + 1;
      while (joins && next < band.rows && out_rows[next] - out_rows[next - 1] == row_bytes) ++next;
      Byte* const row = buffer_ + buffer_rows_[first];
      margin == 0 ? write(row, out + out_rows[first], (next - first) * tile.columns)
                  : write_whole_lines(row, carried + (done + first) * margin, out + out_rows[first],
                                      neighbours);
    }
  }
}

void TileCopier::gather(std::int64_t in, Byte* out, const TileOffsets& tile,
                        std::int64_t out_step) const {
  if (plan_.packed_source) return gather_nibbles(in, out, tile, out_step);
  const LayoutKernels& kernels = job_.kernels;
  const Byte* const from = job_.in + in;
  const std::int64_t step = plan_.columns.first().in;
  switch (plan_.gather) {
    case Gather::shuffle: return kernels.shuffle(from, out, tile, plan_.shuffle);
    case Gather::table:
      return kernels.gather_kernel(unit_bytes_)(from, out, tile, unit_bytes_, out_step);
    case Gather::transpose:
      return kernels.transpose[log2_of(unit_bytes_)](from + tile.in_rows[0], out, tile, unit_bytes_,
                                                     out_step);
    case Gather::interleave: {
      const PlaneKernel kernel = kernels.interleave[log2_of(step)][plan_.unit - 2];
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        kernel(from + tile.in_rows[row], plan_.plane_step, out + tile.out_rows[row],
               tile.columns * step, tile.ahead_of(row));
      }
      return;
    }
    case Gather::deinterleave: {
      const std::int64_t channels = plan_.rows.first().extent;
      const PlaneKernel kernel = kernels.deinterleave[log2_of(unit_bytes_)][channels - 2];
      for (std::int64_t row = 0; row < tile.rows; row += channels) {
        kernel(from + tile.in_rows[row], tile.out_rows[1] - tile.out_rows[0],
               out + tile.out_rows[row], tile.columns * unit_bytes_, tile.ahead_of(row));
      }
      return;
    }
    default: break;
  }
  if (plan_.row_kernel != nullptr) {
    return plan_.row_kernel(from, out, tile, tile.columns * unit_bytes_,
                            plan_.stream && !plan_.buffered);
  }
  const StepKernel kernel = kernels.step_kernel(unit_bytes_);
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    kernel(from + tile.in_rows[row], step, out + tile.out_rows[row], out_step, tile.columns,
           unit_bytes_);
  }
}

void TileCopier::gather_nibbles(std::int64_t in, Byte* out, const TileOffsets& tile,
                                std::int64_t out_step) const {
  if (plan_.gather == Gather::transpose) {
    Byte* const unpacked = buffer_ + buffer_bytes(plan_);
    std::int64_t* const columns = unpacked_columns_;
    for (std::int64_t column = 0; column < tile.columns; ++column) {
      columns[column] = column * tile.rows;
      unpack_run(in + tile.in_rows[0] + tile.in_columns[column], unpacked + columns[column],
                 tile.rows);
    }
    return job_.kernels.transpose[0](
        unpacked, out, {tile.rows, tile.columns, nullptr, columns, tile.out_rows}, 1, 1);
  }
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    Byte* const to = out + tile.out_rows[row];
    if (plan_.gather == Gather::none) {
      unpack_run(in + tile.in_rows[row], to, tile.columns);
      continue;
    }
    for (std::int64_t column = 0; column < tile.columns; ++column) {
      const std::int64_t at = in + tile.in_rows[row] + tile.in_columns[column];
      to[column * out_step] = nibbles_[job_.in[at >> 1] >> (at & 1) * 4 & 0xF];
    }
  }
}

void TileCopier::unpack_run(std::int64_t in, Byte* out, std::int64_t count) const {
  if (in % 2 != 0) {
    *out++ = nibbles_[job_.in[in++ >> 1] >> 4];
    --count;
  }
  job_.converters.unpack->run(job_.in + in / 2, out, count, false);
}

/// What a row has of its last cache line is `carried` to the next tile, and written with that.
void TileCopier::write_whole_lines(Byte* row, Byte* carried, Byte* out, Neighbours neighbours) {
  const auto elements_in_line_before = [&](const Byte* address) {
    return 8 * (-bytes_to_next_line(address) & (cache_line - 1)) >> log2_out_bits_;
  };
  const std::int64_t units = tiles_.offsets().columns;
  const std::int64_t taken = neighbours.before ? elements_in_line_before(out) : 0;
  const std::int64_t left = neighbours.after ? elements_in_line_before(out + out_bytes(units)) : 0;
  const std::int64_t margin = plan_.carried_bytes;
  for (std::int64_t at = 0; at < margin; at += cache_line) {
    std::memcpy(row - margin + at, carried + at, cache_line);
    std::memcpy(carried + at, row + units * unit_bytes_ - margin + at, cache_line);
  }
  write_run(row - taken * plan_.element_bytes, out - (taken << log2_out_bits_ >> 3),
            taken + units * plan_.unit - left);
}

void TileCopier::write_run(const Byte* in, Byte* out, std::int64_t count) {
  const Converter& converter = job_.converters.gathered;
  if (!prefetcher_) return converter.run(in, out, count, plan_.stream);
  // In pieces that end with a cache line.
  constexpr std::int64_t bytes_between_prefetches = 1024;
  const std::int64_t piece = 8 * bytes_between_prefetches >> log2_out_bits_;
  std::int64_t length = piece + (8 * bytes_to_next_line(out) >> log2_out_bits_);
  for (std::int64_t first = 0; first < count; first += std::exchange(length, piece)) {
    if (count - first < length + piece / 2) length = count - first;
    prefetcher_->advance(length);
    converter.run(in + first * plan_.element_bytes, out + (first << log2_out_bits_ >> 3), length,
                  plan_.stream);
  }
}

void TileCopier::write(const Byte* units, Byte* out, std::int64_t count) {
  if (plan_.out_gap_step == 0) return write_run(units, out, count * plan_.unit);
  const std::int64_t out_unit = out_unit_bits_ / 8;
  const ShufflePattern spread =
      fit_shuffle(job_.kernels, 1, {out_unit, 1, 1}, {count, out_unit, plan_.out_gap_step});
  const StepKernel scatter = job_.kernels.step_kernel(out_unit);
  const std::int64_t piece = std::max<std::int64_t>(piece_bytes / out_unit, 1);
  for (std::int64_t first = 0; first < count; first += piece) {
    const std::int64_t length = std::min(piece, count - first);
    job_.converters.gathered.run(units + first * unit_bytes_, converted_, length * plan_.unit,
                                 false);
    if (spread.columns_at_once >= 4) {
      job_.kernels.shuffle(converted_, out + out_bytes(first),
                           {1, length, &no_offset, nullptr, &no_offset}, spread);
    } else {
      scatter(converted_, out_unit, out + out_bytes(first), plan_.out_gap_step, length, out_unit);
    }
  }
}

}  // namespace

void copy_tiles(const TileJob& job, std::int64_t begin, std::int64_t end) {
  static_assert(std::is_trivially_destructible_v<TileCopier>);
  const Plan& plan = job.plan;
  const LocalBuffer memory(std::int64_t{sizeof(TileCopier)} + buffer_bytes(plan) +
                           unpacked_bytes(plan) +
                           plan.row_blocks.max_length() * plan.carried_bytes);
  (new (memory.data()) TileCopier(job, memory.data() + sizeof(TileCopier), {begin, end}))
      ->copy_tiles();
  if (plan.stream) finish_streaming();
}

}  // namespace tenon::cpu
