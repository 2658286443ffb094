#include "gpu/compute/launcher.hpp"

#include <algorithm>
#include <bit>

namespace tenon::gpu {
namespace {

/// So that its threads can be counted in 32 bits.
constexpr std::int64_t most_groups_in_launch = 1 << 22;

/// However small a job is, it has earned its build after about so many runs.
constexpr std::int64_t most_repeats = 1024;

std::int64_t power_of_two_from(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

std::uint32_t log2_of(std::int64_t power) {
  return std::countr_zero(static_cast<std::uint64_t>(power));
}

}  // namespace

bool Launcher::can_compute(DType type) {
  const Abilities& abilities = kernels_.abilities();
  return abilities.has_kernels && (type != DType::f64 || abilities.has_f64);
}

bool Launcher::can_access(std::span<const Elements> operands) const {
  return std::ranges::all_of(operands, [&](const Elements& each) {
    return each.memory == nullptr ||
           kernels_.driver().alignment_of(each.memory) >= bytes_of(each.dtype);
  });
}

int Launcher::most_lanes(const Elements& elements, int bytes) const {
  const bool is_aligned = kernels_.driver().alignment_of(elements.memory) == access_bytes;
  return is_aligned ? bytes / bytes_of(elements.dtype) : 1;
}

bool Launcher::earns(const std::vector<std::int32_t>& key, std::int64_t elements) {
  return tally_.earns(key, std::max(elements, tally_.threshold() / most_repeats));
}

std::int64_t Launcher::shares_for(const JobContext& context, std::int64_t groups,
                                  std::int64_t steps, std::int64_t least_steps) {
  const std::int64_t shares = std::min(enough_groups() / groups, steps / least_steps);
  return shares > 1 && context.stream->capture_id() == 0 ? shares : 1;
}

std::uint64_t bits_in(DType type, DType from, std::uint64_t value) {
  return rules::convert_code(format_of(from), value, format_of(type), false);
}

TeamPlan::TeamPlan(std::int64_t group_size, std::int64_t spacing, std::int64_t members)
    : teams_{log2_of(spacing), log2_of(spacing * members)}, group_size_(group_size) {}

TeamPlan TeamPlan::along(std::int64_t group_size, std::int64_t steps, std::int64_t steps_each) {
  // Eight packets are a line of the cache.
  const std::int64_t wanted =
      std::max(divide_up(steps, steps_each), std::min<std::int64_t>(divide_up(steps, 2), 8));
  return {group_size, 1, std::min(power_of_two_from(wanted), group_size)};
}

TeamPlan TeamPlan::across(std::int64_t group_size, std::int64_t steps, std::int64_t steps_each,
                          std::int64_t results, std::int64_t least_teams) {
  const std::int64_t width = std::min({power_of_two_from(results), least_teams, group_size});
  const std::int64_t members =
      std::min(power_of_two_from(divide_up(steps, steps_each)), group_size / width);
  return {group_size, group_size / members, members};
}

void for_each_box(const GridExtents& extents,
                  const std::function<void(const Grid&, std::uint32_t)>& visit) {
  // Each operand counts the steps along one axis.
  Nest nest(grid_axes);
  for (; nest.rank < grid_axes; ++nest.rank) {
    nest.extents[nest.rank] = std::max<std::int64_t>(extents[nest.rank], 1);
    for (int i = 0; i < grid_axes; ++i) nest.strides[i][nest.rank] = i == nest.rank ? 1 : 0;
  }
  const auto visit_box = [&] {
    Grid grid{};
    for (int axis = 0; axis < grid_axes; ++axis) {
      grid.first[axis] = nest.offsets[axis];
      grid.divisors[axis] = divisor_of(nest.extents[axis]);
    }
    visit(grid, static_cast<std::uint32_t>(nest.count()));
  };
  nest.for_each_part(std::ref(visit_box), grid_axes, most_groups_in_launch);
}

}  // namespace tenon::gpu
