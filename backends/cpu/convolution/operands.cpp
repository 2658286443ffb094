#include "convolution/operands.hpp"

#include <algorithm>
#include <cstring>

#include "convolution/band.hpp"

namespace tenon::cpu {

Byte* WeightBlock::address(const ConvolutionJob& job) const {
  const std::int64_t* const strides = job.weight.strides;
  return address_of(job.weight, group * strides[0] + outputs.begin * strides[1] +
                                    inputs.begin * strides[2] + rows.begin * strides[3] +
                                    columns.begin * strides[4]);
}

void WeightBlock::pack(const ComputeContext& context, const ConvolutionJob& job, DType dtype,
                       Byte* packed) const {
  const std::int64_t* const strides = job.weight.strides;
  const std::int64_t unit = 4 / size_of(dtype);
  const std::int64_t step = context.products.panel_columns[0] * unit;
  const std::int64_t tap = divide_up(inputs.size(), unit) * step;
  const ConvolutionKernels& kernels = context.convolution;
  const auto kernel = unit == 2 ? kernels.pack_pairs : kernels.pack[slot(job.weight.dtype)];
  if (strides[1] == 1 && kernel != nullptr) {
    const std::int64_t size = size_of(job.weight.dtype);
    const Byte* const first = address(job);
    for (std::int64_t y = 0; y < rows.size(); ++y) {
      for (std::int64_t x = 0; x < columns.size(); ++x, packed += tap * size_of(dtype)) {
        kernel(first + (y * strides[3] + x * strides[4]) * size, strides[2] * size, inputs.size(),
               outputs.size(), packed);
      }
    }
    return;
  }
  const std::int64_t whole_steps = inputs.size() / unit;
  const bool has_half_step = inputs.size() % unit != 0;
  if (has_half_step || outputs.size() % context.kernels.f32_lanes != 0) {
    std::memset(packed, 0, taps() * tap * size_of(dtype));
  }
  const auto copy_steps = [&](std::int64_t first, std::int64_t count, std::int64_t values) {
    context.copy({{rows.size(), columns.size() * tap, strides[3]},
                  {columns.size(), tap, strides[4]},
                  {count, step, unit * strides[2]},
                  {outputs.size(), unit, strides[1]},
                  {values, 1, strides[2]}},
                 {dtype, packed, first * step},
                 {job.weight.dtype, address(job), first * unit * strides[2]});
  };
  copy_steps(0, whole_steps, unit);
  if (has_half_step) copy_steps(whole_steps, 1, 1);
}

CacheLines::CacheLines(DType dtype, const std::int64_t* strides, const std::array<Range, 4>& ranges)
    : offsets_(reinterpret_cast<std::int64_t*>(memory_.data())) {
  plugin::LoopNest<1> nest;
  for (int axis = 0; axis < 4; ++axis) {
    nest.add(ranges[axis].size(), [&](int /*operand*/) { return strides[axis]; });
  }
  nest.sort();
  nest.merge();
  const std::int64_t size = size_of(dtype);
  offsets_[count_++] = nest.offsets[0] * size;
  // Each axis repeats the lines of the faster ones.
  for (int axis = nest.rank - 1; axis >= 0; --axis) {
    const std::int64_t stride = nest.strides[0][axis] * size;
    const std::int64_t step = std::max(stride, cache_line);
    const std::int64_t lines = count_;
    const std::int64_t repeats =
        std::min(divide_up(nest.extents[axis] * stride, step), max_lines / lines);
    std::int64_t* const offsets = offsets_;
    for (std::int64_t i = 1; i < repeats; ++i) {
      for (std::int64_t line = 0; line < lines; ++line)
        offsets[i * lines + line] = offsets[line] + i * step;
    }
    count_ *= repeats;
  }
}

Prefetcher::Prefetcher(const ConvolutionJob& job, const OutputBlock& largest,
                       const WeightBlock& first)
    : job_(job),
      finished_(job.residual.memory != nullptr ? job.residual : job.output),
      weights_(job.weight.dtype, job.weight.strides + 1,
               {first.outputs, first.inputs, first.rows, first.columns}),
      panel_(finished_.dtype, finished_.strides,
             {largest.images, first.outputs, largest.rows, largest.columns}) {}

LinePrefetch Prefetcher::during(const OutputBlock& block, const WeightBlock& present,
                                const WeightBlock* next, std::int64_t work) const {
  if (next != nullptr) return weights_.prefetch(next->address(job_), work);
  const std::int64_t* const strides = finished_.strides;
  const std::int64_t channel = block.group * job_.output_channels + present.outputs.begin;
  return panel_.prefetch(
      address_of(finished_, block.images.begin * strides[0] + channel * strides[1] +
                                block.rows.begin * strides[2] + block.columns.begin * strides[3]),
      work);
}

Epilogue epilogue_at(const ConvolutionJob& job, const std::array<std::int64_t, 4>& index,
                     int row_axis, int column_axis) {
  const auto matrix_of = [&](const Elements& operand, const std::int64_t* strides) {
    if (operand.memory == nullptr) return Epilogue::absent;
    std::int64_t position = 0;
    for (int axis = 0; axis < 4; ++axis) position += index[axis] * strides[axis];
    return Matrix{operand.dtype, address_of(operand, position), strides[row_axis],
                  strides[column_axis]};
  };
  const std::int64_t bias_strides[4] = {0, job.bias.memory != nullptr ? job.bias.strides[0] : 0};
  return {matrix_of(job.bias, bias_strides), matrix_of(job.residual, job.residual.strides),
          job.activation, matrix_of(job.output, job.output.strides)};
}

void finish_block(const ComputeContext& context, const ConvolutionJob& job,
                  const OutputBlock& block, Byte* sums, std::int64_t pitch, std::int64_t channel,
                  std::int64_t channel_step) {
  const std::int64_t columns = block.columns.size();
  const auto rows_follow = [&](const Elements& each) {
    return each.memory == nullptr || each.strides[2] == columns * each.strides[3];
  };
  const bool joins_rows = pitch == columns && rows_follow(job.output) && rows_follow(job.residual);
  const std::int64_t rows = joins_rows ? block.rows.size() : 1;
  Matrix part{DType::f32, sums, context.products.panel_columns[0]};
  for (std::int64_t image = block.images.begin; image < block.images.end; ++image) {
    for (std::int64_t row = block.rows.begin; row < block.rows.end; row += rows) {
      Epilogue epilogue = epilogue_at(job, {image, channel, row, block.columns.begin}, 3, 1);
      for (Matrix* each : {&epilogue.bias, &epilogue.residual, &epilogue.output}) {
        each->column_stride *= channel_step;
      }
      epilogue.finish(context, rows * columns, block.channels.size(), part);
      part = part.from(rows * pitch, 0);
    }
  }
}

bool can_fuse_epilogue(const ConvolutionJob& job, DType dtype) {
  const Elements& out = job.output;
  const Elements& residual = job.residual;
  return (job.activation == Activation::none || job.activation == Activation::relu) &&
         out.dtype == dtype && out.strides[1] == 1 &&
         (residual.memory == nullptr ||
          (residual.dtype == dtype && std::equal(out.strides, out.strides + 4, residual.strides)));
}

FusedEpilogue fuse_epilogue(const ComputeContext& context, const ConvolutionJob& job,
                            const OutputBlock& block, std::int64_t channel, Byte* bias,
                            std::int64_t* pixel_offsets) {
  const Epilogue whole =
      epilogue_at(job, {block.images.begin, channel, block.rows.begin, block.columns.begin}, 3, 1);
  const std::int64_t channels = block.channels.size();
  if (whole.bias.address != nullptr) {
    context.copy(1, channels, {DType::f32, bias, 0}, whole.bias);
  } else {
    std::memset(bias, 0, channels * size_of(DType::f32));
  }
  const auto bytes = [&](int axis) { return job.output.strides[axis] * size_of(job.output.dtype); };
  PatchStrides{bytes(0), bytes(2), bytes(3), 0, 0}.list_pixels(block, pixel_offsets);
  return {bias, whole.residual.address, whole.output.address, pixel_offsets,
          job.activation == Activation::relu};
}

std::int64_t nanoseconds_for(const ConvolutionJob& job) {
  // The limits keep the estimate from overflowing.
  const std::int64_t outputs =
      job.batch * job.groups * job.output_channels * job.height.outputs * job.width.outputs;
  const std::int64_t depth = job.input_channels * job.height.taps * job.width.taps;
  return std::min<std::int64_t>(outputs, 1LL << 36) * (std::min<std::int64_t>(depth, 1 << 20) + 8) /
         Tuning::multiplications_per_nanosecond;
}

}  // namespace tenon::cpu
