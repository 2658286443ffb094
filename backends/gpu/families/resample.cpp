// Pooling and resizing, for results that one launch can count. The core has a way for the rest.
#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"

namespace tenon::gpu {

bool Compute::try_resample(const ResampleJob& job) {
  const Launcher launcher(kernels_, job.context);
  const AxisWindows& rows = job.rows;
  const AxisWindows& columns = job.columns;
  const std::int64_t items = job.planes * rows.outputs * columns.outputs * job.depth;
  if (items > max_span ||
      !launcher.can_run(DType::f32, {job.input, job.output, rows.ranges, rows.weights,
                                     columns.ranges, columns.weights})) {
    return false;
  }
  const bool weighs = rows.weights.memory != nullptr;
  const auto axis_of = [&](const AxisWindows& axis, std::int64_t stride) {
    return ResampleAxis{.stride = stride,
                        .tap_stride = axis.max_taps > 1 ? axis.step * stride : 0,
                        .ranges = axis.ranges.offset,
                        .weights = axis.weights.offset,
                        .weight_row_stride = weighs ? axis.weights.strides[0] : 0,
                        .weight_tap_stride = weighs ? axis.weights.strides[1] : 0,
                        .outputs = divisor_of(axis.outputs)};
  };
  ResampleArguments arguments{.first_group = 0,
                              .input_offset = job.input.offset,
                              .output_offset = job.output.offset,
                              .plane_stride = rows.inputs * columns.inputs * job.depth,
                              .rows = axis_of(rows, columns.inputs * job.depth),
                              .columns = axis_of(columns, job.depth),
                              .depth = divisor_of(job.depth),
                              .items = static_cast<std::uint32_t>(items),
                              .dtype = static_cast<std::int32_t>(job.input.dtype),
                              .weighs = weighs ? 1 : 0,
                              .rounds = weighs && job.input.dtype == DType::u8 ? 1 : 0};
  const KernelSpec generic{"resample", KernelSpec::generic, {{"TYPE", DType::f32}}};
  const KernelSpec specialised =
      generic.specialised_for({{"DTYPE", job.input.dtype}, {"WEIGHS", arguments.weighs}});
  const std::int64_t reads = items * std::min(rows.max_taps * columns.max_taps, max_span);
  void* const buffers[] = {job.input.memory,      rows.ranges.memory,     rows.weights.memory,
                           columns.ranges.memory, columns.weights.memory, job.output.memory};
  launcher.launch_threads(*launcher.choose(specialised, generic, reads).kernel, items, buffers,
                          arguments);
  return true;
}

}  // namespace tenon::gpu
