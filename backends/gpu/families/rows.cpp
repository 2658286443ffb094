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

/// A thread's values fit the generic kernels' arrays.
constexpr int max_row_lanes = 8;

/// A shorter row is not worth peeling: its ends would be much of it.
constexpr std::int64_t min_peeled_length = 128;

/// Up to here, a team's steps take less time than the two more launches of a split row.
constexpr std::int64_t max_unsplit_steps = 3;

/// How the rows of a job move, as scan.c and normalize.c describe it.
struct RowPackets {
  int lanes;
  bool is_peeled;
  bool is_shifted;
};

/// `offsets` are those of any other operands, ORed together.
RowPackets packets_of(const Launcher& launcher, const Rows& rows, int max_lanes,
                      std::int64_t offsets, bool may_peel) {
  const RowLayout layout = layout_of(rows);
  max_lanes = std::min({max_lanes, launcher.max_lanes(rows.input, access_bytes),
                        launcher.max_lanes(rows.output, access_bytes)});
  offsets |= layout.length | layout.input_offset | layout.input_stride | layout.output_offset;
  const auto [lanes, is_peeled] =
      access_for(static_cast<int>(std::gcd(max_lanes, offsets)), max_lanes,
                 may_peel && layout.length >= min_peeled_length ? layout.length : 0);
  const std::int64_t apart = (layout.input_offset - layout.output_offset) |
                             (layout.count > 1 ? layout.input_stride - layout.length : 0);
  return {lanes, is_peeled, is_peeled && apart % lanes != 0};
}

void scan_rows(Launcher& launcher, const Rows& rows) {
  const DType type = compute_type_of(rows.input.dtype);
  const KernelSpec generic{"scan", KernelSpec::generic, {{"TYPE", type}}};
  const RowPackets packets = packets_of(launcher, rows, max_row_lanes, 0, true);
  const KernelSpec specialised = generic.specialised_for({{"DTYPE", rows.input.dtype},
                                                          {"LANES", packets.lanes},
                                                          {"PEELED", packets.is_peeled},
                                                          {"SHIFTED", packets.is_shifted}});
  const KernelPtr kernel = launcher.choose(specialised, generic, rows.count * rows.length).kernel;

  const int peeled_lanes = packets.is_peeled ? packets.lanes : 1;
  const std::int64_t length = rows.length + peeled_lanes - 1;
  const std::int64_t run = scan_run_bytes / bytes_of(type);
  const TeamPlan teams = TeamPlan::along(kernel->group_size(), divide_up(length, run), 1);
  const std::int64_t blocks = teams.groups_for(rows.count);
  const std::int64_t step_length = teams.members() * run;
  const std::int64_t steps = divide_up(length, step_length);
  const std::int64_t segment_length =
      divide_up(steps, launcher.splits_for(blocks, steps, 4)) * step_length;
  const std::int64_t segments = divide_up(length, segment_length);
  ScanArguments arguments{{}, layout_of(rows), teams.teams(), segment_length, segments,
                          0,  peeled_lanes};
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

class NormalizePlanner {
 public:
  NormalizePlanner(Launcher& launcher, const NormalizeJob& job)
      : launcher_(launcher), job_(job), type_(compute_type_of(job.rows.input.dtype)) {
    arguments_.rows = layout_of(job.rows);
    arguments_.weight_offset = job.weight.offset;
    arguments_.bias_offset = job.bias.offset;
    arguments_.root_epsilon = root_epsilon_in(type_, job.epsilon);
    arguments_.weight_dtype = dtype_or_absent(job.weight);
    arguments_.bias_dtype = dtype_or_absent(job.bias);
    arguments_.normalization = static_cast<std::int32_t>(job.normalization);
  }

  void run() {
    // The plan decides the kernel, which a driver may then allow only a smaller group.
    std::uint32_t group_size = std::min(
        KernelSpec().group_size, std::bit_floor(launcher_.cache().abilities().max_group_size));
    KernelPtr kernel = plan(group_size);
    while (kernel->group_size() < group_size) {
      group_size = kernel->group_size();
      kernel = plan(group_size);
    }
    const Rows& rows = job_.rows;
    const std::int64_t segments = arguments_.segments;
    const std::int64_t partial_bytes = std::int64_t{values_per_partial} * bytes_of(type_);
    void* const partials =
        segments > 1 ? launcher_.allocate_scratch(2 * rows.count * segments * partial_bytes)
                     : nullptr;
    for (int pass = segments > 1 ? range_pass : output_pass; pass <= output_pass; ++pass) {
      arguments_.pass = pass;
      launcher_.launch_grid(
          *kernel, {segments, blocks_},
          {rows.input.memory, job_.weight.memory, job_.bias.memory, rows.output.memory, partials},
          arguments_);
    }
  }

 private:
  RowPackets packets_for(std::uint32_t group_size) const {
    int max_lanes = max_row_lanes;
    std::int64_t offsets = 0;
    for (const Elements& row : {job_.weight, job_.bias}) {
      if (row.memory == nullptr) continue;
      max_lanes = std::min(max_lanes, launcher_.max_lanes(row, packet_bytes));
      offsets |= row.offset;
    }
    return packets_of(launcher_, job_.rows, max_lanes, offsets, group_size >= min_peeling_team);
  }

  KernelPtr plan(std::uint32_t group_size) {
    const Rows& rows = job_.rows;
    const auto [lanes, is_peeled, is_shifted] = packets_for(group_size);
    // With narrow packets, a long row needs more loads under way at once.
    constexpr int min_packets = 4;
    const int packets = rows.length > 2048 ? std::max(min_packets, 16 / lanes) : min_packets;
    const std::int64_t row_packets = (rows.length - (is_peeled ? lanes - 1 : 0)) / lanes;
    const TeamPlan teams =
        TeamPlan::along(group_size, row_packets, min_packets, is_peeled ? min_peeling_team : 1);
    blocks_ = teams.groups_for(rows.count);
    const std::int64_t steps = divide_up(row_packets, teams.members() * packets);
    const std::int64_t splits =
        steps > max_unsplit_steps
            ? std::min(launcher_.splits_for(blocks_, steps, 1), teams.members())
            : 1;
    const std::int64_t segment_steps = divide_up(steps, splits);
    arguments_.teams = teams.teams();
    arguments_.lanes = lanes;
    arguments_.packets = packets;
    arguments_.is_peeled = is_peeled ? 1 : 0;
    arguments_.segment_length = segment_steps * teams.members() * packets * lanes;
    arguments_.segments = static_cast<std::int32_t>(divide_up(steps, segment_steps));

    const KernelSpec generic{"normalize", KernelSpec::generic, {{"TYPE", type_}}, group_size};
    const KernelSpec specialised = generic.specialised_for({{"NORMALIZATION", job_.normalization},
                                                            {"DTYPE", rows.input.dtype},
                                                            {"WEIGHT", arguments_.weight_dtype},
                                                            {"BIAS", arguments_.bias_dtype},
                                                            {"PACKETS", packets},
                                                            {"LANES", lanes},
                                                            {"PEELED", is_peeled},
                                                            {"SHIFTED", is_shifted},
                                                            {"IN_REGISTERS", steps == 1},
                                                            {"IS_SPLIT", arguments_.segments > 1}});
    return launcher_.choose(specialised, generic, rows.count * rows.length).kernel;
  }

  Launcher& launcher_;
  const NormalizeJob& job_;
  DType type_;
  std::int64_t blocks_ = 0;  ///< Of rows.
  NormalizeArguments arguments_{};
};

}  // namespace

bool Compute::try_scan(const ScanJob& job) {
  Launcher launcher(kernels_, job.context);
  if (!launcher.can_run(job.rows.input.dtype, {job.rows.input, job.rows.output})) return false;
  scan_rows(launcher, job.rows);
  return true;
}

bool Compute::try_normalize(const NormalizeJob& job) {
  Launcher launcher(kernels_, job.context);
  const Rows& rows = job.rows;
  const DType type = compute_type_of(rows.input.dtype);
  if (!launcher.can_run(type, {rows.input, rows.output, job.weight, job.bias})) return false;
  NormalizePlanner(launcher, job).run();
  return true;
}

}  // namespace tenon::gpu
