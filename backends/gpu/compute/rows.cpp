// Running sums, softmax and the norms.
#include "gpu/compute/rows.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "gpu/compute/compute.hpp"

namespace tenon::gpu {
namespace {

/// The most that divide every start and end of a row, on both sides.
int lanes_of(const Launcher& launcher, const Rows& rows) {
  const RowLayout layout = layout_of(rows);
  std::int64_t lanes = std::min(launcher.most_lanes(rows.input, access_bytes),
                                launcher.most_lanes(rows.output, access_bytes));
  for (const std::int64_t each :
       {layout.length, layout.input_offset, layout.input_stride, layout.output_offset}) {
    lanes = std::gcd(lanes, each);
  }
  return static_cast<int>(lanes);
}

Build generic_build(Source source, DType type) {
  return {source, Build::generic, {{"TYPE", type}, {"FOLDED", 1}, {"FOLDS_POSITIONS", false}}};
}

void scan_rows(Launcher& launcher, const JobContext& context, const Rows& rows) {
  const DType type = compute_type_of(rows.input.dtype);
  const Build generic = generic_build(Source::scan, type);
  const Build own =
      generic.specialised_for({{"DTYPE", rows.input.dtype}, {"LANES", lanes_of(launcher, rows)}});
  Kernel& kernel = launcher.kernel(launcher.earns(own, rows.count * rows.length) ? own : generic);

  const std::int64_t run = scan_run_bytes / bytes_of(type);
  const TeamPlan teams = TeamPlan::along(kernel.group_size(), divide_up(rows.length, run), 1);
  const std::int64_t blocks = teams.groups_for(rows.count);
  const std::int64_t at_once = teams.members() * run;
  const std::int64_t steps = divide_up(rows.length, at_once);
  const std::int64_t segment_length =
      divide_up(steps, launcher.shares_for(context, blocks, steps, 4)) * at_once;
  const std::int64_t segments = divide_up(rows.length, segment_length);
  ScanArguments arguments{{}, layout_of(rows), teams.teams(), segment_length, segments, 0};
  const auto launch = [&](void* sums, bool only_adds_up) {
    arguments.only_adds_up = only_adds_up ? 1 : 0;
    launch_grid(kernel, context, {segments, blocks}, {rows.input.memory, rows.output.memory, sums},
                arguments);
  };
  if (segments == 1) return launch(nullptr, false);

  const auto allocate = [&] {
    return Elements{type, plugin::allocate_scratch(context, rows.count * segments * bytes_of(type)),
                    0, &segments};
  };
  const Rows sums{rows.count, segments, allocate(), allocate()};
  launch(sums.input.memory, true);
  scan_rows(launcher, context, sums);
  launch(sums.output.memory, false);
}

}  // namespace

bool Compute::try_scan(const ScanJob& job) {
  const Rows& rows = job.rows;
  if (!launcher_.can_run(rows.input.dtype, {rows.input, rows.output})) return false;
  scan_rows(launcher_, job.context, rows);
  return true;
}

bool Compute::try_normalize(const NormalizeJob& job) {
  const Rows& rows = job.rows;
  const DType type = compute_type_of(rows.input.dtype);
  if (!launcher_.can_run(type, {rows.input, rows.output, job.weight, job.bias})) return false;

  std::int64_t lanes = lanes_of(launcher_, rows);
  const auto add_operand = [&](const Elements& row) {
    if (row.memory == nullptr) return -1;
    lanes = std::gcd(lanes, std::gcd(launcher_.most_lanes(row, packet_bytes), row.offset));
    return static_cast<std::int32_t>(row.dtype);
  };
  NormalizeArguments arguments{};
  arguments.rows = layout_of(rows);
  arguments.weight_offset = job.weight.offset;
  arguments.bias_offset = job.bias.offset;
  arguments.epsilon = bits_in(type, DType::f64, std::bit_cast<std::uint64_t>(job.epsilon));
  arguments.weight_dtype = add_operand(job.weight);
  arguments.bias_dtype = add_operand(job.bias);
  arguments.normalization = static_cast<std::int64_t>(job.normalization);

  // Without packets, a long row needs more loads under way at once.
  constexpr std::int64_t usually_held = 4;
  const std::int64_t held = rows.length > 2048 ? std::max(usually_held, 16 / lanes) : usually_held;
  Build generic = generic_build(Source::normalize, type);
  const Build own = generic.specialised_for({{"NORMALIZATION", job.normalization},
                                             {"DTYPE", rows.input.dtype},
                                             {"WEIGHT", arguments.weight_dtype},
                                             {"BIAS", arguments.bias_dtype},
                                             {"HELD", held},
                                             {"LANES", lanes}});
  generic.constants.emplace_back("HELD", usually_held);
  const bool is_own = launcher_.earns(own, rows.count * rows.length);
  Kernel& kernel = launcher_.kernel(is_own ? own : generic);
  const TeamPlan teams =
      TeamPlan::along(kernel.group_size(), rows.length / (is_own ? lanes : 1), usually_held);
  arguments.teams = teams.teams();
  launch_grid(kernel, job.context, {teams.groups_for(rows.count)},
              {rows.input.memory, job.weight.memory, job.bias.memory, rows.output.memory},
              arguments);
  return true;
}

}  // namespace tenon::gpu
