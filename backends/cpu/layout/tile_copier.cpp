#include "layout/tile_copier.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "layout/offset_table.hpp"
#include "local_buffer.hpp"

namespace tenon::cpu {
namespace {

/// Long rows of a buffer take an odd number of cache lines, so that they do not collide in the
/// cache.
std::int64_t pitch_of(std::int64_t bytes) {
  return bytes < 2 * cache_line ? bytes : round_up_to_lines(bytes) | cache_line;
}

std::int64_t buffer_bytes(const Plan& plan) {
  if (!plan.buffered || (plan.gather == Gather::none && !plan.packed_source)) return 0;
  return plan.row_blocks.max_length() *
         pitch_of(plan.column_blocks.max_length() * plan.unit_bytes());
}

/// One thread's buffers and offset lists.
class TileCopier {
 public:
  TileCopier(const TileJob& job, Byte* buffer);

  void copy_tiles(std::int64_t begin, std::int64_t end);

 private:
  /// Of the pieces in which converted units pass through a buffer, if they have gaps between them.
  static constexpr std::int64_t piece_bytes = 4096;

  void select_columns(std::int64_t block);
  void copy_tile(std::int64_t in, Byte* out);
  void copy_through_buffer(std::int64_t in, Byte* out);
  void gather(std::int64_t in, Byte* out, const TileOffsets& tile, std::int64_t out_step) const;
  void gather_nibbles(std::int64_t in, Byte* out, const TileOffsets& tile,
                      std::int64_t out_step) const;
  void unpack_run(std::int64_t in, Byte* out, std::int64_t count) const;

  /// Converts `count` gathered units into the destination.
  void write(const Byte* units, Byte* out, std::int64_t count);

  std::int64_t out_bytes(std::int64_t units) const {
    return plan_.out_gap_step != 0 ? units * plan_.out_gap_step : units * out_unit_bits_ >> 3;
  }

  const TileJob& job_;
  const Plan& plan_;
  const std::int64_t unit_bytes_;
  const std::int64_t out_unit_bits_;
  std::array<Byte, 16> nibbles_;

  OffsetTable rows_;
  OffsetTable columns_;
  TileOffsets tile_;

  std::int64_t pitch_ = 0;
  OffsetList buffer_rows_;
  mutable OffsetList unpacked_columns_;
  Byte* buffer_;
  alignas(cache_line) Byte converted_[4 * piece_bytes];
};

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffers are written before each use.
TileCopier::TileCopier(const TileJob& job, Byte* buffer)
    : job_(job),
      plan_(job.plan),
      unit_bytes_(plan_.unit_bytes()),
      out_unit_bits_(plan_.unit * bits_of(job.converters.direct.to())),
      rows_(plan_.rows, plan_.row_blocks, true, 0),
      columns_(plan_.columns, plan_.column_blocks, false, plan_.by_columns ? columns_ahead : 0),
      tile_{0, 0, rows_.in, columns_.in, rows_.out, plan_.by_columns, plan_.level},
      buffer_(buffer) {
  if (plan_.packed_source)
    nibbles_ = nibble_table(job.converters.unpack->from(), job.converters.unpack->to(), false);
}

void TileCopier::copy_tiles(std::int64_t begin, std::int64_t end) {
  const Blocks& columns = plan_.column_blocks;
  const Blocks& rows = plan_.row_blocks;
  std::int64_t column = 0;
  std::int64_t row = 0;
  std::int64_t outer = 0;
  std::int64_t outer_in[4] = {};
  std::int64_t outer_out[4] = {};
  if (begin != 0) {
    column = begin % columns.count;
    row = begin / columns.count % rows.count;
    outer = begin / columns.count / rows.count;
    if (outer != 0) plan_.outer.offsets(outer, 1, outer_in, outer_out);
  }
  for (std::int64_t tile = begin;;) {
    rows_.select(row);
    tile_.rows = rows_.length;
    select_columns(column);
    copy_tile(job_.in_offset + outer_in[0] + rows_.in_base + columns_.in_base,
              job_.out + outer_out[0] + rows_.out_base + out_bytes(column * columns.size));
    if (++tile == end) return;
    if (++column < columns.count) continue;
    column = 0;
    if (++row < rows.count) continue;
    row = 0;
    plan_.outer.offsets(++outer, 1, outer_in, outer_out);
  }
}

void TileCopier::select_columns(std::int64_t block) {
  tile_.columns = plan_.column_blocks.length(block);
  if (!plan_.lists_columns()) {
    columns_.in_base = block * plan_.column_blocks.size * plan_.columns.first().in;
  } else if (columns_.select(block) && plan_.by_columns) {
    // After the last columns come the first ones again, for the next rows.
    const std::int64_t next_rows = plan_.row_blocks.size * plan_.rows.first().in;
    for (std::int64_t i = columns_.listed; i < plan_.column_blocks.max_length() + columns_ahead;
         ++i) {
      columns_.in[i] = columns_.in[i - columns_.listed] + next_rows;
    }
  }
}

void TileCopier::copy_tile(std::int64_t in, Byte* out) {
  const auto starts_inside_a_byte = [&](std::int64_t row) { return (in + row) % 2 != 0; };
  if (plan_.gather == Gather::none &&
      !(plan_.packed_source &&
        std::any_of(rows_.in, rows_.in + tile_.rows, starts_inside_a_byte))) {
    const int shift = plan_.packed_source ? 1 : 0;
    for (std::int64_t row = 0; row < tile_.rows; ++row) {
      job_.converters.direct.run(job_.in + ((in + rows_.in[row]) >> shift), out + rows_.out[row],
                                 tile_.columns, plan_.stream);
    }
    return;
  }
  plan_.buffered ? copy_through_buffer(in, out) : gather(in, out, tile_, out_bytes(1));
}

void TileCopier::copy_through_buffer(std::int64_t in, Byte* out) {
  // Rows that are neighbours in the destination are neighbours in the buffer, and written as one.
  const std::int64_t row_bytes = out_bytes(tile_.columns);
  const std::int64_t* const out_rows = rows_.out;
  const bool joins = plan_.rows.rank() > 0 && plan_.rows.first().out == row_bytes;
  const std::int64_t pitch =
      joins ? tile_.columns * unit_bytes_ : pitch_of(tile_.columns * unit_bytes_);
  if (std::exchange(pitch_, pitch) != pitch)
    list_steps(buffer_rows_, 0, pitch, plan_.row_blocks.max_length());
  TileOffsets buffered = tile_;
  buffered.out_rows = buffer_rows_;
  gather(in, buffer_, buffered, unit_bytes_);

  constexpr std::int64_t rows_ahead = 4;
  for (std::int64_t first = 0, next = 0; first < tile_.rows; first = next) {
    next = joins && plan_.rows.rank() == 1 ? tile_.rows : first + 1;
    while (joins && next < tile_.rows && out_rows[next] - out_rows[next - 1] == row_bytes) ++next;
    if (plan_.stream && !joins && first + rows_ahead < tile_.rows) {
      // The lines that a row shares with its neighbours must be read before they are written.
      const Byte* const start = out + out_rows[first + rows_ahead];
      for (const Byte* const edge : {start, start + row_bytes}) {
        if (reinterpret_cast<std::uintptr_t>(edge) % cache_line != 0) __builtin_prefetch(edge, 1);
      }
    }
    write(buffer_ + first * pitch, out + out_rows[first], (next - first) * tile_.columns);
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
               tile.columns * step);
      }
      return;
    }
    case Gather::deinterleave: {
      const std::int64_t channels = plan_.rows.first().extent;
      const PlaneKernel kernel = kernels.deinterleave[log2_of(unit_bytes_)][channels - 2];
      for (std::int64_t row = 0; row < tile.rows; row += channels) {
        kernel(from + tile.in_rows[row], tile.out_rows[1] - tile.out_rows[0],
               out + tile.out_rows[row], tile.columns * unit_bytes_);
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

void TileCopier::write(const Byte* units, Byte* out, std::int64_t count) {
  if (plan_.out_gap_step == 0)
    return job_.converters.gathered.run(units, out, count * plan_.unit, plan_.stream);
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
  const std::int64_t unpacked_bytes =
      plan.packed_source ? plan.row_blocks.max_length() * plan.column_blocks.max_length() : 0;
  const LocalBuffer memory(std::int64_t{sizeof(TileCopier)} + buffer_bytes(plan) + unpacked_bytes);
  (new (memory.data()) TileCopier(job, memory.data() + sizeof(TileCopier)))->copy_tiles(begin, end);
  if (plan.stream) finish_streaming();
}

}  // namespace tenon::cpu
