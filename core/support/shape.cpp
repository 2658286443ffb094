#include "tenon/shape.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "platform/compiler.hpp"
#include "support/errors.hpp"

namespace tenon {

void Shape::insert(std::size_t position, std::int64_t value) {
  if (size_ >= inline_rank) {
    auto* const grown = new std::int64_t[size_ + 1];
    std::copy(begin(), end(), grown);
    free_heap();
    data_ = grown;
  }
  // Rotating through `value` keeps this a loop over a few words, not a call of memmove.
  std::int64_t* const values = data();
  for (std::size_t i = position; i < size_; ++i) std::swap(values[i], value);
  values[size_++] = value;
}

void Shape::erase(std::size_t position) noexcept {
  std::int64_t* const values = data();
  for (std::size_t i = position + 1; i < size_; ++i) std::swap(values[i - 1], values[i]);
  --size_;
}

std::int64_t Shape::numel() const {
  // Zeros are left out of the product, so that the strides of an empty shape fit too.
  std::int64_t product = 1;
  bool has_zero = false;
  for (const std::int64_t extent : *this) {
    if (extent < 0) detail::fail("shape {} has a negative extent", to_string(*this));
    has_zero |= extent == 0;
    if (platform::multiply_overflows(product, std::max<std::int64_t>(extent, 1), product)) {
      detail::fail<std::overflow_error>("the size of shape {} does not fit in 63 bits",
                                        to_string(*this));
    }
  }
  return has_zero ? 0 : product;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

}  // namespace tenon
