#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "tenon/shape.hpp"

namespace tenon {

/// One number for all the spatial axes, or one for each.
struct PerAxis {
  PerAxis() = default;  ///< Not given.
  PerAxis(std::integral auto all) : values{static_cast<std::int64_t>(all)} {}
  PerAxis(std::initializer_list<std::int64_t> each) : values(each) {}
  PerAxis(Shape each) : values(std::move(each)) {}

  Shape values;
};

}  // namespace tenon
