// RoPE, for whole positions, and for frequencies that are given or fall. The core has a way for the
// rest.
#include <cmath>
#include <utility>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"

namespace tenon::gpu {
namespace {

enum { input_operand, output_operand, positions_operand, frequencies_operand };

/// `base ^ (-1 / pairs)` as a 64-bit fraction. Its distance from 1 has more bits than it has.
std::uint64_t ratio_of(double base, std::int64_t pairs) {
  const double gap = -std::expm1(-std::log(base) / static_cast<double>(pairs));
  return gap < 1 ? ~static_cast<std::uint64_t>(gap * 0x1p64) : 0;
}

}  // namespace

bool Compute::try_rope(const RopeJob& job) {
  Launcher launcher(kernels_, job.context);
  const bool has_frequencies = job.frequencies.memory != nullptr;
  if (is_floating(job.positions.dtype) || (!has_frequencies && job.base <= 1) ||
      !launcher.can_run(DType::f32, {job.input, job.output, job.positions, job.frequencies})) {
    return false;
  }
  IterationSpace space(job.shape, {job.input, job.output, job.positions, {}});
  const int last = space.row_axis();
  const std::int64_t pairs = space.extents[last] /= 2;
  for (const int operand : {input_operand, output_operand}) {
    space.operands[operand].strides[last] *= job.interleaved ? 2 : 1;
  }
  space.operands[frequencies_operand].offset = has_frequencies ? job.frequencies.offset : 0;
  space.operands[frequencies_operand].strides[last] =
      has_frequencies ? job.frequencies.strides[0] : 1;

  RopeArguments arguments{};
  arguments.rows =
      job.positions.strides[last - 1] == 0 ? std::exchange(space.extents[last - 1], 1) : 1;
  arguments.ratio = has_frequencies ? 0 : ratio_of(job.base, pairs);
  space.for_each_part([&](const IterationSpace& part) {
    const auto rows_of = [&](int operand, const Elements& each) {
      return RopeOperand{part.strided(operand), each.strides[last] * (job.interleaved ? 1 : pairs),
                         each.strides[last - 1], dtype_or_absent(each)};
    };
    arguments.axes = part.axes(1);
    arguments.input = rows_of(input_operand, job.input);
    arguments.output = rows_of(output_operand, job.output);
    arguments.positions = rows_of(positions_operand, job.positions);
    arguments.frequencies = {part.strided(frequencies_operand), 0, 0,
                             dtype_or_absent(job.frequencies)};
    const KernelSpec generic{"rope", KernelSpec::generic, {{"TYPE", DType::f32}}};
    const KernelSpec specialised =
        generic.specialised_for({{"INPUT", job.input.dtype},
                                 {"OUTPUT", job.output.dtype},
                                 {"POSITIONS", job.positions.dtype},
                                 {"FREQUENCIES", arguments.frequencies.dtype},
                                 {"RANK", arguments.axes.rank}});
    const KernelPtr kernel =
        launcher.choose(specialised, generic, 2 * part.count() * arguments.rows).kernel;
    launcher.launch_grid(
        *kernel,
        {divide_up(part.count(), kernel->group_size()), divide_up(arguments.rows, rope_rows)},
        {job.input.memory, job.positions.memory, job.frequencies.memory, job.output.memory},
        arguments);
  });
  return true;
}

}  // namespace tenon::gpu
