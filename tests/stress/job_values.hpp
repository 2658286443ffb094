// The input that most jobs start from, and the checks of their results.
#pragma once

#include <cmath>
#include <vector>

#include "stress/jobs.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {

inline constexpr std::int64_t columns = 8;

/// Every dtype here holds these. Each row has them all.
inline float value_at(std::int64_t row, std::int64_t column) {
  return static_cast<float>((row + column) % columns);
}

inline Tensor matrix(const Setting& setting) {
  std::vector<float> values(setting.rows * columns);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = value_at(i / columns, i);
  return from_values(values, {setting.rows, columns}, setting.device);
}

/// `expected(row, column)`, for a tensor of two axes.
template <class Expected>
bool holds(const Tensor& tensor, Expected expected) {
  const std::vector<float> values = tensor.to_vector<float>();
  const std::int64_t width = tensor.shape()[1];
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const auto wanted = static_cast<float>(expected(i / width, i % width));
    if (!(std::abs(values[i] - wanted) < 1e-3F)) return false;
  }
  return !values.empty();
}

inline bool is_all(const Tensor& tensor, double value) {
  return holds(tensor, [=](auto... /*index*/) { return value; });
}

}  // namespace tenon::test
