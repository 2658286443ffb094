// A running sum or product in elementwise ops: Brent and Kung's scan, which combines 2n pairs in
// 2 log n steps.
#pragma once

#include <cstdint>

#include "tenon/tensor.hpp"

namespace tenon::detail {

/// Each element of `earlier` is to be combined into the one of `later` that lies `distance` on.
struct PrefixStep {
  Tensor earlier(const Tensor& tensor) const {
    return tensor.slice(axis, first - distance, length - distance, 2 * distance);
  }
  Tensor later(const Tensor& tensor) const {
    return tensor.slice(axis, first, length, 2 * distance);
  }

  std::int64_t axis;
  std::int64_t length;
  std::int64_t first;
  std::int64_t distance;
};

template <class Combine>
void for_each_prefix_step(std::int64_t axis, std::int64_t length, Combine combine) {
  std::int64_t distance = 1;
  for (; distance <= length / 2; distance *= 2) {
    combine(PrefixStep{axis, length, 2 * distance - 1, distance});
  }
  for (; distance > 0; distance /= 2) {
    if (distance <= length / 3) combine(PrefixStep{axis, length, 3 * distance - 1, distance});
  }
}

}  // namespace tenon::detail
