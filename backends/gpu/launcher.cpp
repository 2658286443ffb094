#include "gpu/launcher.hpp"

#include <bit>

namespace tenon::gpu {
namespace {

/// A job that ever gets its specialised kernel has it after about so many runs, so that a loop is
/// soon free of compilations.
constexpr std::int64_t max_generic_runs = 256;

std::int64_t power_of_two_from(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

std::uint32_t log2_of(std::int64_t power) {
  return std::countr_zero(static_cast<std::uint64_t>(power));
}

}  // namespace

bool Launcher::can_run(DType type, std::initializer_list<Elements> operands) const {
  const Abilities& abilities = cache_.abilities();
  return abilities.has_kernels() && (type != DType::f64 || abilities.has_f64) &&
         can_access(operands);
}

bool Launcher::can_access(std::span<const Elements> operands) const {
  return std::ranges::all_of(operands, [&](const Elements& each) {
    return each.memory == nullptr ||
           cache_.driver().alignment_of(each.memory) >= bytes_of(each.dtype);
  });
}

bool Launcher::is_aligned(const Elements& elements) const {
  return cache_.driver().alignment_of(elements.memory) == access_bytes;
}

bool Launcher::is_worth_counting(std::int64_t elements) const {
  return elements >= cache_.policy().specialise_after / max_generic_runs || stream().is_recording();
}

bool Launcher::should_specialise(const KernelSpec& spec, std::int64_t elements) const {
  const std::int64_t replayed = stream().is_recording() ? CachePolicy().specialise_after : 0;
  return cache_.should_specialise(spec, elements + replayed);
}

Launcher::Choice Launcher::choose(const KernelSpec& specialised, const KernelSpec& generic,
                                  std::int64_t elements) const {
  const std::int64_t threshold = cache_.policy().specialise_after;
  const bool is_hot =
      should_specialise(specialised, std::max(elements, threshold / max_generic_runs));
  if (elements > threshold) return {cache_.get(specialised), true};
  const KernelPtr first = cache_.get(generic);
  if (!is_hot) return {first, false};
  // A driver may allow the two different groups, which would add in different orders.
  const KernelPtr later = cache_.get(specialised);
  return later->group_size() == first->group_size() ? Choice{later, true} : Choice{first, false};
}

std::int64_t Launcher::splits_for(std::int64_t groups, std::int64_t steps,
                                  std::int64_t min_steps) const {
  return std::max<std::int64_t>(std::min(groups_to_fill() / groups, steps / min_steps), 1);
}

void* Launcher::allocate_scratch(std::int64_t bytes) {
  if (std::shared_ptr<void> memory = stream().allocate_for_graph(bytes)) {
    return graph_scratch_.emplace_back(std::move(memory)).get();
  }
  return plugin::allocate_scratch(context_, bytes);
}

// A launch's threads must also be countable in 32 bits.
std::int64_t Launcher::max_groups() const {
  return std::min<std::int64_t>(cache_.abilities().max_groups, 1 << 22);
}

void Launcher::for_each_box(const GridExtents& extents,
                            const std::function<void(const Grid&, std::uint32_t)>& visit) const {
  // Each operand counts the steps along one axis.
  IterationSpace space({grid_axes, extents.data()}, {{}, {}, {}, {}});
  for (int axis = 0; axis < grid_axes; ++axis) {
    space.extents[axis] = std::max<std::int64_t>(extents[axis], 1);
    space.operands[axis].strides[axis] = 1;
  }
  const auto visit_box = [&](const IterationSpace& part) {
    Grid box{};
    for (int axis = 0; axis < grid_axes; ++axis) {
      box.first[axis] = part.operands[axis].offset;
      box.divisors[axis] = divisor_of(part.extents[axis]);
    }
    visit(box, static_cast<std::uint32_t>(part.count()));
  };
  space.for_each_part(visit_box, {.count = max_groups()});
}

std::uint64_t bits_in(DType type, DType from, std::uint64_t value) {
  return rules::convert_code(format_of(from), value, format_of(type), false);
}

TeamPlan::TeamPlan(std::int64_t group_size, std::int64_t spacing, std::int64_t members)
    : teams_{log2_of(spacing), log2_of(spacing * members)}, group_size_(group_size) {}

TeamPlan TeamPlan::along(std::int64_t group_size, std::int64_t steps, std::int64_t steps_per_thread,
                         std::int64_t min_members) {
  // Eight packets are a cache line.
  const std::int64_t wanted =
      std::max({divide_up(steps, steps_per_thread), std::min<std::int64_t>(divide_up(steps, 2), 8),
                min_members});
  return {group_size, 1, std::min(power_of_two_from(wanted), group_size)};
}

TeamPlan TeamPlan::across(std::int64_t group_size, std::int64_t steps,
                          std::int64_t steps_per_thread, std::int64_t results,
                          std::int64_t min_teams) {
  const std::int64_t width = std::min({power_of_two_from(results), min_teams, group_size});
  const std::int64_t members =
      std::min(power_of_two_from(divide_up(steps, steps_per_thread)), group_size / width);
  return {group_size, group_size / members, members};
}

}  // namespace tenon::gpu
