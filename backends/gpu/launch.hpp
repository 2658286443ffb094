// One run of one kernel, in terms that suit any GPU API.
#pragma once

#include <compare>
#include <cstdint>

#include "tenon/plugin/dtype.hpp"

namespace tenon::gpu {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
#include "gpu/kernels/arguments.h"

/// Each takes the source's memory (but for `fill`), the destination's, and then `Arguments`.
enum class Kernel { copy, transpose, fill };

/// No kernel needs more than this.
inline constexpr std::uint64_t most_shared_bytes = 17 << 10;

/// One build of a kernel. With nothing set but `kernel`, it is the generic one.
struct Variant {
  Kernel kernel = Kernel::copy;
  bool is_specialised = false;
  DType from{};
  DType to{};
  bool clamp = false;
  int read_lanes = 0;   ///< Elements in one load.
  int write_lanes = 0;  ///< Elements in one store.
  int rank = 0;         ///< 0: any.
  int tile = 0;         ///< The side of a transposition's tiles.

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison's own zero.
  friend auto operator<=>(const Variant&, const Variant&) = default;
};

struct Launch {
  Variant variant;
  Arguments arguments;

  /// The grid has one dimension, and at most 2^30 groups.
  std::uint32_t groups(std::uint32_t group_size) const {
    if (variant.kernel == Kernel::transpose) return arguments.items;
    return (arguments.items + group_size - 1) / group_size;
  }
};

}  // namespace tenon::gpu
