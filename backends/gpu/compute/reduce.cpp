// Reductions. One that is shared between groups leaves partial results, which are reduced in turn.
#include <algorithm>
#include <cstdlib>

#include "gpu/compute/compute.hpp"

namespace tenon::gpu {
namespace {

/// A thread adds no more floats than these one after another, which bounds the error of a sum.
constexpr std::int64_t most_first_terms = 256;
constexpr std::int64_t most_later_terms = 64;

/// One pass over the input, or over partial results.
class Reducer {
 public:
  /// `positions` are those of partial results, and `count` is the number of the first pass's terms.
  Reducer(Launcher& launcher, const ReduceJob& job, std::int64_t count, void* positions,
          bool is_first)
      : launcher_(launcher),
        job_(job),
        count_(count),
        positions_(positions),
        is_first_(is_first),
        locates_(job.reduction >= Reduction::argmin),
        kept_(job.kept),
        reduced_(job.reduced) {
    kept_.add_operand(job.input);
    kept_.add_operand(job.output);
    reduced_.add_operand(0, job.reduced_strides);
    reduced_.add_dense_operand(locates_ ? 1 : 0);
    const std::int64_t kept_stride = kept_.row_length() > 1 ? kept_.row_stride(0) : 0;
    const std::int64_t stride = reduced_.row_length() > 1 ? std::abs(reduced_.row_stride(0)) : 0;
    is_outer_ = kept_stride != 0 && (stride == 0 || kept_stride < stride);
  }

  void run() {
    kept_.for_each_part([&] { run_kept_part(); });
  }

 private:
  /// Of one part of the reduced axes.
  struct Plan {
    Kernel* kernel;
    ReduceArguments arguments;
    std::int64_t blocks;
    std::int64_t shares;
  };

  void run_kept_part() {
    // With more, an outer reduction's partial results would not fit in shared memory.
    const int most = std::min(launcher_.most_lanes(job_.input, access_bytes),
                              packet_bytes / bytes_of(job_.type));
    const int aligned = kept_.alignment(0, most);
    std::vector<Plan> plans;
    std::int64_t shares = 0;
    reduced_.for_each_aligned_part(0, is_outer_ ? 1 : aligned, [&] {
      plans.push_back(plan(is_outer_ ? kept_.lanes(0, reduced_.alignment(0, most))
                                     : reduced_.lanes(0, aligned)));
      shares += plans.back().shares;
    });
    if (shares > 1) return run_shared(plans, shares);
    plans[0].arguments.is_last = 1;
    launch(plans[0], job_.output.memory, nullptr);
  }

  Plan plan(int lanes) {
    Build build{Source::reduce,
                Build::specialised,
                {{"TYPE", job_.type},
                 {"FOLDED", is_outer_ ? lanes : 1},
                 {"FOLDS_POSITIONS", locates_},
                 {"REDUCTION", job_.reduction},
                 {"INPUT", job_.input.dtype},
                 {"OUTPUT", job_.output.dtype},
                 {"KEPT_RANK", kept_.axes(1).rank},
                 {"REDUCED_RANK", reduced_.axes(1).rank},
                 {"LANES", lanes}}};
    if (!launcher_.earns(build, kept_.count() * reduced_.count())) {
      build = {Source::reduce,
               Build::generic,
               {{"TYPE", job_.type}, {"FOLDED", 1}, {"FOLDS_POSITIONS", true}}};
      lanes = 1;
    }
    Kernel& kernel = launcher_.kernel(build);
    ReduceArguments arguments = arguments_for(lanes);
    const std::int64_t results = arguments.kept.items;
    const std::int64_t steps = arguments.reduced.items;
    const TeamPlan teams = is_outer_ ? TeamPlan::across(kernel.group_size(), steps, 8, results, 32)
                                     : TeamPlan::along(kernel.group_size(), steps, 8);
    const std::int64_t blocks = teams.groups_for(results);
    const std::int64_t steps_each = divide_up(steps, teams.members());
    const std::int64_t shares = std::max(launcher_.shares_for(job_.context, blocks, steps_each, 8),
                                         least_shares(steps_each * (is_outer_ ? 1 : lanes)));
    arguments.teams = teams.teams();
    arguments.share = static_cast<std::uint32_t>(divide_up(steps_each, shares) * teams.members());
    return {&kernel, arguments, blocks, divide_up(steps, arguments.share)};
  }

  std::int64_t least_shares(std::int64_t terms_each) const {
    const bool rounds = is_floating(job_.type) && job_.reduction <= Reduction::mean;
    return rounds ? divide_up(terms_each, is_first_ ? most_first_terms : most_later_terms) : 1;
  }

  ReduceArguments arguments_for(int lanes) const {
    ReduceArguments arguments{};
    arguments.kept = kept_.axes(is_outer_ ? lanes : 1);
    arguments.reduced = reduced_.axes(is_outer_ ? 1 : lanes);
    arguments.input = kept_.walked(0);
    arguments.along = reduced_.walked(0);
    arguments.output = kept_.walked(1);
    arguments.first_position = reduced_.offsets[1];
    arguments.count = bits_in(job_.type, DType::i64, count_);
    arguments.reduction = static_cast<std::int32_t>(job_.reduction);
    arguments.input_dtype = static_cast<std::int32_t>(job_.input.dtype);
    arguments.output_dtype = static_cast<std::int32_t>(job_.output.dtype);
    arguments.is_first = is_first_ ? 1 : 0;
    return arguments;
  }

  /// The partial results are laid out so that the next pass runs the same way.
  void run_shared(std::vector<Plan>& plans, std::int64_t shares) {
    const std::int64_t results = kept_.count();
    const std::int64_t item_stride = is_outer_ ? 1 : shares;
    const std::int64_t share_stride = is_outer_ ? results : 1;
    const auto allocate = [&](DType dtype) {
      return plugin::allocate_scratch(job_.context, results * shares * bytes_of(dtype));
    };
    void* const values = allocate(job_.type);
    void* const positions = locates_ ? allocate(DType::i64) : nullptr;
    std::int64_t earlier = 0;
    for (Plan& each : plans) {
      each.arguments.first_partial = earlier * share_stride;
      each.arguments.partial_item_stride = item_stride;
      each.arguments.partial_share_stride = share_stride;
      launch(each, values, positions);
      earlier += each.shares;
    }

    Nest partials(kept_.shape());
    partials.add_dense_operand(item_stride);
    ReduceJob rest = job_;
    rest.kept = kept_.shape();
    rest.reduced = {1, &shares};
    rest.input = {job_.type, values, 0, partials.strides[0]};
    rest.reduced_strides = &share_stride;
    rest.output.offset = kept_.offsets[1];
    Reducer(launcher_, rest, count_, positions, false).run();
  }

  void launch(Plan& plan, void* output, void* positions) const {
    launch_grid(*plan.kernel, job_.context, {plan.blocks, plan.shares},
                {job_.input.memory, positions_, output, positions}, plan.arguments);
  }

  Launcher& launcher_;
  const ReduceJob& job_;
  std::int64_t count_;
  void* positions_;
  bool is_first_;
  bool locates_;
  Nest kept_;      ///< The input and the output.
  Nest reduced_;   ///< The input and its positions.
  bool is_outer_;  ///< The input runs along a kept axis.
};

}  // namespace

bool Compute::try_reduce(const ReduceJob& job) {
  if (!launcher_.can_run(job.type, {job.input, job.output})) return false;
  Reducer(launcher_, job, Nest(job.reduced).count(), nullptr, true).run();
  return true;
}

}  // namespace tenon::gpu
