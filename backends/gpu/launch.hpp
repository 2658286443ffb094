// One run of one kernel, in terms that suit any GPU API.
#pragma once

#include <array>
#include <cstdint>

#include "gpu/divisor.hpp"
#include "tenon/plugin/dtype.hpp"

namespace tenon::gpu {

using std::int32_t;
using std::int64_t;
#include "gpu/kernels/arguments.h"

/// Each takes the source's memory (but for `fill`), the destination's, and then `Arguments`.
enum class Family { copy, transpose, fill };

/// One build of a kernel. With nothing set but `family`, it is the generic one.
struct Variant {
  Family family = Family::copy;
  bool is_specialised = false;
  DType from{};
  DType to{};
  bool clamp = false;
  int read_lanes = 0;       ///< Elements in one load.
  int write_lanes = 0;      ///< Elements in one store.
  int rank = 0;             ///< 0: any.
  int tile = 0;             ///< The side of a transposition's tiles.
  bool spans_rows = false;  ///< The destination is one run, and the axes count elements.

  using Key = std::array<std::int32_t, 10>;

  Key key() const {
    const auto number = [](auto value) { return static_cast<std::int32_t>(value); };
    return {number(family), is_specialised, number(from), number(to), clamp,
            read_lanes,     write_lanes,    rank,         tile,       spans_rows};
  }
};

struct Launch {
  Variant variant;
  Arguments arguments;
};

}  // namespace tenon::gpu
