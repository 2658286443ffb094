// Reductions. One that is split between groups leaves partial results, which are reduced in turn.
#include <algorithm>
#include <cstdlib>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"

namespace tenon::gpu {
namespace {

/// A thread adds no more floats than these one after another, which bounds the error of a sum.
constexpr std::int64_t max_first_pass_terms = 256;
constexpr std::int64_t max_later_pass_terms = 64;

/// One pass over the input, or over partial results.
class ReducePass {
 public:
  /// `extras` come with partial results (see reduce.c), and `count` is the number of the first
  /// pass's terms.
  ReducePass(Launcher& launcher, const ReduceJob& job, std::int64_t count, void* extras,
             bool is_first)
      : launcher_(launcher),
        job_(job),
        count_(count),
        extras_(extras),
        is_first_(is_first),
        finds_position_(job.reduction == Reduction::argmin || job.reduction == Reduction::argmax),
        reduced_(job.reduced, {{.strides = job.reduced_strides}}) {
    reduced_.add_dense_operand(finds_position_ ? 1 : 0);
  }

  void run() {
    const IterationSpace kept(job_.kept, {job_.input, job_.output});
    const std::int64_t kept_stride = kept.row_length() > 1 ? kept.row_stride(0) : 0;
    const std::int64_t stride = reduced_.row_length() > 1 ? std::abs(reduced_.row_stride(0)) : 0;
    is_outer_ = kept_stride != 0 && (stride == 0 || kept_stride < stride);
    kept.for_each_part([&](const IterationSpace& part) { run_part(part); });
  }

 private:
  /// Of one part of the reduced axes.
  struct Plan {
    KernelPtr kernel;
    ReduceArguments arguments;
    std::int64_t blocks;
    std::int64_t splits;
  };

  bool is_mean() const { return job_.reduction == Reduction::mean; }

  void run_part(const IterationSpace& kept) {
    // With more, an outer reduction's partial results would not fit in shared memory.
    const int max_lanes =
        std::min(launcher_.max_lanes(job_.input, access_bytes), packet_bytes / bytes_of(job_.type));
    const int aligned = kept.alignment(0, max_lanes);
    std::vector<Plan> plans;
    std::int64_t splits = 0;
    reduced_.for_each_aligned_part(0, is_outer_ ? 1 : aligned, [&](const IterationSpace& reduced) {
      const int lanes =
          is_outer_ ? kept.lanes(0, reduced.alignment(0, max_lanes)) : reduced.lanes(0, aligned);
      const IterationSpace& along = is_outer_ ? kept : reduced;
      const Access access =
          access_for(lanes, max_lanes, along.row_stride(0) == 1 ? along.row_length() : 0);
      splits += plans.emplace_back(plan(kept, reduced, access)).splits;
    });
    if (splits > 1) return run_split(kept, plans, splits);
    plans[0].arguments.is_last = 1;
    launch(plans[0], job_.output.memory, nullptr);
  }

  Plan plan(const IterationSpace& kept, const IterationSpace& reduced, Access access) const {
    const int lanes = access.lanes;
    ReduceArguments arguments = arguments_for(kept, reduced, is_outer_ ? 1 : lanes);
    const KernelSpec specialised{"reduce",
                                 KernelSpec::specialised,
                                 {{"TYPE", job_.type},
                                  {"TEAM_VALUES", is_outer_ ? lanes : 1},
                                  {"TEAM_POSITIONS", finds_position_},
                                  {"TEAM_SCALED", is_mean()},
                                  {"IS_FIRST", is_first_ || !is_mean()},
                                  {"REDUCTION", job_.reduction},
                                  {"INPUT", job_.input.dtype},
                                  {"OUTPUT", job_.output.dtype},
                                  {"KEPT_RANK", arguments.kept.rank},
                                  {"REDUCED_RANK", arguments.reduced.rank},
                                  {"LANES", lanes},
                                  {"SHIFTED", access.is_shifted}}};
    const KernelSpec generic{"reduce",
                             KernelSpec::generic,
                             {{"TYPE", job_.type},
                              {"TEAM_POSITIONS", true},
                              {"TEAM_SCALED", is_floating(job_.type)},
                              {"LANES", packet_bytes / 4}}};
    const auto [kernel, is_specialised] =
        launcher_.choose(specialised, generic, kept.count() * reduced.count());

    // Teams and splits decide the order of a sum, so both kernels get the specialised one's.
    const std::int64_t results = kept.axes(is_outer_ ? lanes : 1).items;
    const std::int64_t steps = arguments.reduced.items;
    const TeamPlan teams = is_outer_ ? TeamPlan::across(kernel->group_size(), steps, 8, results, 32)
                                     : TeamPlan::along(kernel->group_size(), steps, 8);
    const std::int64_t thread_steps = divide_up(steps, teams.members());
    const std::int64_t splits =
        std::max(launcher_.splits_for(teams.groups_for(results), thread_steps, 8),
                 min_splits(thread_steps * arguments.lanes));
    arguments.teams = teams.teams();
    arguments.split_items =
        static_cast<std::uint32_t>(divide_up(thread_steps, splits) * teams.members());
    if (is_outer_ && is_specialised) arguments.kept = kept.axes(lanes);
    return {kernel, arguments, teams.groups_for(arguments.kept.items),
            divide_up(steps, arguments.split_items)};
  }

  std::int64_t min_splits(std::int64_t thread_terms) const {
    const bool adds = job_.reduction == Reduction::sum || job_.reduction == Reduction::mean;
    if (!adds || !is_floating(job_.type)) return 1;
    return divide_up(thread_terms, is_first_ ? max_first_pass_terms : max_later_pass_terms);
  }

  ReduceArguments arguments_for(const IterationSpace& kept, const IterationSpace& reduced,
                                int reduced_lanes) const {
    ReduceArguments arguments{};
    arguments.kept = kept.axes(1);
    arguments.reduced = reduced.axes(reduced_lanes);
    arguments.input = kept.strided(0);
    arguments.reduced_input = reduced.strided(0);
    arguments.output = kept.strided(1);
    arguments.kept_length = static_cast<std::uint32_t>(kept.row_length());
    arguments.reduced_length = static_cast<std::uint32_t>(reduced.row_length());
    arguments.input_limit = kept.last_position(0) + reduced.last_position(0) + 1;
    arguments.first_position = reduced.operands[1].offset;
    arguments.count = bits_in(job_.type, DType::i64, count_);
    arguments.lanes = reduced_lanes;
    arguments.reduction = static_cast<std::int32_t>(job_.reduction);
    arguments.input_dtype = static_cast<std::int32_t>(job_.input.dtype);
    arguments.output_dtype = static_cast<std::int32_t>(job_.output.dtype);
    arguments.is_first = is_first_ ? 1 : 0;
    return arguments;
  }

  /// The partial results are laid out so that the next pass runs the same way.
  void run_split(const IterationSpace& kept, std::vector<Plan>& plans, std::int64_t splits) {
    const std::int64_t results = kept.count();
    const std::int64_t item_stride = is_outer_ ? 1 : splits;
    const std::int64_t split_stride = is_outer_ ? results : 1;
    const auto allocate = [&](DType dtype) {
      return launcher_.allocate_scratch(results * splits * bytes_of(dtype));
    };
    void* const values = allocate(job_.type);
    void* const extras = finds_position_ || is_mean() ? allocate(DType::i64) : nullptr;
    std::int64_t earlier = 0;
    for (Plan& each : plans) {
      each.arguments.first_partial = earlier * split_stride;
      each.arguments.partial_item_stride = item_stride;
      each.arguments.partial_split_stride = split_stride;
      launch(each, values, extras);
      earlier += each.splits;
    }

    IterationSpace partials(kept.shape());
    partials.add_dense_operand(item_stride);
    ReduceJob rest = job_;
    rest.kept = kept.shape();
    rest.reduced = {1, &splits};
    rest.input = {job_.type, values, 0, partials.operands[0].strides.data()};
    rest.reduced_strides = &split_stride;
    rest.output.offset = kept.operands[1].offset;
    ReducePass(launcher_, rest, count_, extras, false).run();
  }

  void launch(Plan& plan, void* output, void* extras) const {
    launcher_.launch_grid(*plan.kernel, {plan.blocks, plan.splits},
                          {job_.input.memory, extras_, output, extras}, plan.arguments);
  }

  Launcher& launcher_;
  const ReduceJob& job_;
  std::int64_t count_;
  void* extras_;
  bool is_first_;
  bool finds_position_;
  IterationSpace reduced_;  ///< The input and its positions.
  bool is_outer_ = false;   ///< The input runs along a kept axis.
};

}  // namespace

bool Compute::try_reduce(const ReduceJob& job) {
  Launcher launcher(kernels_, job.context);
  if (!launcher.can_run(job.type, {job.input, job.output})) return false;
  ReducePass(launcher, job, IterationSpace(job.reduced).count(), nullptr, true).run();
  return true;
}

}  // namespace tenon::gpu
