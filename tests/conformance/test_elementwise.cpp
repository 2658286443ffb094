// Elementwise ops and `fuse`.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "conformance/rule_check.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"

namespace tenon::test::op {
namespace {

using V = const Value&;
using Bits = std::uint64_t;

// Exact arithmetic is done in f64: a sum or product of two f32 values may be rounded from there.
double narrow(Real value) { return static_cast<double>(value); }
Real flag(bool value) { return value ? 1 : 0; }
Real either_nan(Real a, Real b, Real otherwise) { return std::isunordered(a, b) ? nan : otherwise; }

Real modulo(Real a, Real b) {
  const Real rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Real floored_quotient(Real a, Real b) {
  if (b == 0) return a / b;
  if (std::isinf(b) && std::isfinite(a)) return modulo(a, b) == b ? -1 : 0;
  return std::round((a - modulo(a, b)) / b);
}

Real integer_power(Real base, Real exponent) {
  if (exponent < 0) return std::fabs(base) == 1 ? std::pow(base, std::fmod(exponent, 2)) : 0;
  Bits power = 1;
  for (int bit = 62; bit >= 0; --bit) {
    power *= power * ((bits_of_integer(exponent) >> bit & 1) != 0 ? bits_of_integer(base) : 1);
  }
  return wrapped(DType::i64, power);
}

const Rule selections[] = {
    TENON_BINARY(minimum, either_nan(a, b, std::min(a, b)), 0),
    TENON_BINARY(maximum, either_nan(a, b, std::max(a, b)), 0),
    TENON_UNARY(relu, a < 0 ? 0 : a, 0),
    {"clamp", [](V x, V y) { return clamp(x, y, 3); },
     [](Real a, Real b) { return either_nan(a, b, std::min(std::max(a, b), 3.0L)); }},
    {"where", [](V x, V y) { return where(x < 1, y, x); },
     [](Real a, Real b) { return a < 1 ? b : a; }},
    TENON_BINARY(eq, flag(a == b), 0),
    TENON_BINARY(ne, flag(a != b), 0),
    TENON_BINARY(lt, flag(a < b), 0),
    TENON_BINARY(le, flag(a <= b), 0),
    TENON_BINARY(gt, flag(a > b), 0),
    TENON_BINARY(ge, flag(a >= b), 0),
    TENON_UNARY(logical_not, flag(a == 0), 0),
    TENON_BINARY(logical_and, flag(a != 0 && b != 0), 0),
    TENON_BINARY(logical_or, flag(a != 0 || b != 0), 0),
    TENON_BINARY(logical_xor, flag((a != 0) != (b != 0)), 0),
};

const Rule float_rules[] = {
    TENON_BINARY(add, narrow(a) + narrow(b), 0),
    TENON_BINARY(sub, narrow(a) - narrow(b), 0),
    TENON_BINARY(mul, narrow(a) * narrow(b), 0),
    TENON_UNARY(neg, -a, 0),
    TENON_UNARY(abs, std::fabs(a), 0),
    TENON_BINARY(remainder, modulo(a, b), 1),
    TENON_BINARY(floor_divide, floored_quotient(a, b), 4),
    TENON_BINARY(div, a / b, 3),
    TENON_BINARY(pow, std::pow(a, b), 16),
    TENON_UNARY(sqrt, std::sqrt(a), 3),
    TENON_UNARY(rsqrt, 1 / std::sqrt(a), 6),
    TENON_UNARY(exp, std::exp(a), 4),
    TENON_UNARY(log, std::log(a), 4),
    TENON_UNARY(sin, Real{std::sin(static_cast<Angle>(a))}, 4),
    TENON_UNARY(cos, Real{std::cos(static_cast<Angle>(a))}, 4),
    TENON_UNARY(tanh, std::tanh(a), 8),
    TENON_UNARY(erf, std::erf(a), 16),
    TENON_UNARY(sigmoid, 1 / (1 + std::exp(-a)), 8),
    TENON_UNARY(silu, a / (1 + std::exp(-a)), 8, true),
    TENON_UNARY(gelu, a* std::erfc(-a / std::numbers::sqrt2_v<Real>) / 2, 8, true),
    TENON_UNARY(
        gelu_tanh,
        a / 2 *
            (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<Real>) * (a + 0.044715L * a * a * a))),
        8, true),
};

const Rule integer_rules[] = {
    TENON_BINARY(add, wrapped(DType::i64, bits_of_integer(a) + bits_of_integer(b)), 0),
    TENON_BINARY(sub, wrapped(DType::i64, bits_of_integer(a) - bits_of_integer(b)), 0),
    TENON_BINARY(mul, wrapped(DType::i64, bits_of_integer(a) * bits_of_integer(b)), 0),
    TENON_UNARY(neg, wrapped(DType::i64, 0 - bits_of_integer(a)), 0),
    TENON_UNARY(abs, a == -0x1p63L ? a : std::fabs(a), 0),
    TENON_BINARY(remainder, b == 0 ? 0 : modulo(a, b), 0),
    TENON_BINARY(floor_divide,
                 b == 0                     ? 0
                 : a == -0x1p63L && b == -1 ? a
                                            : floored_quotient(a, b),
                 0),
    TENON_BINARY(pow, integer_power(a, b), 0),
};

/// Under `--quick`, in one program.
void check_each_rule(std::span<const Rule> rules, DType dtype, Random& random) {
  if (is_quick()) return check_rules(rules, dtype, random);
  for (const Rule& rule : rules)
    check_rules({&rule, 1}, dtype, random, rules.data() == std::begin(float_rules));
}

/// `a * b + c`, which is not contracted.
void check_multiply_add(const Operand& a, const Operand& b, const Operand& c, const Dims& shape,
                        const Operand* out, Random& random) {
  Expected expected{DType::f32, shape, {}, true};
  for_each_index(shape, [&](const Dims& index) {
    const Real scaled = rounded(DType::f32, a.at(index) * b.at(index));
    expected.elements.push_back({rounded(DType::f32, narrow(scaled) + narrow(c.at(index)))});
  });
  const OpCall call{"elementwise", "a * b + c", [&](const Tensor& to) {
                      return fuse(
                          {.out = to}, [](V x, V y, V z) { return x * y + z; }, a.tensor(),
                          b.tensor(), c.tensor());
                    }};
  if (out != nullptr) return check_op(call, {&a, &b, &c}, expected, *out);
  check_op(call, {&a, &b, &c}, expected, random);
}

/// Drops leading axes of `shape`, and sets others to 1.
Dims broadcast_source(Dims shape, Random& random) {
  if (random.one_in(3)) shape.erase(shape.begin(), shape.begin() + random.between(0, shape.size()));
  for (std::int64_t& extent : shape) extent = random.one_in(4) ? 1 : extent;
  return shape;
}

}  // namespace

TEST_CASE("elementwise ops on floats are within their bounds", "[ops][elementwise]") {
  Random random(601);
  for (const DType dtype :
       dtypes_to_check({DType::f32, DType::f64, DType::bf16, DType::f16, DType::f8_e4m3}, 1)) {
    check_each_rule(float_rules, dtype, random);
    check_each_rule(selections, dtype, random);
  }
}

TEST_CASE("elementwise ops on integers wrap, and never trap", "[ops][elementwise]") {
  Random random(602);
  for (const DType dtype :
       dtypes_to_check({DType::i64, DType::i32, DType::i8, DType::u8, DType::i16, DType::u32}, 1)) {
    check_each_rule(integer_rules, dtype, random);
    if (!is_quick()) check_each_rule(selections, dtype, random);
  }
}

TEST_CASE("a fused program takes any layouts, and broadcasts", "[ops][elementwise]") {
  Random random(603);
  std::vector<Dims> shapes{{}, {0}, {3, 0, 2}, {1}, {2, 3, 1, 4, 2, 3}, {67, 131}};
  for (int trial = 0; trial < trials(150); ++trial) {
    shapes.push_back({random.between(1, 4), random.between(1, 9), random.pick({2, 7, 64, 139})});
    std::swap(shapes.back()[random.pick({0, 1, 2, 2})], shapes.back()[2]);
  }
  for (std::int64_t length = 2; length < 270; length += is_quick() ? 67 : 3) {
    shapes.push_back({length});
  }
  for (const Dims& shape : shapes) {
    const Values values = uniform(random, -4, 4);
    const DType other =
        is_quick() ? DType::bf16
                   : random.pick({DType::f32, DType::bf16, DType::f16, DType::i8, DType::boolean});
    const Operand a(DType::f32, draw_layout(shape, random, true), values);
    const Operand b(other, draw_layout(broadcast_source(shape, random), random, true), values);
    const Operand c(DType::f32, draw_layout(broadcast_source(shape, random), random, true), values);
    check_multiply_add(a, b, c, shape, nullptr, random);

    const Operand own(DType::f32, draw_layout(shape, random), values, Image::Guards::both_ends);
    check_multiply_add(own, b, c, shape, &own, random);
    if (is_quick()) continue;
    const Operand out(random.pick({DType::bf16, DType::f16, DType::f64, DType::f8_e5m2}),
                      draw_layout(shape, random));
    check_multiply_add(a, b, c, shape, &out, random);
  }
}

TEST_CASE("a fused program changes type as copies do", "[ops][elementwise]") {
  Random random(604);
  const Operand x(DType::f32, dense({333}), [&](std::int64_t i) {
    return i < 6 ? Reals{nan, inf, -inf, 3e9L, -0.9L, 255.5L}[i] : uniform(random, -300, 300)(i);
  });
  const Operand n(DType::i64, dense({333}), whole(random, -(1LL << 40), 1LL << 40));
  Expected expected{DType::boolean, {333}};
  Expected mixed{DType::f32, {333}};
  for (std::int64_t i = 0; i < 333; ++i) {
    const Real value = x.values()[i];
    const Real byte = wrapped(DType::u8, bits_of_integer(rounded(DType::u8, value) * 3));
    const Real low = wrapped(DType::i16, bits_of_integer(n.values()[i]));
    const Real sum = rounded(DType::f32, rounded(DType::i32, value) + n.values()[i]);
    mixed.elements.push_back({value > byte ? rounded(DType::bf16, value) : low < 0 ? sum : low});
    expected.elements.push_back({flag(value > byte && low < 0)});
  }
  const auto select = [](V a, V b) {
    const Value low = b.to(DType::i16);
    return where(a > a.to(DType::u8) * 3, a.to(DType::bf16).to(DType::f32),
                 where(low < 0, a.to(DType::i32) + b, low));
  };
  check_op({"elementwise", "conversions",
            [&](const Tensor& out) { return fuse({.out = out}, select, x.tensor(), n.tensor()); }},
           {&x, &n}, mixed, {DType::f32, dense({333})});
  if (is_quick()) return;
  const auto both = [](V a, V b) { return a > a.to(DType::u8) * 3 && b.to(DType::i16) < 0; };
  check_op({"elementwise", "conversions to bool",
            [&](const Tensor& out) { return fuse({.out = out}, both, x.tensor(), n.tensor()); }},
           {&x, &n}, expected, {DType::boolean, dense({333})});
}

TEST_CASE("a fused program reads four-bit tensors", "[ops][elementwise]") {
  Random random(607);
  for (const DType dtype : dtypes_to_check({DType::i4, DType::u4, DType::f4_e2m1}, 1)) {
    const Operand codes(dtype, dense({5, 14}), whole(random, -8, 15));
    const Operand scales(DType::f32, dense({5, 1}), whole(random, -9, 9));
    Expected expected{DType::f32, {5, 14}};
    for_each_index(expected.shape, [&](const Dims& index) {
      expected.elements.push_back({codes.at(index) * 2 * scales.at(index)});
    });
    const auto scaled = [](V code, V scale) { return (code + code) * scale; };
    check_op({"elementwise", "four bits",
              [&](const Tensor& out) {
                return fuse({.out = out}, scaled, codes.tensor(), scales.tensor());
              }},
             {&codes, &scales}, expected, random);
  }
}

TEST_CASE("a 0-d tensor on the cpu works beside the device's", "[ops][elementwise]") {
  Random random(608);
  const Operand x(DType::bf16, dense({7}), whole(random, -9, 9));
  const Tensor factor = full({}, 2.5, DType::f64);
  const Tensor term = full({}, 3);
  Expected expected{DType::bf16, {7}};
  for (const Real value : x.values()) expected.elements.push_back({2.5 * value - 3 + value});
  const auto formula = [&](V scale, V each) { return scale * each - term + each; };
  check_op({"elementwise", "0-d tensors",
            [&](const Tensor& out) { return fuse({.out = out}, formula, factor, x.tensor()); }},
           {&x}, expected, random);
  const Tensor both = term - full({}, 5, device_under_test());
  REQUIRE(both.device() == device_under_test());
  REQUIRE(both.item<int>() == -2);
}

TEST_CASE("a program may read 24 tensors, and keep many values alive", "[ops][elementwise]") {
  if (skips_large_case()) return;
  Random random(605);
  const Operand rows(DType::f32, dense({24, 301}), whole(random, -9, 9));
  Expected expected{DType::f32, {301}};
  for (std::int64_t i = 0; i < 301; ++i) {
    Real sum = 0;
    for (std::int64_t row = 0; row < 24; ++row) {
      const Real next = rows.at({(row + 1) % 24, i});
      sum += (rows.at({0, i}) - rows.at({row, i})) * (rows.at({0, i}) - next);
    }
    expected.elements.push_back({sum});
  }
  const auto program = [&](V first) {
    std::vector<Value> differences{first * 0};
    for (int row = 1; row < 24; ++row) differences.push_back(first - rows.tensor().select(0, row));
    Value sum = differences[23] * differences[0];
    for (std::size_t row = 23; row-- > 0;) sum += differences[row] * differences[row + 1];
    return sum;
  };
  check_op(
      {"elementwise", "a long program",
       [&](const Tensor& out) { return fuse({.out = out}, program, rows.tensor().select(0, 0)); }},
      {&rows}, expected, random);
}

TEST_CASE("large elementwise jobs", "[ops][elementwise][threads]") {
  if (skips_large_case()) return;
  Random random(606);
  const Dims shape{211, 523};
  const Values values = uniform(random, -4, 4);
  const Operand a(DType::f32, dense(shape, 1), values);
  const Operand same(DType::bf16, dense(shape), values);
  const Operand transposed(DType::bf16, permuted(dense({523, 211}), {1, 0}), values);
  const Operand row(DType::f32, dense({523}), values);
  const Operand column(DType::f32, dense({211, 1}), values);
  check_multiply_add(a, same, a, shape, nullptr, random);
  check_multiply_add(a, transposed, row, shape, nullptr, random);
  const Operand out(DType::f32, dense(shape, 3));
  check_multiply_add(column, same, row, shape, &out, random);
}

TEST_CASE("ops whose results outgrow the caches", "[ops][elementwise]") {
  if (skips_large_case()) return;
  constexpr int rows = 9001;
  constexpr int length = 1024;
  const Device device = device_under_test();
  const auto require_each = [](const char* name, const Tensor& tensor, const auto& is_right) {
    const std::vector<float> values = tensor.to_vector<float>();
    int i = 0;
    while (i < rows * length && is_right(i, values[i])) ++i;
    INFO(name);
    REQUIRE(i == rows * length);
  };
  const Tensor ramp = arange(rows * length, DType::f32, device).view({rows, length});
  const Tensor moved = empty({ramp.numel() + 1}, DType::f32, device).slice(0, 1, ramp.numel() + 1);
  require_each("arange and sub", sub(1, ramp, {.out = moved.view(ramp.shape())}),
               [](int i, float value) { return value == static_cast<float>(1 - i); });
  require_each("index_select", index_select(ramp, 0, arange(rows - 1, -1, -1, {}, device)),
               [](int i, float value) {
                 const int source = (rows - 1 - i / length) * length + i % length;
                 return value == static_cast<float>(source);
               });
  const double deviation = std::sqrt((length * length - 1) / 12.0);
  require_each("layer_norm", layer_norm(ramp - ramp.slice(1, 0, 1), {length}),
               [&](int i, float value) {
                 return std::fabs(value - (i % length - (length - 1) / 2.0) / deviation) < 1e-5;
               });
}

}  // namespace tenon::test::op
