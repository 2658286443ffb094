// Where vector kernels take shortcuts: at the ends of rows, among ties, and for rare values.
#include <cmath>
#include <numbers>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops.hpp"

namespace tenon::test::op {

TEST_CASE("argmax and argmin find the first of ties, wherever it is in a row", "[ops][reduce]") {
  if (skips_large_case()) return;
  Random random(611);
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const std::int64_t length : {17, 64, 101}) {
      for (const auto& [best, other] : {std::pair<Real, Real>{2, 1}, {nan, inf}, {-inf, -inf}}) {
        // In row `r`, the best value is at `r` and then at every third place.
        Reals values;
        Expected expected{DType::i64, {length}};
        for (std::int64_t row = 0; row < length; ++row) {
          for (std::int64_t i = 0; i < length; ++i)
            values.push_back(i >= row && (i - row) % 3 == 0 ? best : other);
          expected.elements.push_back({best == other ? 0 : static_cast<Real>(row)});
        }
        const Operand rows(dtype, dense({length, length}), listed(values));
        const Tensor& x = rows.tensor();
        check_op(
            {"reduce", "argmax", [&](const Tensor& out) { return argmax(x, 1, {.out = out}); }},
            {&rows}, expected, random);
        check_op(
            {"reduce", "argmin", [&](const Tensor& out) { return argmin(-x, 1, {.out = out}); }},
            {&rows}, expected, random);
      }
    }
  }
}

TEST_CASE("sums down columns take each value once", "[ops][reduce]") {
  if (skips_large_case()) return;
  Random random(612);
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const std::int64_t width : {64, 65, 191, 2100}) {
      const Operand rows(dtype, dense({37, width}), whole(random, -6, 6));
      Expected expected{dtype, {width}, std::vector<Bounded>(width, {0})};
      for (std::int64_t i = 0; i < 37 * width; ++i)
        expected.elements[i % width].value += rows.values()[i];
      check_op(
          {"reduce", "sum", [&](const Tensor& out) { return sum(rows.tensor(), 0, {.out = out}); }},
          {&rows}, expected, random);
    }
  }
}

TEST_CASE("a program in place changes each element once", "[ops][elementwise]") {
  if (skips_large_case()) return;
  Random random(613);
  for (const std::int64_t length : {127, 161, 255}) {
    const Operand rows(DType::f32, dense({19, length}), whole(random, -9, 9));
    const Operand row(DType::f32, dense({length}), whole(random, -9, 9));
    Expected expected{DType::f32, {19, length}};
    for (std::int64_t i = 0; i < 19 * length; ++i)
      expected.elements.push_back({rows.values()[i] * 3 + row.values()[i % length]});
    fuse(
        {.out = rows.tensor()}, [](const Value& x, const Value& y) { return x * 3 + y; },
        rows.tensor(), row.tensor());
    rows.require(expected, "x * 3 + row, in place", {&row});
  }
}

TEST_CASE("a lone subnormal among bf16 results stays", "[ops][elementwise]") {
  if (skips_large_case()) return;
  Random random(614);
  const Operand x(DType::bf16, dense({300}), [](std::int64_t i) {
    return i % 67 == 5 ? 0x1p-126L : static_cast<Real>(i % 9);
  });
  Expected expected{DType::bf16, {300}};
  for (const Real value : x.values()) expected.elements.push_back({value / 4});
  check_op({"elementwise", "mul",
            [&](const Tensor& out) { return mul(x.tensor(), 0.25, {.out = out}); }},
           {&x}, expected, random);
}

TEST_CASE("sin and cos keep their digits near their zeros", "[ops][elementwise]") {
  if (skips_large_case()) return;
  Random random(615);
  constexpr std::int64_t count = 26'000;
  const Operand x(DType::f32, dense({count}), [](std::int64_t i) {
    return static_cast<Real>(i) * std::numbers::pi_v<Real> / 2;
  });
  for (const bool is_sine : {true, false}) {
    Expected expected{DType::f32, {count}};
    for (const Real angle : x.values()) {
      const Real value = is_sine ? std::sin(angle) : std::cos(angle);
      expected.elements.push_back({value, 4 * epsilon(DType::f32) * std::fabs(value)});
    }
    const auto run = [&](const Tensor& out) {
      return is_sine ? sin(x.tensor(), {.out = out}) : cos(x.tensor(), {.out = out});
    };
    check_op({"elementwise", is_sine ? "sin" : "cos", run}, {&x}, expected, random);
  }
}

}  // namespace tenon::test::op
