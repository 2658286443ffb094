// What the planning of every op shares: the choice of a build, and the shape of a launch.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

#include "gpu/build_tally.hpp"
#include "gpu/compute/nest.hpp"
#include "gpu/compute/programs.hpp"
#include "gpu/kernel_cache.hpp"
#include "tenon/plugin/compute.hpp"

namespace tenon::gpu {

/// Thread-safe. Use one for each device.
class Launcher {
 public:
  /// See `PlanLimits` for `specialise_after`.
  Launcher(KernelCache& kernels, std::int64_t specialise_after)
      : kernels_(kernels), tally_(specialise_after) {}

  /// Whether kernels can compute in `type`.
  bool can_compute(DType type);

  /// Whether the memory of each, unless it is absent, is aligned to its elements.
  bool can_access(std::span<const Elements> operands) const;
  bool can_run(DType type, std::initializer_list<Elements> operands) {
    return can_compute(type) && can_access(operands);
  }

  /// The most neighbours that one packet can take from that memory, at an offset that they divide.
  int most_lanes(const Elements& elements, int packet_bytes) const;

  /// Counts `elements` towards the build with that key, and says whether that has earned it.
  bool earns(const std::vector<std::int32_t>& key, std::int64_t elements);
  bool earns(const Build& build, std::int64_t elements) { return earns(build.key(), elements); }

  KernelCache& kernels() { return kernels_; }
  Kernel& kernel(const Build& build) {
    return kernels_.get("op", build.key(), [&] { return program_of(build); });
  }

  /// With fewer groups than this, some of the device is likely to be idle.
  std::int64_t enough_groups() { return std::int64_t{4} * kernels_.abilities().compute_units; }

  /// How many shares to cut each thread's `steps` into, so that `groups` become enough. No share
  /// is shorter than `least_steps`, unless it is the only one. Shares need scratch memory, so a
  /// stream that is being captured gets one.
  std::int64_t shares_for(const JobContext& context, std::int64_t groups, std::int64_t steps,
                          std::int64_t least_steps);

 private:
  KernelCache& kernels_;
  BuildTally<std::vector<std::int32_t>> tally_;
};

inline constexpr int packet_bytes = 2 * access_bytes;

constexpr int bytes_of(DType dtype) { return bits_of(dtype) / 8; }

/// `value`, a real number of the dtype `from`, as bits of `type`.
std::uint64_t bits_in(DType type, DType from, std::uint64_t value);

/// How a group's threads share out results that each take many steps.
class TeamPlan {
 public:
  /// Teams of neighbouring threads, for steps that are neighbours in memory.
  static TeamPlan along(std::int64_t group_size, std::int64_t steps, std::int64_t steps_each);

  /// Neighbouring threads are in different teams, for `results` that are neighbours in memory. At
  /// least `least_teams` are side by side, if there are so many results.
  static TeamPlan across(std::int64_t group_size, std::int64_t steps, std::int64_t steps_each,
                         std::int64_t results, std::int64_t least_teams);

  Teams teams() const { return teams_; }
  std::int64_t members() const { return std::int64_t{1} << (teams_.high_bit - teams_.low_bit); }
  std::int64_t groups_for(std::int64_t results) const {
    return divide_up(results, group_size_ / members());
  }

 private:
  TeamPlan(std::int64_t group_size, std::int64_t spacing, std::int64_t members);

  Teams teams_;
  std::int64_t group_size_;
};

using GridExtents = std::array<std::int64_t, grid_axes>;  ///< The fastest first.

/// Calls `visit` with each box, and the number of its groups.
void for_each_box(const GridExtents& extents,
                  const std::function<void(const Grid&, std::uint32_t)>& visit);

/// Launches a grid of any size. Extents that are left out count as 1.
template <class Arguments>
void launch_grid(Kernel& kernel, const JobContext& context, const GridExtents& extents,
                 std::initializer_list<void*> buffers, Arguments& arguments) {
  for_each_box(extents, [&](const Grid& grid, std::uint32_t groups) {
    arguments.grid = grid;
    kernel.launch(context.stream, groups, buffers, arguments);
  });
}

}  // namespace tenon::gpu
