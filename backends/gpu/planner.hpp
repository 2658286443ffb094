// Turns a job into launches: which kernel, which build of it, and how wide its accesses are.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gpu/build_tally.hpp"
#include "gpu/launch.hpp"
#include "tenon/plugin/backend.hpp"

namespace tenon::gpu {

struct Piece;

struct PlanLimits {
  /// A variant gets its own build once its jobs add up to more elements than this.
  std::int64_t specialise_after = 4 << 20;

  /// No launch has more elements than this, or reaches farther. From 64 to 2^30.
  std::int64_t launch_elements = std::int64_t{1} << most_axes;
};

/// The defaults, changed by `TENON_SPECIALISE_AFTER`.
PlanLimits limits_from_environment(IHost& host);

struct ByteCopy {
  void* source;
  std::uint64_t source_offset;
  void* destination;
  std::uint64_t destination_offset;
  std::uint64_t bytes;
  IStream* stream;
};

/// A job that the API's own copy can do needs no kernel.
std::optional<ByteCopy> as_byte_copy(const CopyJob& job);

/// Thread-safe. Use one for each device.
class Planner {
 public:
  explicit Planner(const PlanLimits& limits) : limits_(limits), tally_(limits.specialise_after) {}

  const PlanLimits& limits() const { return limits_; }

  /// The launches write different bytes, so they may run in any order. `is_aligned` says that the
  /// job's memory starts at multiples of 16 bytes; otherwise elements must be aligned to their
  /// size.
  std::vector<Launch> plan(const CopyJob& job, bool is_aligned);
  std::vector<Launch> plan(const FillJob& job, bool is_aligned);

 private:
  using Launches = std::vector<Launch>;

  void add(const Piece& piece, Launches& launches);
  bool try_cut(const Piece& piece, Launches& launches);
  bool try_tiles(const Piece& piece, std::size_t row_axis, Launches& launches);
  bool try_packets(const Piece& piece, Launches& launches);
  bool try_spanning_packets(const Piece& piece, int lanes, Launches& launches);

  PlanLimits limits_;
  BuildTally<Variant::Key> tally_;
};

}  // namespace tenon::gpu
