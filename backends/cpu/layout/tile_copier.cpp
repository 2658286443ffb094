#include "layout/tile_copier.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "layout/steps.hpp"

namespace tenon::cpu {
namespace {

/// Long rows of a buffer take an odd number of cache lines, so that they do not collide in the
/// cache.
std::int64_t pitch_of(std::int64_t bytes) {
  return bytes < 2 * cache_line ? bytes : ((bytes + cache_line - 1) & -cache_line) | cache_line;
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffers are written before each use.
TileCopier::TileCopier(const TileJob& job)
    : job_(job),
      plan_(job.plan),
      unit_bytes_(plan_.unit_bytes()),
      out_unit_bits_(plan_.unit * bits_of(job.direct.to())),
      step_(job.kernels.step_kernel(unit_bytes_)),
      tile_{0, 0, in_rows_, in_columns_, out_rows_},
      buffer_(small_buffer_) {
  if (plan_.packed_source) {
    nibbles_ = nibble_table(job.unpack->from(), job.unpack->to(), false);
  } else if (!plan_.buffered || plan_.gather == Gather::none) {
    return;
  }
  const std::int64_t height = plan_.row_blocks.longest();
  const std::int64_t width = plan_.column_blocks.longest();
  if (plan_.buffered) buffer_bytes_ = height * pitch_of(width * unit_bytes_);
  const std::int64_t needed = buffer_bytes_ + (plan_.packed_source ? height * width : 0);
  if (needed > small_tile_bytes) {
    large_buffer_ = std::make_unique_for_overwrite<Byte[]>(needed + cache_line);
    buffer_ = large_buffer_.get();
    buffer_ += -reinterpret_cast<std::uintptr_t>(buffer_) % cache_line;
  }
}

void TileCopier::copy_tiles(std::int64_t begin, std::int64_t end) {
  const Blocks& columns = plan_.column_blocks;
  const Blocks& rows = plan_.row_blocks;
  std::int64_t column = 0;
  std::int64_t row = 0;
  std::int64_t outer = 0;
  if (begin != 0) {
    column = begin % columns.count;
    row = begin / columns.count % rows.count;
    outer = begin / columns.count / rows.count;
  }
  std::int64_t listed_column = -1;
  std::int64_t listed_row = -1;
  std::int64_t listed_outer = 0;
  std::int64_t outer_in[4] = {};
  std::int64_t outer_out[4] = {};
  for (std::int64_t tile = begin; tile < end; ++tile) {
    tile_.rows = rows.length(row);
    tile_.columns = columns.length(column);
    const std::int64_t first_column = column * columns.size;
    if (std::exchange(listed_outer, outer) != outer)
      plan_.outer.offsets(outer, 1, outer_in, outer_out);
    if (std::exchange(listed_row, row) != row) {
      plan_.rows.offsets(row * rows.size, tile_.rows, in_rows_, out_rows_);
    }
    const std::int64_t in = job_.in_offset + outer_in[0];
    Byte* const out = job_.out + outer_out[0] + out_bytes(first_column);
    if (plan_.lists_columns() && std::exchange(listed_column, column) != column) {
      plan_.columns.offsets(first_column, tile_.columns, in_columns_, nullptr);
    }
    copy_tile(plan_.lists_columns() ? in : in + first_column * plan_.columns.first().in, out);
    if (++column < columns.count) continue;
    column = 0;
    if (++row < rows.count) continue;
    row = 0;
    ++outer;
  }
}

void TileCopier::copy_tile(std::int64_t in, Byte* out) {
  const auto starts_inside_a_byte = [&](std::int64_t row) { return (in + row) % 2 != 0; };
  if (plan_.gather == Gather::none &&
      !(plan_.packed_source &&
        std::any_of(in_rows_, in_rows_ + tile_.rows, starts_inside_a_byte))) {
    const int shift = plan_.packed_source ? 1 : 0;
    for (std::int64_t row = 0; row < tile_.rows; ++row) {
      job_.direct.run(job_.in + ((in + in_rows_[row]) >> shift), out + out_rows_[row],
                      tile_.columns, plan_.stream);
    }
    return;
  }
  if (!plan_.buffered) return gather(in, out, tile_, out_bytes(1));

  // Rows that are neighbours in the destination are neighbours in the buffer, and written as one.
  const std::int64_t row_bytes = out_bytes(tile_.columns);
  const bool joins = tile_.rows > 1 && out_rows_[1] - out_rows_[0] == row_bytes;
  const std::int64_t pitch =
      joins ? tile_.columns * unit_bytes_ : pitch_of(tile_.columns * unit_bytes_);
  list_steps(buffer_rows_, 0, pitch, tile_.rows);
  TileOffsets buffered = tile_;
  buffered.out_rows = buffer_rows_;
  gather(in, buffer_, buffered, unit_bytes_);

  for (std::int64_t first = 0, next = 0; first < tile_.rows; first = next) {
    do {
      ++next;
    } while (joins && next < tile_.rows && out_rows_[next] - out_rows_[next - 1] == row_bytes);
    write(buffer_ + first * pitch, out + out_rows_[first], (next - first) * tile_.columns);
  }
}

void TileCopier::gather(std::int64_t in, Byte* out, const TileOffsets& tile,
                        std::int64_t out_step) const {
  if (plan_.packed_source) return gather_nibbles(in, out, tile, out_step);
  const LayoutKernels& kernels = job_.kernels;
  const Byte* const from = job_.in + in;
  switch (plan_.gather) {
    case Gather::shuffle: return kernels.shuffle(from, out, tile, plan_.shuffle);
    case Gather::table:
      return kernels.gather_kernel(unit_bytes_)(from, out, tile, unit_bytes_, out_step);
    case Gather::transpose:
      return kernels.transpose[log2_of(unit_bytes_)](from + in_rows_[0], out, tile, unit_bytes_,
                                                     out_step);
    default:
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        gather_row(from + in_rows_[row], out + tile.out_rows[row], tile.columns, out_step);
      }
  }
}

void TileCopier::gather_row(const Byte* in, Byte* out, std::int64_t count,
                            std::int64_t out_step) const {
  if (plan_.gather == Gather::interleave) {
    return job_.kernels.interleave[plan_.unit - 2][log2_of(plan_.element_bytes)](
        in, plan_.plane_step, out, count);
  }
  const std::int64_t step = plan_.columns.first().in;
  if (plan_.row_kernel == nullptr) return step_(in, step, out, out_step, count, unit_bytes_);
  gather_steps(job_.kernels, plan_.row_kernel, {in, step, unit_bytes_, count}, out,
               plan_.stream && !plan_.buffered);
}

void TileCopier::gather_nibbles(std::int64_t in, Byte* out, const TileOffsets& tile,
                                std::int64_t out_step) const {
  if (plan_.gather == Gather::transpose) {
    Byte* const unpacked = buffer_ + buffer_bytes_;
    std::int64_t columns[most_listed];
    for (std::int64_t column = 0; column < tile.columns; ++column) {
      columns[column] = column * tile.rows;
      unpack_run(in + in_rows_[0] + in_columns_[column], unpacked + columns[column], tile.rows);
    }
    return job_.kernels.transpose[0](
        unpacked, out, {tile.rows, tile.columns, nullptr, columns, tile.out_rows}, 1, 1);
  }
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    Byte* const to = out + tile.out_rows[row];
    if (plan_.gather == Gather::none) {
      unpack_run(in + in_rows_[row], to, tile.columns);
      continue;
    }
    for (std::int64_t column = 0; column < tile.columns; ++column) {
      const std::int64_t at = in + in_rows_[row] + in_columns_[column];
      to[column * out_step] = nibbles_[job_.in[at >> 1] >> (at & 1) * 4 & 0xF];
    }
  }
}

void TileCopier::unpack_run(std::int64_t in, Byte* out, std::int64_t count) const {
  if (in % 2 != 0) {
    *out++ = nibbles_[job_.in[in++ >> 1] >> 4];
    --count;
  }
  job_.unpack->run(job_.in + in / 2, out, count, false);
}

void TileCopier::write(const Byte* units, Byte* out, std::int64_t count) {
  if (plan_.out_gap_step == 0)
    return job_.gathered.run(units, out, count * plan_.unit, plan_.stream);
  const std::int64_t out_unit = out_unit_bits_ / 8;
  const ShufflePattern spread =
      fit_shuffle(job_.kernels, 1, {out_unit, 1, 1}, {count, out_unit, plan_.out_gap_step});
  const StepKernel scatter = job_.kernels.step_kernel(out_unit);
  const std::int64_t piece = std::max<std::int64_t>(piece_bytes >> log2_of(out_unit), 1);
  const std::int64_t start = 0;
  for (std::int64_t first = 0; first < count; first += piece) {
    const std::int64_t length = std::min(piece, count - first);
    job_.gathered.run(units + first * unit_bytes_, converted_, length * plan_.unit, false);
    if (spread.columns_at_once >= 4) {
      job_.kernels.shuffle(converted_, out + out_bytes(first), {1, length, &start, nullptr, &start},
                           spread);
    } else {
      scatter(converted_, out_unit, out + out_bytes(first), plan_.out_gap_step, length, out_unit);
    }
  }
}

}  // namespace tenon::cpu
