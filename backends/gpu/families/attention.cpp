// Attention. With too few rows to fill the device, it splits the keys, and then merges the splits.
#include <algorithm>
#include <numeric>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"

namespace tenon::gpu {
namespace {

/// Such a group takes 10 KiB of shared memory.
constexpr std::uint32_t attention_threads = 128;

/// A split of this many keys reads far more than it leaves to be merged.
constexpr std::int64_t min_split_keys = 64;

/// A thread merges them one after another.
constexpr std::int64_t max_key_splits = 64;

/// The kernel counts a team's tiles in f32, and a tile has at least `attention_keys`.
constexpr std::int64_t max_keys = std::int64_t{attention_keys} << 24;

class AttentionPlanner {
 public:
  AttentionPlanner(Launcher& launcher, const AttentionJob& job)
      : launcher_(launcher),
        job_(job),
        batch_({job.batch.rank - 1, job.batch.extents},
               {job.query.elements, job.key.elements, job.value.elements, job.mask.elements,
                job.output.elements}) {
    arguments_.group = job.batch.extents[batch_.rank];
    arguments_.rows = job.queries * arguments_.group;
    arguments_.keys = job.keys;
    arguments_.features = job.features;
    arguments_.value_features = job.value_features;
    arguments_.window = job.window;
    arguments_.past = job.past;
    arguments_.past_bits = job.device_past.memory != nullptr ? bits_of(job.device_past.dtype) : 0;
    arguments_.past_offset = job.device_past.offset;
    arguments_.max_past = AttentionJob::max_past;
    arguments_.scale = static_cast<float>(job.scale);
    arguments_.softcap = static_cast<float>(job.softcap);
    arguments_.splits = count_splits();
  }

  void run() {
    const KernelPtr kernel = choose();
    const TeamPlan teams = teams_for(kernel->group_size());
    arguments_.teams = teams.teams();
    const bool is_split = arguments_.splits > 1;
    const KernelPtr merge =
        is_split ? launcher_.cache().get(
                       {"attention_merge", KernelSpec::generic, {{"TYPE", DType::f32}}})
                 : nullptr;
    const std::int64_t part_bytes = (job_.value_features + 2) * bytes_of(DType::f32);
    void* const parts = is_split ? launcher_.allocate_scratch(batch_.count() * arguments_.rows *
                                                              arguments_.splits * part_bytes)
                                 : nullptr;
    void* const output = job_.output.elements.memory;
    batch_.for_each_part([&](const IterationSpace& part) {
      arguments_.batch = part.axes(1);
      arguments_.query = operand_of(job_.query, part.strided(0));
      arguments_.key = operand_of(job_.key, part.strided(1));
      arguments_.value = operand_of(job_.value, part.strided(2));
      arguments_.mask = operand_of(job_.mask, part.strided(3));
      arguments_.output = operand_of(job_.output, part.strided(4));
      launcher_.launch_grid(
          *kernel,
          {teams.groups_for(row_sets(part) * arguments_.splits),
           divide_up(job_.value_features, teams.members() * attention_columns)},
          {job_.query.elements.memory, job_.key.elements.memory, job_.value.elements.memory,
           job_.mask.elements.memory, job_.device_past.memory, parts, output},
          arguments_);
      if (!is_split) return;
      const std::int64_t elements = part.count() * arguments_.rows * job_.value_features;
      launcher_.launch_grid(*merge, {divide_up(elements, merge->group_size())}, {parts, output},
                            arguments_);
    });
  }

 private:
  std::int64_t row_sets(const IterationSpace& items) const {
    return items.count() * divide_up(arguments_.rows, attention_rows);
  }

  /// A team covers a row of the values, and at least a cache line of it.
  TeamPlan teams_for(std::int64_t threads) const {
    return TeamPlan::along(threads,
                           std::max<std::int64_t>(job_.value_features, 8 * attention_columns),
                           attention_columns);
  }

  /// By the most keys that a query may see, since `past` may be known only to the device.
  std::int64_t count_splits() const {
    std::int64_t keys = job_.keys;
    if (job_.window != 0) keys = std::min(keys, job_.window);
    if (job_.window != 0 && job_.device_past.memory == nullptr)
      keys = std::min(keys, job_.past + job_.queries);
    const std::int64_t groups = teams_for(attention_threads).groups_for(row_sets(batch_));
    return std::min(launcher_.splits_for(groups, keys, min_split_keys), max_key_splits);
  }

  std::int64_t head_stride_of(const Matrices& each) const {
    return each.elements.strides != nullptr ? each.elements.strides[batch_.rank] : 0;
  }

  AttentionOperand operand_of(const Matrices& each, const StridedOperand& batch) const {
    return {batch, head_stride_of(each), each.row_stride, each.column_stride,
            dtype_or_absent(each.elements)};
  }

  int lanes_of(int operand, const Matrices& each, std::int64_t columns) const {
    if (each.column_stride != 1) return 1;
    const int limit =
        std::min<int>(launcher_.max_lanes(each.elements, access_bytes), attention_columns);
    return static_cast<int>(std::gcd(batch_.alignment(operand, limit),
                                     columns | each.row_stride | head_stride_of(each)));
  }

  KernelPtr choose() const {
    const KernelSpec generic{
        "attention", KernelSpec::generic, {{"TYPE", DType::f32}}, attention_threads};
    const KernelSpec specialised =
        generic.specialised_for({{"QUERY", job_.query.elements.dtype},
                                 {"KEY", job_.key.elements.dtype},
                                 {"VALUE", job_.value.elements.dtype},
                                 {"MASK", dtype_or_absent(job_.mask.elements)},
                                 {"OUTPUT", job_.output.elements.dtype},
                                 {"QUERY_LANES", lanes_of(0, job_.query, job_.features)},
                                 {"KEY_LANES", lanes_of(1, job_.key, job_.features)},
                                 {"VALUE_LANES", lanes_of(2, job_.value, job_.value_features)},
                                 {"HAS_SOFTCAP", job_.softcap != 0},
                                 {"IS_SPLIT", arguments_.splits > 1}});
    // The limit keeps the count from overflowing.
    const std::int64_t passes = std::min<std::int64_t>(row_sets(batch_), 1 << 16);
    return launcher_
        .choose(specialised, generic, passes * job_.keys * (job_.features + job_.value_features))
        .kernel;
  }

  Launcher& launcher_;
  const AttentionJob& job_;
  IterationSpace batch_;  ///< Without the axis of the group.
  AttentionArguments arguments_{};
};

}  // namespace

bool Compute::try_attention(const AttentionJob& job) {
  Launcher launcher(kernels_, job.context);
  if (job.keys > max_keys ||
      !launcher.can_run(DType::f32, {job.query.elements, job.key.elements, job.value.elements,
                                     job.mask.elements, job.output.elements, job.device_past})) {
    return false;
  }
  AttentionPlanner(launcher, job).run();
  return true;
}

}  // namespace tenon::gpu
