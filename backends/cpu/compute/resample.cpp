// Pooling and resizing, a tile at a time: down the rows into a buffer of f32, then across it. A
// line is a row of the output, counted through all the planes.
#include <algorithm>

#include "compute/jobs.hpp"
#include "compute/window_tables.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t f32_size = sizeof(float);

/// How the pass across a tile fills its vectors.
enum class Lanes {
  channels,  ///< A pixel is a run of them.
  columns,   ///< Neighbouring windows are near each other, and are picked by shuffles.
  lines,     ///< The tile is transposed, which makes a column a run.
};

Lanes choose_lanes(const ResampleJob& job, std::int64_t lanes) {
  constexpr std::int64_t max_shuffled_window = 32;  // It bounds the tables.
  // One line repays neither tables nor a transposition.
  if (job.depth >= lanes || job.planes * job.rows.outputs == 1) return Lanes::channels;
  if (window_of(job.columns) <= max_shuffled_window && ShuffleTables::fit(job, lanes)) {
    return Lanes::columns;
  }
  return 2 * job.depth >= lanes ? Lanes::channels : Lanes::lines;
}

class Resampler {
 public:
  Resampler(const ComputeContext& context, const ResampleJob& job)
      : context_(context),
        job_(job),
        size_(size_of(job.input.dtype)),
        lines_(job.planes * job.rows.outputs),
        line_length_(job.columns.outputs * job.depth),
        lanes_(choose_lanes(job, context.kernels.f32_lanes)) {
    choose_tiles();
    for (std::int64_t strip = 0; strip < strips_; ++strip) {
      max_reach_ = std::max(max_reach_, reach_of(job.columns, columns_of(strip)).size());
    }
    const std::int64_t run = lanes_ == Lanes::channels ? job.depth : line_length_;
    const std::int64_t inputs = job.planes * job.rows.inputs * job.columns.inputs * job.depth;
    prefetches_ = context.should_stream(2 * inputs * size_);
    streams_ = lanes_ != Lanes::lines && run * size_ % cache_line == 0 &&
               bytes_to_next_line(address_of(job.output)) == 0 &&
               context.should_stream((inputs + lines_ * line_length_) * size_);
  }

  void run() const {
    const std::int64_t in_reads = job_.columns.inputs * job_.rows.max_taps;
    const std::int64_t buffer_reads = job_.columns.outputs * (job_.columns.max_taps + 1);
    const std::int64_t line_bytes = (in_reads + buffer_reads) * job_.depth * f32_size;
    const Cost cost(lines_ * (nanoseconds_to_move(line_bytes) + 4), Tuning::op_setup);
    const ShuffleTables tables(job_, context_.kernels.f32_lanes, tile_columns_);
    const std::int64_t second_part = lanes_ == Lanes::columns ? tables.bytes()
                                     : lanes_ == Lanes::lines ? buffer_bytes()
                                                              : 0;
    ScratchPool pool(job_.context, buffer_bytes() + second_part);
    const std::int64_t bands = divide_up(lines_, tile_lines_);
    context_.parallel_for(bands * strips_, cost, [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease lease(pool);
      Tile tile{.buffer = lease.data()};
      for (std::int64_t number = begin; number < end; ++number) {
        // Whole lines read the memory in order, but each strip has its own tables.
        const bool by_strips = lanes_ == Lanes::columns;
        const std::int64_t line = (by_strips ? number % bands : number / strips_) * tile_lines_;
        const Range columns = columns_of(by_strips ? number / bands : number % strips_);
        tile.lines = {line, std::min(line + tile_lines_, lines_)};
        if (columns.end != tile.columns.end) {
          tile.columns = columns;
          tile.reach = reach_of(job_.columns, columns);
          Byte* const memory = tile.buffer + buffer_bytes();
          if (by_strips) tile.shuffle = tables.make(columns, tile.reach.begin, memory);
        }
        run_tile(tile);
      }
      if (streams_) finish_streaming();
    });
  }

 private:
  struct Tile {
    Byte* buffer;
    Range lines{};
    Range columns{};
    Range reach{};  ///< The input's columns.
    ShufflePass shuffle{};
  };

  void choose_tiles() {
    constexpr std::int64_t cached_bytes = 16 << 10;  // Well within the first-level cache.
    const std::int64_t lanes = context_.kernels.f32_lanes;
    const std::int64_t window = window_of(job_.columns);
    const std::int64_t pixel_bytes = job_.depth * f32_size;
    // The kernels take four vectors or lines at once. Long windows leave room for fewer.
    const std::int64_t room = context_.tuning.l2_bytes / 4 / (window * pixel_bytes);
    tile_lines_ =
        std::clamp<std::int64_t>(room, 1, std::min(lanes_ == Lanes::lines ? 4 * lanes : 4, lines_));
    // No fewer than 8 windows, so that few columns are read by two tiles.
    const std::int64_t pixels =
        std::max(cached_bytes / (buffered_lines() * pixel_bytes), 8 * window);
    const std::int64_t spacing = divide_up(job_.columns.inputs, job_.columns.outputs);
    tile_columns_ = even_share(job_.columns.outputs, divide_up(pixels, spacing),
                               lanes_ == Lanes::columns ? cache_line : 1);
    strips_ = divide_up(job_.columns.outputs, tile_columns_);
    if (lanes_ != Lanes::lines) {
      tile_lines_ *= std::clamp<std::int64_t>(pixels / (tile_columns_ * spacing) / 2, 1, 16);
    }
  }

  std::int64_t buffered_lines() const { return lanes_ == Lanes::channels ? 1 : tile_lines_; }

  /// With room for what shuffles read past the last line.
  std::int64_t buffer_bytes() const {
    const std::int64_t pixels = std::max(max_reach_, tile_columns_) * buffered_lines();
    const std::int64_t spare = lanes_ == Lanes::columns ? window_of(job_.columns) : 0;
    return round_up_to_lines((pixels + spare) * job_.depth * f32_size) + 2 * cache_line;
  }

  Range columns_of(std::int64_t strip) const {
    return {strip * tile_columns_, std::min((strip + 1) * tile_columns_, job_.columns.outputs)};
  }

  void run_tile(Tile& tile) const {
    const auto& [buffer, lines, columns, reach, shuffle] = tile;
    const Matrix output = Matrix{job_.output.dtype, address_of(job_.output), line_length_}.from(
        lines.begin, columns.begin * job_.depth);
    const std::int64_t count = lines.size();
    const std::int64_t length = reach.size() * job_.depth;
    switch (lanes_) {
      case Lanes::channels:
        for (std::int64_t line = lines.begin; line < lines.end; ++line) {
          across(columns, reach, job_.depth, line_in_f32(line, reach, buffer),
                 output.from(line - lines.begin, 0).address);
        }
        return;
      case Lanes::columns:
        down(lines, reach, buffer);
        tile.shuffle.in = buffer;
        tile.shuffle.in_stride = length * f32_size;
        tile.shuffle.out = output.address;
        tile.shuffle.out_stride = line_length_ * size_;
        tile.shuffle.lines = count;
        tile.shuffle.stream = streams_;
        return context_.images.shuffle_to[slot(output.dtype)](shuffle);
      case Lanes::lines: {
        Byte* const other = buffer + buffer_bytes();
        down(lines, reach, buffer);
        context_.copy(count, length, {DType::f32, other, 1, count}, {DType::f32, buffer, length});
        across(columns, reach, job_.depth * count, other, buffer);
        context_.copy(count, columns.size() * job_.depth, output, {output.dtype, buffer, 1, count});
      }
    }
  }

  /// The `reach` of one line: the input itself if the line is just a row of f32, and else `buffer`.
  const Byte* line_in_f32(std::int64_t line, Range reach, Byte* buffer) const {
    const AxisWindows& rows = job_.rows;
    if (job_.input.dtype != DType::f32 || rows.max_taps != 1 || rows.weights.memory != nullptr) {
      down({line, line + 1}, reach, buffer);
      return buffer;
    }
    const std::int64_t own = line % rows.outputs;
    const std::int64_t row =
        line / rows.outputs * rows.inputs + reach_of(rows, {own, own + 1}).begin;
    return address_of(job_.input, (row * job_.columns.inputs + reach.begin) * job_.depth);
  }

  /// Writes the `reach` of each of `lines`, with no gaps.
  void down(Range lines, Range reach, Byte* out) const {
    const AxisWindows& rows = job_.rows;
    const std::int64_t row_length = job_.columns.inputs * job_.depth;
    std::int64_t plane = lines.begin / rows.outputs;
    for (std::int64_t line = lines.begin; line < lines.end; ++plane) {
      const std::int64_t row = line - plane * rows.outputs;
      WindowPass pass = pass_over(rows, {row, std::min(row + lines.end - line, rows.outputs)});
      pass.in = address_of(job_.input, plane * rows.inputs * row_length + reach.begin * job_.depth);
      pass.in_stride = row_length * size_;
      pass.prefetches = prefetches_;
      pass.length = reach.size() * job_.depth;
      pass.out_stride = pass.length * f32_size;
      pass.out = out + (line - lines.begin) * pass.out_stride;
      context_.images.windows_from[slot(job_.input.dtype)](pass);
      line += pass.outputs;
    }
  }

  /// Each column is a run of `length` elements, with no gaps on either side.
  void across(Range columns, Range reach, std::int64_t length, const Byte* in, Byte* out) const {
    WindowPass pass = pass_over(job_.columns, columns);
    pass.in = in;
    pass.origin = reach.begin;
    pass.in_stride = length * f32_size;
    pass.length = length;
    pass.out = out;
    pass.out_stride = length * size_;
    pass.is_signal = lines_ == 1 && job_.depth == 1;
    pass.stream = streams_;
    context_.images.windows_to[slot(job_.output.dtype)](pass);
  }

  const ComputeContext& context_;
  const ResampleJob& job_;
  std::int64_t size_;
  std::int64_t lines_;
  std::int64_t line_length_;
  Lanes lanes_;
  bool prefetches_;
  bool streams_;
  std::int64_t tile_lines_ = 0;
  std::int64_t tile_columns_ = 0;
  std::int64_t strips_ = 0;
  std::int64_t max_reach_ = 0;
};

}  // namespace

void run(const ComputeContext& context, const ResampleJob& job) { Resampler(context, job).run(); }

}  // namespace tenon::cpu
