// Arithmetic for which not every compiler has a builtin.
#pragma once

#include <cstdint>
#include <limits>

namespace tenon::platform {

/// Both are for numbers that are not negative, and set `result` unless they return true.
template <class Integer>
constexpr bool add_overflows(Integer a, Integer b, Integer& result) noexcept {
  if (a > std::numeric_limits<Integer>::max() - b) return true;
  result = a + b;
  return false;
}

template <class Integer>
constexpr bool multiply_overflows(Integer a, Integer b, Integer& result) noexcept {
#ifdef __GNUC__
  return __builtin_mul_overflow(a, b, &result);
#else
  if (b != 0 && a > std::numeric_limits<Integer>::max() / b) return true;
  result = a * b;
  return false;
#endif
}

/// Compilers make one instruction of this.
constexpr std::uint64_t reverse_bytes(std::uint64_t word) noexcept {
  word = (word & 0x00FF00FF00FF00FF) << 8 | (word >> 8 & 0x00FF00FF00FF00FF);
  word = (word & 0x0000FFFF0000FFFF) << 16 | (word >> 16 & 0x0000FFFF0000FFFF);
  return word << 32 | word >> 32;
}

}  // namespace tenon::platform
