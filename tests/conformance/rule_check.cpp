#include "conformance/rule_check.hpp"

#include <fmt/ranges.h>

#include <cmath>

namespace tenon::test::op {
namespace {

Bounded outcome(const Rule& rule, DType dtype, Real a, Real b) {
  const Real value = rule.reference(a, b);
  if (!is_floating(dtype)) return {wrapped(dtype, bits_of_integer(value))};
  if (rule.epsilons == 0) return {in_compute_type(dtype, value)};
  const Real size = std::fabs(rule.of_argument ? a : value);
  return {value, rule.epsilons * epsilon(dtype) * size + smallest_normal(dtype)};
}

/// Every pair of special values, and then drawn pairs.
std::vector<std::pair<Real, Real>> argument_pairs(DType dtype, int drawn, Random& random) {
  const Real largest = decode(format(dtype), encode(format(dtype), inf, true));
  const Real least = decode(format(dtype), 1);
  const Reals special =
      is_floating(dtype)
          ? Reals{0,   -0.0L, 1,    -1,   0.5,  2,   -3,  0.1L,    88.5,     89,   -100,
                  710, -740,  4e4L, 1e9L, -inf, inf, nan, largest, -largest, least}
          : Reals{0, 1, -1, 2, -2, 3, -7, 31, 64, 127, 255, 46341, 0x1p32L + 1, -inf, inf};
  std::vector<std::pair<Real, Real>> pairs;
  for (const Real a : special) {
    for (const Real b : special) pairs.emplace_back(a, b);
  }
  const auto draw = [&]() -> Real {
    if (random.one_in(4)) return decode(format(dtype), random.bits() & format(dtype).mask());
    const Real size = random.pick({1, 4, 12, 100});
    return uniform(random, -size, size)(0);
  };
  while (drawn-- > 0) {
    const Real a = draw();
    const Real b = draw();
    // The bounds do not allow for a subnormal that is flushed on the way to a normal result.
    const Real rest = std::fmod(rounded(dtype, a), rounded(dtype, b));
    if (!is_flushed(dtype, rest) && !is_flushed(dtype, a / 16)) pairs.emplace_back(a, b);
  }
  return pairs;
}

}  // namespace

void check_rules(std::span<const Rule> rules, DType dtype, Random& random, bool has_signed_zeros) {
  const auto pairs = argument_pairs(dtype, trials(400), random);
  const std::int64_t count = std::ssize(pairs);
  const Dims shape{std::ssize(rules), count};
  const Operand a(dtype, dense(shape), [&](std::int64_t i) { return pairs[i % count].first; });
  const Operand b(dtype, dense(shape), [&](std::int64_t i) { return pairs[i % count].second; });
  const Operand row(DType::i32, dense(shape), [&](std::int64_t i) { return i / count; });
  Expected expected{dtype, shape};
  for (std::int64_t i = 0; i < product(shape); ++i) {
    expected.elements.push_back(outcome(rules[i / count], dtype, a.values()[i], b.values()[i]));
  }
  expected.has_signed_zeros = has_signed_zeros;
  for (const Rule& rule : rules) expected.row_ops.emplace_back(rule.name);
  const auto program = [&](const Value& x, const Value& y, const Value& which) {
    Value result = rules[0].apply(x, y);
    for (std::size_t i = 1; i < rules.size(); ++i) {
      result = where(which == static_cast<int>(i), rules[i].apply(x, y).to(dtype), result);
    }
    return result;
  };
  check_op({"elementwise", fmt::format("{}", fmt::join(expected.row_ops, ", ")),
            [&](const Tensor& out) {
              return fuse({.out = out}, program, a.tensor(), b.tensor(), row.tensor());
            }},
           {&a, &b}, expected, {dtype, dense(shape)});
}

}  // namespace tenon::test::op
