// Matrix products. A deep one with too few groups to fill the device splits its depth (split-K),
// and the partial products are then added up.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <tuple>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::gpu {
namespace {

/// A thread takes so many steps in less time than a launch takes to add up the splits.
constexpr std::int64_t max_unsplit_depth_steps = 4;

/// So many teams side by side read a cache line of weights that run along the columns.
constexpr std::int64_t line_teams = 8;

/// The rows of the generic few_rows.c.
constexpr int generic_rows = 2;

MatmulOperand operand_of(DType dtype, std::int64_t lines, std::int64_t line_stride,
                         std::int64_t depth, std::int64_t depth_stride) {
  if (lines == 1) line_stride = 0;
  if (depth == 1) depth_stride = 0;
  const bool runs_in_depth =
      line_stride == 0 || (depth_stride != 0 && std::abs(depth_stride) <= std::abs(line_stride));
  return {{}, lines, line_stride, depth_stride, 0, static_cast<std::int32_t>(dtype), runs_in_depth};
}

/// The position after the last element, given that of the start of the last matrix.
std::int64_t limit_of(const MatmulOperand& operand, std::int64_t depth, std::int64_t last_start) {
  return last_start + (operand.lines - 1) * std::max<std::int64_t>(operand.line_stride, 0) +
         (depth - 1) * std::max<std::int64_t>(operand.depth_stride, 0) + 1;
}

/// The weights that a thread of few_rows.c takes at each step.
struct WeightTile {
  std::int64_t columns;
  std::int64_t depths;
};

class MatmulPlanner {
 public:
  MatmulPlanner(Launcher& launcher, const MatmulJob& job, const QuantizedBlocks* blocks)
      : launcher_(launcher),
        job_(job),
        blocks_(blocks),
        batch_(job.batch, {job.left.elements, job.right.elements, job.output.elements}),
        output_(job.output) {
    const auto& [left, right, bias] = std::tie(job.left, job.right, job.bias);
    arguments_.left =
        operand_of(left.elements.dtype, job.rows, left.row_stride, job.depth, left.column_stride);
    arguments_.right = operand_of(right.elements.dtype, job.columns, right.column_stride, job.depth,
                                  right.row_stride);
    arguments_.right.runs_in_depth |= blocks != nullptr ? 1 : 0;
    arguments_.depth = job.depth;
    batch_.add_operand({.offset = bias.elements.offset,
                        .strides = blocks != nullptr ? bias.elements.strides : nullptr});
    if (blocks != nullptr) arguments_.format = static_cast<std::int64_t>(blocks->format);
    arguments_.bias_row_stride = bias.row_stride;
    arguments_.bias_column_stride = bias.column_stride;
    arguments_.bias_dtype = dtype_or_absent(bias.elements);
  }

  void multiply() {
    job_.rows <= max_few_rows || blocks_ != nullptr ? stream_weights() : multiply_tiles();
  }

  void multiply_with(const TileKernel& tiles) {
    const std::int64_t across = divide_up(job_.columns, tiles.side);
    const std::int64_t down = divide_up(job_.rows, tiles.side);
    split_tiles(across * down);
    launch(*choose_tiles(tiles.generic, {}, tiles.max_lanes).kernel, [&](std::int64_t items) {
      return GridExtents{across, down, splits_, items};
    });
  }

  /// Has `reduce` make the output, if the depth was split. False if that declines.
  bool add_splits(const std::function<bool(const ReduceJob&)>& reduce) const {
    if (splits_ == 1) return true;
    plugin::LoopNest<2> kept;
    const auto add = [&](std::int64_t extent, std::int64_t from, std::int64_t to) {
      kept.add(extent, [&](int operand) { return operand == 0 ? from : to; });
    };
    for (int axis = 0; axis < batch_.rank; ++axis) {
      add(batch_.extents[axis], batch_.operands[output_operand_].strides[axis],
          job_.output.elements.strides[axis]);
    }
    add(job_.rows, output_.row_stride, job_.output.row_stride);
    add(job_.columns, output_.column_stride, job_.output.column_stride);
    kept.merge();
    return reduce({.context = job_.context,
                   .type = job_.type,
                   .kept = kept.shape(),
                   .reduced = {1, &splits_},
                   .input = kept.elements(0, output_.elements),
                   .reduced_strides = &arguments_.output_split_stride,
                   .output = kept.elements(1, job_.output.elements)});
  }

 private:
  void stream_weights() {
    const bool in_depth = arguments_.right.runs_in_depth != 0;
    const Access right = blocks_ != nullptr ? Access{quantized_lanes}
                                            : access_of(1, arguments_.right, job_.right.elements,
                                                        packet_bytes / bytes_of(job_.type));
    const WeightTile tile{in_depth ? weight_packets : right.lanes,
                          in_depth ? right.lanes : weight_packets};
    // Smaller groups spread a small product over more compute units. The depth is split before
    // there is a kernel, which may have smaller ones still.
    const std::uint32_t group_size = in_depth ? 128 : 256;
    const TeamPlan usual = teams_for(group_size, tile);
    const std::int64_t steps = thread_steps(usual, tile);
    split_depth(usual.groups_for(team_count(tile.columns)),
                steps > max_unsplit_depth_steps ? steps : 1, 2);

    const auto rows =
        std::min(static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(job_.rows)), max_few_rows);
    const QuantizedBlocks blocks = blocks_ != nullptr ? *blocks_ : QuantizedBlocks{};
    const Access left =
        arguments_.left.runs_in_depth != 0
            ? access_of(0, arguments_.left, job_.left.elements, static_cast<int>(tile.depths))
            : Access{};
    const Launcher::Choice choice =
        choose({"few_rows",
                KernelSpec::generic,
                {{"TYPE", job_.type}, {"QUANTIZED", blocks_ != nullptr}},
                group_size},
               {{"TEAM_VALUES", tile.columns},
                {"ROWS", rows},
                {"LANES", right.lanes},
                {"RIGHT_SHIFTED", right.is_shifted},
                {"LEFT_LANES", left.lanes},
                {"LEFT_SHIFTED", left.is_shifted},
                {"FORMAT", blocks.format},
                {"BLOCK_ALIGNMENT", blocks.alignment}});
    // Teams and steps decide the order of a sum, so both kernels get the specialised one's.
    const TeamPlan teams = teams_for(choice.kernel->group_size(), tile);
    arguments_.teams = teams.teams();
    arguments_.step_depths = tile.depths;
    const std::int64_t columns =
        choice.is_specialised ? tile.columns : std::int64_t{weight_packets};
    const std::int64_t row_blocks =
        divide_up(job_.rows, choice.is_specialised ? rows : generic_rows);
    launch(*choice.kernel, [&](std::int64_t items) {
      return GridExtents{teams.groups_for(divide_up(job_.columns, columns) * items), row_blocks,
                         splits_};
    });
  }

  std::int64_t team_count(std::int64_t team_columns) const {
    return divide_up(job_.columns, team_columns) * batch_.count();
  }

  std::int64_t thread_steps(const TeamPlan& teams, WeightTile tile) const {
    return divide_up(job_.depth, tile.depths * teams.members());
  }

  /// Small teams have less to combine, and large ones make more groups.
  TeamPlan teams_for(std::int64_t group_size, WeightTile tile) const {
    const bool in_depth = arguments_.right.runs_in_depth != 0;
    const std::int64_t steps = divide_up(job_.depth, tile.depths);
    const std::int64_t results = team_count(tile.columns);
    const auto plan = [&](std::int64_t each, std::int64_t min_teams) {
      return in_depth ? TeamPlan::along(group_size, steps, each)
                      : TeamPlan::across(group_size, steps, each, results, min_teams);
    };
    std::int64_t each = 16;
    while (each > 1 && plan(each, line_teams).groups_for(results) < launcher_.groups_to_fill()) {
      each /= 2;
    }
    // Groups that share cache lines cost a small product less than a second launch.
    std::int64_t width = line_teams;
    const std::int64_t units = launcher_.cache().abilities().compute_units;
    while (width > 1 && plan(each, width).groups_for(results) < units) width /= 2;
    const bool is_small = thread_steps(plan(each, width), tile) <= max_unsplit_depth_steps;
    return plan(each, is_small ? width : line_teams);
  }

  void multiply_tiles() {
    const auto tiles_of = [&](std::int64_t quads) {
      const std::int64_t side = quads * 4 * max_threads_across;
      return divide_up(job_.rows, side) * divide_up(job_.columns, side);
    };
    // Large tiles read half as much, but must not be mostly empty, or too few for the device.
    const bool is_large = job_.type == DType::f32 && tiles_of(2) * 3 <= tiles_of(1) &&
                          tiles_of(2) * batch_.count() * 4 >= launcher_.groups_to_fill();
    split_tiles(tiles_of(is_large ? 2 : 1));

    // The largest tiles take 17 KiB. Half the threads make half the rows.
    const bool has_room = launcher_.cache().abilities().max_shared_bytes >= 17 << 10;
    const Launcher::Choice choice =
        choose_tiles({"tiles", KernelSpec::generic, {{"TYPE", job_.type}}, has_room ? 256U : 128U},
                     {{"QUADS", is_large ? 2 : 1}}, 4);
    const std::int64_t side = is_large && choice.is_specialised ? 8 : 4;
    const std::int64_t threads = choice.kernel->group_size();
    const std::int64_t across = std::min<std::int64_t>(threads, max_threads_across);
    launch(*choice.kernel, [&](std::int64_t items) {
      return GridExtents{divide_up(job_.columns, side * across),
                         divide_up(job_.rows, side * threads / across), splits_, items};
    });
  }

  /// Two groups fill a compute unit, so each of an item's `tiles` counts twice.
  void split_tiles(std::int64_t tiles) {
    split_depth(2 * tiles * batch_.count(), divide_up(job_.depth, tile_depth), 16);
  }

  Launcher::Choice choose_tiles(const KernelSpec& generic, std::vector<Constant> constants,
                                int max_lanes) const {
    const MatmulOperand output{{}, job_.columns, output_.column_stride, output_.row_stride, 0, 0,
                               0};
    constants.insert(
        constants.end(),
        {{"LEFT_RUNS_IN_DEPTH", arguments_.left.runs_in_depth},
         {"LEFT_LANES", lanes_of(0, arguments_.left, job_.left.elements, max_lanes)},
         {"RIGHT_LANES", lanes_of(1, arguments_.right, job_.right.elements, max_lanes)},
         {"OUTPUT_LANES", lanes_of(output_operand_, output, output_.elements, 4)}});
    return choose(generic, constants);
  }

  /// Along the direction in which the operand runs.
  int lanes_of(int index, const MatmulOperand& operand, const Elements& elements,
               int max_lanes) const {
    const std::int64_t lengths = operand.runs_in_depth != 0 ? job_.depth | operand.line_stride
                                                            : operand.lines | operand.depth_stride;
    max_lanes = widest_lanes(index, operand, elements, max_lanes);
    return static_cast<int>(std::gcd(batch_.alignment(index, max_lanes), lengths));
  }

  /// The same, for a kernel that can shift its packets.
  Access access_of(int index, const MatmulOperand& operand, const Elements& elements,
                   int max_lanes) const {
    return access_for(lanes_of(index, operand, elements, max_lanes),
                      widest_lanes(index, operand, elements, max_lanes),
                      operand.runs_in_depth != 0 ? job_.depth : operand.lines);
  }

  int widest_lanes(int index, const MatmulOperand& operand, const Elements& elements,
                   int max_lanes) const {
    if ((operand.runs_in_depth != 0 ? operand.depth_stride : operand.line_stride) != 1) return 1;
    // The weights are read once, so each access of theirs must be coalesced.
    return std::min(max_lanes,
                    launcher_.max_lanes(elements, index == 1 ? access_bytes : packet_bytes));
  }

  /// Redirects the output to scratch memory if that makes more than one split.
  void split_depth(std::int64_t groups, std::int64_t steps, std::int64_t min_steps) {
    const std::int64_t wanted = launcher_.splits_for(groups, steps, min_steps);
    arguments_.split_depth = divide_up(job_.depth, wanted * tile_depth) * tile_depth;
    splits_ = divide_up(job_.depth, arguments_.split_depth);
    if (splits_ == 1) return;
    const std::int64_t matrix = job_.rows * job_.columns;
    arguments_.output_split_stride = batch_.count() * matrix;
    const std::int64_t bytes = splits_ * arguments_.output_split_stride * bytes_of(job_.type);
    output_ = {{job_.type, launcher_.allocate_scratch(bytes)}, job_.columns, 1};
    output_operand_ = static_cast<int>(batch_.operands.size());
    batch_.add_dense_operand(matrix);
  }

  /// The specialised kernel has `constants`, and those of every product.
  Launcher::Choice choose(const KernelSpec& generic, const std::vector<Constant>& constants) const {
    KernelSpec specialised = generic.specialised_for({});
    specialised.constants.insert(specialised.constants.end(), constants.begin(), constants.end());
    specialised.constants.insert(specialised.constants.end(),
                                 {{"LEFT", job_.left.elements.dtype},
                                  {"RIGHT", job_.right.elements.dtype},
                                  {"RIGHT_RUNS_IN_DEPTH", arguments_.right.runs_in_depth},
                                  {"BIAS", arguments_.bias_dtype},
                                  {"RANK", std::min<int>(batch_.rank, max_launch_rank)},
                                  {"OUTPUT", output_.elements.dtype}});
    const std::int64_t in_item = (job_.rows + job_.columns) * job_.depth + job_.rows * job_.columns;
    return launcher_.choose(specialised, generic, batch_.count() * in_item);
  }

  /// `grid` is given the number of items in each part of the batch.
  void launch(Kernel& kernel, const std::function<GridExtents(std::int64_t)>& grid) {
    arguments_.output_row_stride = output_.row_stride;
    arguments_.output_column_stride = output_.column_stride;
    arguments_.output_dtype = static_cast<std::int32_t>(output_.elements.dtype);
    batch_.for_each_part([&](const IterationSpace& part) {
      arguments_.batch = part.axes(1);
      arguments_.left.batch = part.strided(0);
      arguments_.right.batch = part.strided(1);
      arguments_.left.limit = limit_of(arguments_.left, job_.depth, part.last_position(0));
      arguments_.right.limit = limit_of(arguments_.right, job_.depth, part.last_position(1));
      arguments_.bias = part.strided(3);
      arguments_.output = part.strided(output_operand_);
      launcher_.launch_grid(kernel, grid(part.count()),
                            {job_.left.elements.memory, job_.right.elements.memory,
                             job_.bias.elements.memory, output_.elements.memory},
                            arguments_);
    });
  }

  Launcher& launcher_;
  const MatmulJob& job_;
  const QuantizedBlocks* blocks_;
  IterationSpace batch_;  ///< The two sides, the job's output, the bias, and any partial products.
  Matrices output_;       ///< The job's, or the first split's.
  int output_operand_ = 2;
  std::int64_t splits_ = 1;
  MatmulArguments arguments_{};
};

}  // namespace

bool Compute::try_matmul(const MatmulJob& job) { return try_multiply(job, nullptr); }

bool Compute::try_multiply(const MatmulJob& job, const QuantizedBlocks* blocks,
                           const TileKernel* tiles) {
  Launcher launcher(kernels_, job.context);
  if (!launcher.can_run(job.type, {job.left.elements, job.right.elements, job.bias.elements,
                                   job.output.elements})) {
    return false;
  }
  MatmulPlanner planner(launcher, job, blocks);
  tiles != nullptr ? planner.multiply_with(*tiles) : planner.multiply();
  return planner.add_splits([&](const ReduceJob& sum) { return try_reduce(sum); });
}

}  // namespace tenon::gpu
