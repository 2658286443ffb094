#pragma once

#include <cstdint>

namespace tenon::detail {

/// Of the last two axes of an operand, in elements.
struct MatrixStrides {
  std::int64_t row;
  std::int64_t column;
};

}  // namespace tenon::detail
