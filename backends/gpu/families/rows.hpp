// The rows of a job, as the kernels take them.
#pragma once

#include "gpu/arguments.hpp"
#include "tenon/plugin/compute.hpp"

namespace tenon::gpu {

inline RowLayout layout_of(const Rows& rows) {
  return {rows.count,         rows.length,
          rows.input.offset,  rows.count > 1 ? rows.input.strides[0] : 0,
          rows.output.offset, static_cast<std::int64_t>(rows.input.dtype)};
}

}  // namespace tenon::gpu
