// The opcodes that no instruction set has vectors for.
#pragma once

#include <cmath>
#include <concepts>
#include <type_traits>

namespace tenon::cpu {

template <class T>
struct Division {
  T quotient;  ///< Rounded down.
  T remainder;
};

template <std::integral T>
Division<T> divide_down(T a, T b) {
  if (b == 0) return {0, 0};
  // The lowest value over -1 would trap.
  if (b == -1) return {static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(a)), 0};
  const T rest = a % b;
  const bool is_over = rest != 0 && (rest < 0) != (b < 0);
  return {a / b - (is_over ? 1 : 0), rest + (is_over ? b : 0)};
}

template <std::floating_point T>
Division<T> divide_down(T a, T b) {
  const T rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  const bool is_over = rest != 0 && (rest < 0) != (b < 0);
  // `a - rest` is a multiple of `b`, so their quotient is an integer but for its rounding.
  const T quotient = std::round((a - rest) / b) - (is_over ? 1 : 0);
  return {quotient != 0 ? quotient : std::copysign(T{0}, a / b), is_over ? rest + b : rest};
}

template <class T>
T floor_quotient(T a, T b) {
  return divide_down(a, b).quotient;
}

template <class T>
T floor_remainder(T a, T b) {
  return divide_down(a, b).remainder;
}

template <std::integral T>
T truncated_remainder(T a, T b) {
  return b == 0 || b == -1 ? 0 : a % b;
}

template <std::floating_point T>
T truncated_remainder(T a, T b) {
  return std::fmod(a, b);
}

template <std::integral T>
T raise(T base, T exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 != 0 ? base : 1) : 0;
  std::make_unsigned_t<T> result = 1;
  for (std::make_unsigned_t<T> factor = base; exponent != 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) result *= factor;
  }
  return static_cast<T>(result);
}

template <std::floating_point T>
T raise(T base, T exponent) {
  return std::pow(base, exponent);
}

}  // namespace tenon::cpu
