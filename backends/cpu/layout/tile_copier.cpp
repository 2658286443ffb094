#include "layout/tile_copier.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tenon::cpu {
namespace {

int log2_of(std::int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }

/// An odd number of cache lines, so that the rows of a buffer do not collide in the cache.
std::int64_t padded_pitch(std::int64_t bytes) {
  return ((bytes + cache_line - 1) & -cache_line) | cache_line;
}

RowKernel row_kernel_for(const Plan& plan, const LayoutKernels& kernels) {
  const std::int64_t unit = plan.unit_bytes();
  const std::int64_t step = plan.columns.first().in;
  if (plan.gather != Gather::step || unit > 8 || (unit & (unit - 1)) != 0 ||
      (step & (unit - 1)) != 0 || step < -unit || step > 4 * unit) {
    return nullptr;
  }
  return kernels.gather_row[(step >> log2_of(unit)) + 1][log2_of(unit)];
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
  if (plan_.out_gap_step == 0) row_kernel_ = row_kernel_for(plan_, job.kernels);
  // Only the row kernels can stream, and units with gaps between them cannot be streamed.
  gathers_into_destination_ = job.gathered.keeps_bits() &&
                              (!plan_.stream || row_kernel_ != nullptr || plan_.out_gap_step != 0);
  if (plan_.packed_source) nibbles_ = nibble_table(job.unpack->from(), job.unpack->to(), false);
  if (!plan_.lists_columns()) return;
  const std::int64_t height = plan_.row_blocks.longest();
  const std::int64_t width = plan_.column_blocks.longest();
  if (!gathers_into_destination_) buffer_bytes_ = height * padded_pitch(width * unit_bytes_);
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
  std::int64_t listed_outer = -1;
  std::int64_t outer_in = 0;
  std::int64_t outer_out = 0;
  for (std::int64_t tile = begin; tile < end; ++tile) {
    tile_.rows = rows.length(row);
    tile_.columns = columns.length(column);
    const std::int64_t first_column = column * columns.size;
    if (std::exchange(listed_outer, outer) != outer)
      plan_.outer.offsets(outer, 1, &outer_in, &outer_out);
    if (std::exchange(listed_row, row) != row) {
      plan_.rows.offsets(row * rows.size, tile_.rows, in_rows_, out_rows_);
    }
    const std::int64_t in = job_.in_offset + outer_in;
    Byte* const out = job_.out + outer_out + out_bytes(first_column);
    if (plan_.lists_columns()) {
      if (std::exchange(listed_column, column) != column) {
        plan_.columns.offsets(first_column, tile_.columns, in_columns_, nullptr);
      }
      copy_listed_tile(in, out);
    } else {
      const std::int64_t start = in + first_column * plan_.columns.first().in;
      for (std::int64_t i = 0; i < tile_.rows; ++i) {
        copy_row(start + in_rows_[i], out + out_rows_[i], tile_.columns);
      }
    }
    if (++column < columns.count) continue;
    column = 0;
    if (++row < rows.count) continue;
    row = 0;
    ++outer;
  }
}

void TileCopier::copy_row(std::int64_t in, Byte* out, std::int64_t count) {
  if (plan_.gather == Gather::none && !(plan_.packed_source && in % 2 != 0)) {
    return job_.direct.run(job_.in + (plan_.packed_source ? in / 2 : in), out, count, plan_.stream);
  }
  if (gathers_into_destination_) return gather_row(in, out, count, plan_.stream);
  const std::int64_t piece = unit_bytes_ * count <= 2 * piece_bytes
                                 ? count
                                 : std::bit_floor(std::uint64_t(piece_bytes / unit_bytes_));
  for (std::int64_t first = 0; first < count;) {
    const std::int64_t length = count - first < 2 * piece ? count - first : piece;
    gather_row(in + first * plan_.columns.first().in, buffer_, length, false);
    write(buffer_, out + out_bytes(first), length);
    first += length;
  }
}

void TileCopier::gather_row(std::int64_t in, Byte* out, std::int64_t count, bool stream) const {
  if (plan_.packed_source) return unpack_run(in, out, count);
  const Byte* const from = job_.in + in;
  if (plan_.gather == Gather::interleave) {
    return job_.kernels.interleave[plan_.unit - 2][log2_of(plan_.element_bytes)](
        from, plan_.plane_step, out, count);
  }
  const std::int64_t step = plan_.columns.first().in;
  const std::int64_t out_step = gathers_into_destination_ ? out_bytes(1) : unit_bytes_;
  const auto one_by_one = [&](std::int64_t first, std::int64_t length) {
    step_(from + first * step, step, out + first * out_step, out_step, length, unit_bytes_);
  };
  if (row_kernel_ == nullptr) return one_by_one(0, count);
  // The kernel would read past the last element.
  if (step > unit_bytes_) one_by_one(--count, 1);
  const int shift = log2_of(unit_bytes_);
  cover(
      {count, job_.kernels.vector_bytes >> shift, 1, shift + 3}, out, stream,
      [&](std::int64_t first, std::int64_t length, bool streams) {
        row_kernel_(from + first * step, out + (first << shift), length << shift, streams);
      },
      one_by_one);
}

void TileCopier::unpack_run(std::int64_t in, Byte* out, std::int64_t count) const {
  if (in % 2 != 0) {
    *out++ = nibbles_[job_.in[in++ >> 1] >> 4];
    --count;
  }
  job_.unpack->run(job_.in + in / 2, out, count, false);
}

void TileCopier::copy_listed_tile(std::int64_t in, Byte* out) {
  if (gathers_into_destination_) return gather_listed_tile(in, out, tile_, out_bytes(1));

  // Rows that are neighbours in the destination are neighbours in the buffer, and written as one.
  const std::int64_t row_bytes = out_bytes(tile_.columns);
  const bool joins = tile_.rows > 1 && out_rows_[1] - out_rows_[0] == row_bytes;
  const std::int64_t pitch =
      joins ? tile_.columns * unit_bytes_ : padded_pitch(tile_.columns * unit_bytes_);
  for (std::int64_t row = 0; row < tile_.rows; ++row) buffer_rows_[row] = row * pitch;
  TileOffsets buffered = tile_;
  buffered.out_rows = buffer_rows_;
  gather_listed_tile(in, buffer_, buffered, unit_bytes_);

  for (std::int64_t first = 0, next = 0; first < tile_.rows; first = next) {
    do {
      ++next;
    } while (joins && next < tile_.rows && out_rows_[next] - out_rows_[next - 1] == row_bytes);
    write(buffer_ + first * pitch, out + out_rows_[first], (next - first) * tile_.columns);
  }
}

void TileCopier::gather_listed_tile(std::int64_t in, Byte* out, const TileOffsets& tile,
                                    std::int64_t out_step) {
  const bool transposes = plan_.gather == Gather::transpose;
  const TileKernel kernel = transposes ? job_.kernels.transpose[log2_of(unit_bytes_)]
                                       : job_.kernels.gather_kernel(unit_bytes_);
  if (!plan_.packed_source) {
    return kernel(job_.in + in + (transposes ? in_rows_[0] : 0), out, tile, unit_bytes_, out_step);
  }
  if (transposes) {
    Byte* const unpacked = buffer_ + buffer_bytes_;
    std::int64_t columns[most_listed];
    for (std::int64_t column = 0; column < tile.columns; ++column) {
      columns[column] = column * tile.rows;
      unpack_run(in + in_rows_[0] + in_columns_[column], unpacked + columns[column], tile.rows);
    }
    return kernel(unpacked, out, {tile.rows, tile.columns, nullptr, columns, tile.out_rows}, 1, 1);
  }
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    for (std::int64_t column = 0; column < tile.columns; ++column) {
      const std::int64_t at = in + in_rows_[row] + in_columns_[column];
      out[tile.out_rows[row] + column * out_step] =
          nibbles_[job_.in[at >> 1] >> (at & 1) * 4 & 0xF];
    }
  }
}

void TileCopier::write(const Byte* units, Byte* out, std::int64_t count) {
  if (plan_.out_gap_step == 0)
    return job_.gathered.run(units, out, count * plan_.unit, plan_.stream);
  const std::int64_t out_unit = out_unit_bits_ / 8;
  const StepKernel scatter = job_.kernels.step_kernel(out_unit);
  const std::int64_t piece = std::max<std::int64_t>(piece_bytes / out_unit, 1);
  for (std::int64_t first = 0; first < count; first += piece) {
    const std::int64_t length = std::min(piece, count - first);
    job_.gathered.run(units + first * unit_bytes_, converted_, length * plan_.unit, false);
    scatter(converted_, out_unit, out + out_bytes(first), plan_.out_gap_step, length, out_unit);
  }
}

}  // namespace tenon::cpu
