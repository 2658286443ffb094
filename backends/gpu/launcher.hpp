// What the planning of every job shares: the choice of a kernel, scratch memory and launches.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "gpu/iteration_space.hpp"
#include "gpu/kernel_cache.hpp"
#include "gpu/stream.hpp"

namespace tenon::gpu {

/// The neighbouring elements that a thread moves together take up to two accesses.
inline constexpr int packet_bytes = 2 * access_bytes;

constexpr int bytes_of(DType dtype) { return bits_of(dtype) / 8; }

/// How a thread takes neighbouring elements.
struct Access {
  int lanes = 1;
  bool is_shifted = false;  ///< Its packets are not aligned: see kernels/shifted.h.
};

/// For runs of `run` neighbours, which allow aligned packets of `aligned_lanes`. A shifted packet
/// takes two loads, so it must be four times as wide to be of use.
constexpr Access access_for(int aligned_lanes, int max_lanes, std::int64_t run) {
  const bool shifts = max_lanes >= 4 * aligned_lanes && run >= std::int64_t{4} * max_lanes;
  return {shifts ? max_lanes : aligned_lanes, shifts};
}

/// As a kernel takes it: negative if the operand is absent.
constexpr std::int32_t dtype_or_absent(const Elements& elements) {
  return elements.memory != nullptr ? static_cast<std::int32_t>(elements.dtype) : -1;
}

/// `value`, a real number of the dtype `from`, as bits of `type`.
std::uint64_t bits_in(DType type, DType from, std::uint64_t value);

/// The fastest first. Extents that are left out count as 1.
using GridExtents = std::array<std::int64_t, grid_axes>;

/// Serves one job.
class Launcher {
 public:
  struct Choice {
    KernelPtr kernel;
    bool is_specialised;
  };

  Launcher(KernelCache& cache, const JobContext& context) : cache_(cache), context_(context) {}

  KernelCache& cache() const { return cache_; }
  Stream& stream() const { return *static_cast<Stream*>(context_.stream); }

  /// Whether kernels can compute in `type`, and access the operands.
  bool can_run(DType type, std::initializer_list<Elements> operands) const;

  /// Whether the memory of each, unless it is absent, is aligned to its elements.
  bool can_access(std::span<const Elements> operands) const;

  /// Whether the memory starts at a multiple of `access_bytes`.
  bool is_aligned(const Elements& elements) const;

  /// The most neighbours that `bytes` can take from that memory, at an offset that they divide.
  int max_lanes(const Elements& elements, int bytes) const {
    return is_aligned(elements) ? bytes / bytes_of(elements.dtype) : 1;
  }

  /// Whether a job is recorded, or large enough for its runs to add up soon. A copy that is neither
  /// stays generic, since its launch takes longer than its work.
  bool is_worth_counting(std::int64_t elements) const;

  /// As the cache's, but a recorded job counts as a large one.
  bool should_specialise(const KernelSpec& spec, std::int64_t elements) const;

  /// The specialised kernel for a large or often repeated job, and else the generic one. A job may
  /// get each at different times, so the two must do the same arithmetic in the same order.
  Choice choose(const KernelSpec& specialised, const KernelSpec& generic,
                std::int64_t elements) const;

  /// With fewer groups than this, some of the device is likely to be idle.
  std::int64_t groups_to_fill() const { return std::int64_t{4} * cache_.abilities().compute_units; }

  /// How many ways to split each thread's `steps`, so that `groups` fill the device. No split is
  /// shorter than `min_steps`, unless it is the only one.
  std::int64_t splits_for(std::int64_t groups, std::int64_t steps, std::int64_t min_steps) const;

  /// For the launches of this launcher's lifetime.
  void* allocate_scratch(std::int64_t bytes);

  /// Launches a grid of any size, in boxes that the device allows. Sets `arguments.grid`.
  template <class Arguments>
  void launch_grid(Kernel& kernel, const GridExtents& extents, std::initializer_list<void*> buffers,
                   Arguments& arguments) const {
    for_each_box(extents, [&](const Grid& box, std::uint32_t groups) {
      arguments.grid = box;
      kernel.launch(stream(), groups, buffers, std::as_bytes(std::span(&arguments, 1)));
    });
  }

  /// Launches a row of up to `max_span` threads. Sets `arguments.first_group`, and passes the first
  /// `bytes` of them.
  template <class Arguments>
  void launch_threads(Kernel& kernel, std::int64_t threads, std::span<void* const> buffers,
                      Arguments& arguments, std::size_t bytes = sizeof(Arguments)) const {
    const std::int64_t groups = divide_up(threads, kernel.group_size());
    const std::int64_t step = max_groups();
    for (arguments.first_group = 0; arguments.first_group < groups; arguments.first_group += step) {
      const auto count = static_cast<std::uint32_t>(std::min(step, groups - arguments.first_group));
      kernel.launch(stream(), count, buffers, std::as_bytes(std::span(&arguments, 1)).first(bytes));
    }
  }

  void for_each_box(const GridExtents& extents,
                    const std::function<void(const Grid&, std::uint32_t)>& visit) const;

 private:
  std::int64_t max_groups() const;

  KernelCache& cache_;
  JobContext context_;
  std::vector<std::shared_ptr<void>> graph_scratch_;
};

/// How a group's threads divide into teams, each of which makes a result that takes many steps.
class TeamPlan {
 public:
  /// Teams of neighbouring threads, for steps that are neighbours in memory.
  static TeamPlan along(std::int64_t group_size, std::int64_t steps, std::int64_t steps_per_thread,
                        std::int64_t min_members = 1);

  /// Neighbouring threads are in different teams, for `results` that are neighbours in memory. At
  /// least `min_teams` are side by side, if there are so many results.
  static TeamPlan across(std::int64_t group_size, std::int64_t steps, std::int64_t steps_per_thread,
                         std::int64_t results, std::int64_t min_teams);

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

}  // namespace tenon::gpu
