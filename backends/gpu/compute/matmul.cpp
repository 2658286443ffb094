// Matrix products. One with too few groups to fill the device shares out its depth, and the shares
// are then added up.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <tuple>

#include "gpu/compute/compute.hpp"

namespace tenon::gpu {
namespace {

/// What the depth is shared out for, before there is a kernel that may have smaller groups.
constexpr std::int64_t usual_group = 256;

/// The rows of the generic build of few_rows.c.
constexpr int generic_rows = 2;

Factor factor_of(DType dtype, std::int64_t lines, std::int64_t line_stride, std::int64_t depth,
                 std::int64_t depth_stride) {
  if (lines == 1) line_stride = 0;
  if (depth == 1) depth_stride = 0;
  const bool runs_in_depth =
      line_stride == 0 || (depth_stride != 0 && std::abs(depth_stride) <= std::abs(line_stride));
  return {{}, lines, line_stride, depth_stride, static_cast<std::int32_t>(dtype), runs_in_depth};
}

/// How few_rows.c moves through the weights.
struct Stride {
  std::int64_t columns;  ///< Of a team.
  std::int64_t depths;   ///< Of each step of a thread.
};

class Product {
 public:
  Product(Launcher& launcher, const MatmulJob& job)
      : launcher_(launcher), job_(job), batch_(job.batch), output_(job.output) {
    for (const Matrices* each : {&job.left, &job.right, &job.output}) {
      batch_.add_operand(each->elements);
    }
    const auto& [left, right, bias] = std::tie(job.left, job.right, job.bias);
    arguments_.left =
        factor_of(left.elements.dtype, job.rows, left.row_stride, job.depth, left.column_stride);
    arguments_.right = factor_of(right.elements.dtype, job.columns, right.column_stride, job.depth,
                                 right.row_stride);
    arguments_.depth = job.depth;
    arguments_.bias_offset = bias.elements.offset;
    arguments_.bias_row_stride = bias.row_stride;
    arguments_.bias_column_stride = bias.column_stride;
    arguments_.bias_dtype =
        bias.elements.memory != nullptr ? static_cast<std::int32_t>(bias.elements.dtype) : -1;
  }

  void multiply() { job_.rows <= most_few_rows ? stream_weights() : multiply_tiles(); }

  /// Has `reduce` make the output, if the depth was shared out.
  void add_up(const std::function<void(const ReduceJob&)>& reduce) const {
    if (shares_ == 1) return;
    plugin::LoopNest<2> kept;
    const auto add = [&](std::int64_t extent, std::int64_t from, std::int64_t to) {
      kept.add(extent, [&](int operand) { return operand == 0 ? from : to; });
    };
    for (int axis = 0; axis < batch_.rank; ++axis) {
      add(batch_.extents[axis], batch_.strides[output_operand_][axis], batch_.strides[2][axis]);
    }
    add(job_.rows, output_.row_stride, job_.output.row_stride);
    add(job_.columns, output_.column_stride, job_.output.column_stride);
    kept.merge();
    reduce({.context = job_.context,
            .type = job_.type,
            .kept = kept.shape(),
            .reduced = {1, &shares_},
            .input = kept.elements(0, output_.elements),
            .reduced_strides = &arguments_.output_share_stride,
            .output = kept.elements(1, job_.output.elements)});
  }

 private:
  void stream_weights() {
    const bool in_depth = arguments_.right.runs_in_depth != 0;
    const int lanes =
        lanes_of(1, arguments_.right, job_.right.elements, packet_bytes / bytes_of(job_.type));
    Stride stride{in_depth ? weight_packets : lanes, in_depth ? lanes : weight_packets};
    const TeamPlan usual = teams_for(usual_group, stride);
    share_out(usual.groups_for(teams_of(stride)),
              divide_up(job_.depth, stride.depths * usual.members()), 2);

    auto rows = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(job_.rows)));
    const int left_lanes =
        arguments_.left.runs_in_depth != 0
            ? lanes_of(0, arguments_.left, job_.left.elements, static_cast<int>(stride.depths))
            : 1;
    Build build = specialised(Source::few_rows, {{"FOLDED", stride.columns},
                                                 {"FOLDS_POSITIONS", false},
                                                 {"ROWS", rows},
                                                 {"LANES", lanes},
                                                 {"LEFT_LANES", left_lanes}});
    if (!earns(build)) {
      stride = {weight_packets, 1};
      rows = generic_rows;
      build = {Source::few_rows,
               Build::generic,
               {{"TYPE", job_.type},
                {"FOLDED", stride.columns},
                {"FOLDS_POSITIONS", false},
                {"ROWS", rows}}};
    }
    Kernel& kernel = launcher_.kernel(build);
    const TeamPlan teams = teams_for(kernel.group_size(), stride);
    arguments_.teams = teams.teams();
    launch(kernel, [&] {
      return GridExtents{teams.groups_for(teams_of(stride)), divide_up(job_.rows, rows), shares_};
    });
  }

  std::int64_t teams_of(Stride stride) const {
    return divide_up(job_.columns, stride.columns) * batch_.count();
  }

  /// Small teams have less to fold, and large ones make more groups.
  TeamPlan teams_for(std::int64_t group_size, Stride stride) const {
    const std::int64_t steps = divide_up(job_.depth, stride.depths);
    const std::int64_t results = teams_of(stride);
    for (std::int64_t steps_each = 16;; steps_each /= 2) {
      const TeamPlan teams = arguments_.right.runs_in_depth != 0
                                 ? TeamPlan::along(group_size, steps, steps_each)
                                 : TeamPlan::across(group_size, steps, steps_each, results, 8);
      if (steps_each == 2 || teams.groups_for(results) >= launcher_.enough_groups()) return teams;
    }
  }

  void multiply_tiles() {
    const auto tiles_of = [&](std::int64_t quads) {
      const std::int64_t side = quads * 4 * most_threads_across;
      return divide_up(job_.rows, side) * divide_up(job_.columns, side);
    };
    // Large tiles read half as much, but must not be mostly empty, or too few for the device.
    const bool is_large = job_.type == DType::f32 && tiles_of(2) * 3 <= tiles_of(1) &&
                          tiles_of(2) * batch_.count() * 4 >= launcher_.enough_groups();
    std::int64_t quads = is_large ? 2 : 1;
    // Two groups of these fill a unit, so each counts twice.
    share_out(2 * tiles_of(quads) * batch_.count(), divide_up(job_.depth, tile_depth), 16);

    const Factor rows_of_output{{}, job_.columns, output_.column_stride, output_.row_stride, 0, 0};
    Build build = specialised(
        Source::tiles,
        {{"QUADS", quads},
         {"LEFT_RUNS_IN_DEPTH", arguments_.left.runs_in_depth},
         {"LEFT_LANES", lanes_of(0, arguments_.left, job_.left.elements, 4)},
         {"RIGHT_LANES", lanes_of(1, arguments_.right, job_.right.elements, 4)},
         {"OUTPUT_LANES", lanes_of(output_operand_, rows_of_output, output_.elements, 4)}});
    if (!earns(build)) {
      quads = 1;
      build = {Source::tiles, Build::generic, {{"TYPE", job_.type}}};
    }
    Kernel& kernel = launcher_.kernel(build);
    const std::int64_t across = std::min<std::int64_t>(kernel.group_size(), most_threads_across);
    const std::int64_t down = kernel.group_size() / across;
    launch(kernel, [&] {
      return GridExtents{divide_up(job_.columns, 4 * quads * across),
                         divide_up(job_.rows, 4 * quads * down), shares_, batch_.count()};
    });
  }

  /// Along the direction in which the factor runs.
  int lanes_of(int operand, const Factor& factor, const Elements& elements, int most) const {
    const bool in_depth = factor.runs_in_depth != 0;
    if ((in_depth ? factor.depth_stride : factor.line_stride) != 1) return 1;
    // The weights are read once, so each access of theirs must be coalesced.
    most =
        std::min(most, launcher_.most_lanes(elements, operand == 1 ? access_bytes : packet_bytes));
    const std::int64_t pitch = in_depth ? std::gcd(job_.depth, factor.line_stride)
                                        : std::gcd(factor.lines, factor.depth_stride);
    return static_cast<int>(std::gcd(batch_.alignment(operand, most), pitch));
  }

  /// Redirects the output to scratch memory if that makes more than one share.
  void share_out(std::int64_t groups, std::int64_t steps, std::int64_t least_steps) {
    const std::int64_t wanted = launcher_.shares_for(job_.context, groups, steps, least_steps);
    arguments_.share = divide_up(job_.depth, wanted * tile_depth) * tile_depth;
    shares_ = divide_up(job_.depth, arguments_.share);
    if (shares_ == 1) return;
    const std::int64_t matrix = job_.rows * job_.columns;
    arguments_.output_share_stride = batch_.count() * matrix;
    const std::int64_t bytes = shares_ * arguments_.output_share_stride * bytes_of(job_.type);
    output_ = {{job_.type, plugin::allocate_scratch(job_.context, bytes)}, job_.columns, 1};
    output_operand_ = batch_.operands;
    batch_.add_dense_operand(matrix);
  }

  Build specialised(Source source, std::initializer_list<Constant> constants) const {
    return Build{source, Build::specialised, constants}.specialised_for(
        {{"TYPE", job_.type},
         {"LEFT", arguments_.left.dtype},
         {"RIGHT", arguments_.right.dtype},
         {"RIGHT_RUNS_IN_DEPTH", arguments_.right.runs_in_depth},
         {"BIAS", arguments_.bias_dtype},
         {"RANK", std::min<int>(batch_.rank, most_walked_axes)},
         {"OUTPUT", output_.elements.dtype}});
  }

  bool earns(const Build& build) const {
    const std::int64_t in_item = (job_.rows + job_.columns) * job_.depth + job_.rows * job_.columns;
    return launcher_.earns(build, batch_.count() * in_item);
  }

  /// `grid` is asked for each part of the batch.
  void launch(Kernel& kernel, const std::function<GridExtents()>& grid) {
    arguments_.output_row_stride = output_.row_stride;
    arguments_.output_column_stride = output_.column_stride;
    arguments_.output_dtype = static_cast<std::int32_t>(output_.elements.dtype);
    batch_.for_each_part([&] {
      arguments_.batch = batch_.axes(1);
      arguments_.left.batch = batch_.walked(0);
      arguments_.right.batch = batch_.walked(1);
      arguments_.output = batch_.walked(output_operand_);
      launch_grid(kernel, job_.context, grid(),
                  {job_.left.elements.memory, job_.right.elements.memory, job_.bias.elements.memory,
                   output_.elements.memory},
                  arguments_);
    });
  }

  Launcher& launcher_;
  const MatmulJob& job_;
  Nest batch_;       ///< The two sides, the job's output, and any shares.
  Matrices output_;  ///< The job's, or the first share's.
  int output_operand_ = 2;
  std::int64_t shares_ = 1;
  MatmulArguments arguments_{};
};

}  // namespace

bool Compute::can_access(const MatmulJob& job) const {
  return launcher_.can_access(
      std::array{job.left.elements, job.right.elements, job.bias.elements, job.output.elements});
}

bool Compute::try_matmul(const MatmulJob& job) {
  if (!launcher_.can_compute(job.type) || !can_access(job)) return false;
  Product product(launcher_, job);
  product.multiply();
  bool is_done = true;
  product.add_up([&](const ReduceJob& sum) { is_done = try_reduce(sum); });
  return is_done;
}

}  // namespace tenon::gpu
