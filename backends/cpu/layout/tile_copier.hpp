// Gathers, converts and writes the tiles of a plan.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "convert/converter.hpp"
#include "layout/offset_table.hpp"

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
  std::atomic<bool> out_of_memory{false};
  Plan plan;
};

/// One thread's buffers and offset lists.
class TileCopier {
 public:
  explicit TileCopier(const TileJob& job);

  void copy_tiles(std::int64_t begin, std::int64_t end);

 private:
  /// Of the pieces in which converted units pass through a buffer, if they have gaps between them.
  static constexpr std::int64_t piece_bytes = 4096;
  static constexpr std::int64_t small_tile_bytes = 24 << 10;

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
  std::int64_t buffer_bytes_ = 0;
  Byte* buffer_ = nullptr;
  std::unique_ptr<Byte[]> large_buffer_;
  alignas(cache_line) Byte small_buffer_[small_tile_bytes];
  alignas(cache_line) Byte converted_[4 * piece_bytes];
};

}  // namespace tenon::cpu
