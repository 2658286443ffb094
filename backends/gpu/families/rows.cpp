// Running sums, softmax and the norms.
#include "gpu/families/rows.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"

namespace tenon::gpu {
namespace {

/// The most lanes that divide every start and end of a row, on both sides.
int row_lanes(const Launcher& launcher, const Rows& rows) {
  const RowLayout layout = layout_of(rows);
  const int max_lanes = std::min(launcher.max_lanes(rows.input, access_bytes),
                                 launcher.max_lanes(rows.output, access_bytes));
  return static_cast<int>(std::gcd(
      max_lanes, layout.length | layout.input_offset | layout.input_stride | layout.output_offset));
}

void scan_rows(Launcher& launcher, const Rows& rows) {
  const DType type = compute_type_of(rows.input.dtype);
  const KernelSpec generic{"scan", KernelSpec::generic, {{"TYPE", type}}};
  const KernelSpec specialised =
      generic.specialised_for({{"DTYPE", rows.input.dtype}, {"LANES", row_lanes(launcher, rows)}});
  const KernelPtr kernel = launcher.choose(specialised, generic, rows.count * rows.length).kernel;

  const std::int64_t run = scan_run_bytes / bytes_of(type);
  const TeamPlan teams = TeamPlan::along(kernel->group_size(), divide_up(rows.length, run), 1);
  const std::int64_t blocks = teams.groups_for(rows.count);
  const std::int64_t step_length = teams.members() * run;
  const std::int64_t steps = divide_up(rows.length, step_length);
  const std::int64_t segment_length =
      divide_up(steps, launcher.splits_for(blocks, steps, 4)) * step_length;
  const std::int64_t segments = divide_up(rows.length, segment_length);
  ScanArguments arguments{{}, layout_of(rows), teams.teams(), segment_length, segments, 0};
  const auto launch = [&](void* sums, bool sums_only) {
    arguments.sums_only = sums_only ? 1 : 0;
    launcher.launch_grid(*kernel, {segments, blocks}, {rows.input.memory, rows.output.memory, sums},
                         arguments);
  };
  if (segments == 1) return launch(nullptr, false);

  const auto allocate = [&] {
    return Elements{type, launcher.allocate_scratch(rows.count * segments * bytes_of(type)), 0,
                    &segments};
  };
  const Rows sums{rows.count, segments, allocate(), allocate()};
  launch(sums.input.memory, true);
  scan_rows(launcher, sums);
  launch(sums.output.memory, false);
}

/// The square root, with the sign. It is in range where `epsilon` itself may not be, and never
/// rounds to 0.
std::uint64_t root_epsilon_in(DType type, double epsilon) {
  double root = std::sqrt(std::abs(epsilon));
  if (type == DType::f32 && root > 0)
    root = std::max<double>(root, std::numeric_limits<float>::min());
  return bits_in(type, DType::f64, std::bit_cast<std::uint64_t>(std::copysign(root, epsilon)));
}

}  // namespace

bool Compute::try_scan(const ScanJob& job) {
  Launcher launcher(kernels_, job.context);
  if (!launcher.can_run(job.rows.input.dtype, {job.rows.input, job.rows.output})) return false;
  scan_rows(launcher, job.rows);
  return true;
}

bool Compute::try_normalize(const NormalizeJob& job) {
  const Launcher launcher(kernels_, job.context);
  const Rows& rows = job.rows;
  const DType type = compute_type_of(rows.input.dtype);
  if (!launcher.can_run(type, {rows.input, rows.output, job.weight, job.bias})) return false;

  std::int64_t lanes = row_lanes(launcher, rows);
  const auto add_operand = [&](const Elements& row) {
    if (row.memory == nullptr) return -1;
    lanes = std::gcd(lanes, launcher.max_lanes(row, packet_bytes) | row.offset);
    return static_cast<std::int32_t>(row.dtype);
  };
  NormalizeArguments arguments{};
  arguments.rows = layout_of(rows);
  arguments.weight_offset = job.weight.offset;
  arguments.bias_offset = job.bias.offset;
  arguments.root_epsilon = root_epsilon_in(type, job.epsilon);
  arguments.weight_dtype = add_operand(job.weight);
  arguments.bias_dtype = add_operand(job.bias);
  arguments.normalization = static_cast<std::int64_t>(job.normalization);
  arguments.lanes = static_cast<std::int32_t>(lanes);
  // With narrow packets, a long row needs more loads under way at once.
  constexpr int min_packets = 4;
  arguments.packets =
      rows.length > 2048 ? std::max(min_packets, 16 / arguments.lanes) : min_packets;

  const KernelSpec generic{"normalize", KernelSpec::generic, {{"TYPE", type}}};
  const KernelSpec specialised = generic.specialised_for({{"NORMALIZATION", job.normalization},
                                                          {"DTYPE", rows.input.dtype},
                                                          {"WEIGHT", arguments.weight_dtype},
                                                          {"BIAS", arguments.bias_dtype},
                                                          {"PACKETS", arguments.packets},
                                                          {"LANES", lanes}});
  const KernelPtr kernel = launcher.choose(specialised, generic, rows.count * rows.length).kernel;
  const TeamPlan teams = TeamPlan::along(kernel->group_size(), rows.length / lanes, min_packets);
  arguments.teams = teams.teams();
  launcher.launch_grid(*kernel, {teams.groups_for(rows.count)},
                       {rows.input.memory, job.weight.memory, job.bias.memory, rows.output.memory},
                       arguments);
  return true;
}

}  // namespace tenon::gpu
