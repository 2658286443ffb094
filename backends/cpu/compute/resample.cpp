// Pooling and resizing, a tile at a time: down the rows into a buffer of f32, then across it. A
// line is a row of the output, counted through all the planes.
//
// One kernel does both passes, and it needs each position to be a run of elements. With many
// channels, a pixel is one. Otherwise the tile is transposed, and its lines take the lanes.
#include <algorithm>

#include "compute/jobs.hpp"
#include "simd/image_kernels.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t f32_size = sizeof(float);

/// The inputs that the windows of `outputs` reach. With dilation they are not in order.
Range reach_of(const AxisWindows& axis, Range outputs) {
  const auto* const ranges = reinterpret_cast<const std::int64_t*>(address_of(axis.ranges));
  Range reach{axis.inputs, 0};
  for (std::int64_t i = outputs.begin; i < outputs.end; ++i) {
    reach.begin = std::min(reach.begin, ranges[2 * i]);
    reach.end = std::max(reach.end, ranges[2 * i] + (ranges[2 * i + 1] - 1) * axis.step + 1);
  }
  return reach;
}

/// With the tables filled in.
WindowPass pass_over(const AxisWindows& axis, Range outputs) {
  WindowPass pass{};
  pass.outputs = outputs.size();
  pass.step = axis.step;
  pass.ranges = reinterpret_cast<const std::int64_t*>(address_of(axis.ranges, 2 * outputs.begin));
  if (axis.weights.memory == nullptr) return pass;
  std::copy_n(axis.weights.strides, 2, pass.weight_strides);
  pass.weights = reinterpret_cast<const float*>(
      address_of(axis.weights, outputs.begin * pass.weight_strides[0]));
  return pass;
}

class Resampler {
 public:
  Resampler(const ComputeContext& context, const ResampleJob& job)
      : context_(context),
        job_(job),
        size_(size_of(job.input.dtype)),
        lines_(job.planes * job.rows.outputs),
        transposes_(job.depth < std::min<std::int64_t>(context.kernels.f32_lanes, 8)) {
    const AxisWindows& axis = job.columns;
    const std::int64_t window = (axis.max_taps - 1) * axis.step + 1;
    const std::int64_t pixel_bytes = job.depth * f32_size;
    // Four vectors of lines, unless their windows would outgrow the second-level cache.
    const std::int64_t max_lines = transposes_ ? 4 * context.kernels.f32_lanes : 4;
    tile_lines_ = std::clamp<std::int64_t>(context.tuning.l2_bytes / 4 / (window * pixel_bytes), 1,
                                           std::min(max_lines, lines_));
    // No fewer than 8 windows, so that few columns are read by two tiles.
    const std::int64_t pixels =
        std::max(buffer_bytes / (buffered_lines() * pixel_bytes), 8 * window);
    const std::int64_t spacing = divide_up(axis.inputs, axis.outputs);
    tile_columns_ = even_share(axis.outputs, divide_up(pixels, spacing), 1);
    strips_ = divide_up(axis.outputs, tile_columns_);
    for (std::int64_t strip = 0; strip < strips_; ++strip) {
      max_reach_ = std::max(max_reach_, reach_of(axis, columns_of(strip)).size());
    }
  }

  void run() const {
    const std::int64_t in_reads = job_.columns.inputs * job_.rows.max_taps;
    const std::int64_t buffer_reads = job_.columns.outputs * (job_.columns.max_taps + 1);
    const std::int64_t line_bytes = (in_reads + buffer_reads) * job_.depth * f32_size;
    const Cost cost(lines_ * (nanoseconds_to_move(line_bytes) + 4), Tuning::op_setup);
    ScratchPool pool(job_.context, transposes_ ? 2 * part_bytes() : part_bytes());
    const auto body = [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease buffer(pool);
      for (std::int64_t tile = begin; tile < end; ++tile) {
        const std::int64_t line = tile / strips_ * tile_lines_;
        run_tile({line, std::min(line + tile_lines_, lines_)}, columns_of(tile % strips_),
                 buffer.data());
      }
    };
    context_.parallel_for(divide_up(lines_, tile_lines_) * strips_, cost, body);
  }

 private:
  /// Two fit the first-level cache.
  static constexpr std::int64_t buffer_bytes = 16 << 10;

  std::int64_t buffered_lines() const { return transposes_ ? tile_lines_ : 1; }

  std::int64_t part_bytes() const {
    return round_up_to_lines(std::max(max_reach_, tile_columns_) * job_.depth * buffered_lines() *
                             f32_size);
  }

  Range columns_of(std::int64_t strip) const {
    return {strip * tile_columns_, std::min((strip + 1) * tile_columns_, job_.columns.outputs)};
  }

  void run_tile(Range lines, Range columns, Byte* buffer) const {
    const Range reach = reach_of(job_.columns, columns);
    const std::int64_t line_length = job_.columns.outputs * job_.depth;
    const Matrix output = Matrix{job_.output.dtype, address_of(job_.output), line_length}.from(
        lines.begin, columns.begin * job_.depth);
    if (!transposes_) {
      for (std::int64_t line = lines.begin; line < lines.end; ++line) {
        down({line, line + 1}, reach, buffer);
        across(columns, reach, job_.depth, buffer, output.from(line - lines.begin, 0).address);
      }
      return;
    }
    Byte* const other = buffer + part_bytes();
    const std::int64_t count = lines.size();
    const std::int64_t length = reach.size() * job_.depth;
    down(lines, reach, buffer);
    context_.copy(count, length, {DType::f32, other, 1, count}, {DType::f32, buffer, length});
    across(columns, reach, job_.depth * count, other, buffer);
    context_.copy(count, columns.size() * job_.depth, output, {output.dtype, buffer, 1, count});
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
    context_.images.windows_to[slot(job_.output.dtype)](pass);
  }

  const ComputeContext& context_;
  const ResampleJob& job_;
  std::int64_t size_;
  std::int64_t lines_;
  bool transposes_;
  std::int64_t tile_lines_;
  std::int64_t tile_columns_;
  std::int64_t strips_;
  std::int64_t max_reach_ = 0;
};

}  // namespace

void run(const ComputeContext& context, const ResampleJob& job) { Resampler(context, job).run(); }

}  // namespace tenon::cpu
