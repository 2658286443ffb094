// Quantised weights. A product with few rows decodes them in registers. One with many decodes a
// slab at a time, for the device's best dense product.
#include <algorithm>
#include <numeric>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"
#include "gpu/recycled_scratch.hpp"

namespace tenon::gpu {
namespace {

/// Up to here, reading the blocks twice moves less memory than writing and reading a slab.
constexpr std::int64_t max_streamed_rows = 2 * max_few_rows;

/// Enough for the product of one slab to fill a large GPU.
constexpr std::int64_t max_slab_bytes = 64 << 20;

/// `other_stride` is that of any further axis, in bytes.
QuantizedBlocks blocks_of(const KernelCache& kernels, const QuantizedMatrix& matrix,
                          std::int64_t other_stride) {
  const rules::QuantLayout& layout = layout_of(matrix.format);
  const std::int64_t distances = matrix.offset | matrix.row_stride | other_stride |
                                 layout.block_bytes | layout.values.low.offset |
                                 layout.values.high.offset;
  return {matrix.format,
          static_cast<int>(std::gcd(kernels.driver().alignment_of(matrix.memory), distances))};
}

/// With the weights as bytes.
MatmulJob product_of(const QuantizedLinearJob& job) {
  const QuantizedMatrix& weight = job.weight;
  return {.context = job.context,
          .batch = {1, &job.experts},
          .rows = job.rows,
          .columns = weight.rows,
          .depth = weight.columns,
          .left = {job.input, job.input.strides[1], 1},
          .right = {{DType::u8, weight.memory, weight.offset, &job.expert_stride},
                    1,
                    weight.row_stride},
          .bias = {job.bias.memory != nullptr ? job.bias : Elements{}, 0, 1},
          .output = {job.output, job.output.strides[1], 1}};
}

/// The product of one expert with `slab`, which holds its decoded rows from `first`.
MatmulJob slab_product_of(const QuantizedLinearJob& job, std::int64_t expert, std::int64_t first,
                          const DequantizeJob& slab) {
  static constexpr std::int64_t one = 1;
  MatmulJob product = product_of(job);
  product.context = slab.context;
  product.batch = {1, &one};
  product.columns = slab.rows;
  product.right = {{slab.output.dtype, slab.output.memory, 0, &one}, 1, product.depth};
  product.left.elements.offset += expert * job.input.strides[0];
  product.output.elements.offset += expert * job.output.strides[0] + first;
  if (job.bias.memory != nullptr) {
    product.bias.elements = {job.bias.dtype, job.bias.memory,
                             job.bias.offset + expert * job.bias.strides[0] + first};
  }
  return product;
}

}  // namespace

bool Compute::try_dequantize(const DequantizeJob& job) {
  const Launcher launcher(kernels_, job.context);
  const QuantizedMatrix& input = job.input;
  const Elements& output = job.output;
  if (!launcher.can_run(DType::f32, {job.indices, output})) return false;
  const std::int64_t lanes =
      std::gcd(launcher.max_lanes(output, packet_bytes), output.offset | dequantized_per_thread);
  const KernelSpec generic{"dequantize", KernelSpec::generic, {{"TYPE", DType::f32}}};
  const KernelSpec specialised =
      generic.specialised_for({{"FORMAT", input.format},
                               {"BLOCK_ALIGNMENT", blocks_of(kernels_, input, 0).alignment},
                               {"DTYPE", output.dtype},
                               {"LANES", lanes}});
  const KernelPtr kernel = launcher.choose(specialised, generic, job.rows * input.columns).kernel;

  const std::int64_t runs = input.columns / dequantized_per_thread;
  const TeamPlan teams = TeamPlan::along(kernel->group_size(), runs, 1);
  const bool has_indices = job.indices.memory != nullptr;
  DequantizeArguments arguments{.grid = {},
                                .rows = {job.rows, input.columns, input.offset, input.row_stride,
                                         output.offset, static_cast<std::int64_t>(output.dtype)},
                                .teams = teams.teams(),
                                .input_rows = input.rows,
                                .indices_offset = job.indices.offset,
                                .index_bits = has_indices ? bits_of(job.indices.dtype) : 0,
                                .format = static_cast<std::int32_t>(input.format)};
  const auto launch = [&](void* bad) {
    launcher.launch_grid(*kernel, {divide_up(runs, teams.members()), teams.groups_for(job.rows)},
                         {input.memory, job.indices.memory, output.memory, bad}, arguments);
  };
  has_indices ? launcher.stream().check_indices(launch) : launch(nullptr);
  return true;
}

bool Compute::try_quantized_linear(const QuantizedLinearJob& job) {
  Launcher launcher(kernels_, job.context);
  if (!launcher.can_run(DType::f32, {job.input, job.bias, job.output})) return false;
  const QuantizedMatrix& weight = job.weight;
  if (job.rows <= max_streamed_rows) {
    const QuantizedBlocks blocks = blocks_of(kernels_, weight, job.expert_stride);
    return try_multiply(product_of(job), &blocks);
  }

  // Tensor cores need both sides in one dtype. Slabs of whole tiles keep the output aligned.
  const DType dtype = job.exact ? DType::f32 : job.input.dtype;
  const std::int64_t row_bytes = weight.columns * bytes_of(dtype);
  const std::int64_t fitting = std::max<std::int64_t>(max_slab_bytes / row_bytes, 1);
  const std::int64_t step = std::min(fitting > 128 ? fitting / 128 * 128 : fitting, weight.rows);
  RecycledScratch scratch(*job.context.scratch);
  DequantizeJob slab{.context = {job.context.stream, &scratch},
                     .input = weight,
                     .indices = {},
                     .output = {dtype, launcher.allocate_scratch(step * row_bytes)}};
  for (std::int64_t expert = 0; expert < job.experts; ++expert) {
    for (std::int64_t first = 0; first < weight.rows; first += step) {
      slab.input.offset = weight.offset + expert * job.expert_stride + first * weight.row_stride;
      slab.rows = slab.input.rows = std::min(step, weight.rows - first);
      scratch.recycle();
      if (!try_dequantize(slab) || !try_matmul(slab_product_of(job, expert, first, slab))) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace tenon::gpu
