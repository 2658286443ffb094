// prod, var, any, logsumexp and their kin, and sort.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops.hpp"

namespace tenon::test::op::statistics {
namespace {

using Call = std::function<Tensor(const Tensor& input, const AxisList& axes, const Tensor& out)>;
using Formula = std::function<Bounded(const Reals& group, Real epsilon)>;

/// The row-major positions of the elements that each result combines.
std::vector<Dims> groups_of(const Dims& shape, const Dims& axes, Dims& kept) {
  Dims with_ones = shape;
  for (const std::int64_t axis : axes) with_ones[axis] = 1;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(shape[axis]);
  }
  std::vector<Dims> groups(product(with_ones));
  const Layout results = dense(with_ones);
  std::int64_t position = 0;
  for_each_index(shape, [&](Dims index) {
    for (const std::int64_t axis : axes) index[axis] = 0;
    groups[results.position(index)].push_back(position++);
  });
  return groups;
}

Reals values_at(const Operand& input, const Dims& positions) {
  Reals values;
  for (const std::int64_t position : positions) values.push_back(input.values()[position]);
  return values;
}

struct Reducer {
  const char* name;
  Call call;
  Formula formula;

  void check(const Operand& input, const Dims& axes, DType dtype, Random& random) const {
    Expected expected{dtype, {}};
    for (const Dims& group : groups_of(input.shape(), axes, expected.shape)) {
      expected.elements.push_back(formula(values_at(input, group), epsilon(input.dtype())));
    }
    check_op({"reduce", std::string(name) + " over " + to_string(Shape(axes)),
              [&](const Tensor& out) { return call(input.tensor(), axes, out); }},
             {&input}, expected, random);
  }

  /// On drawn shapes, axes and layouts, some of which are empty.
  void check_drawn(DType from, DType to, const Values& values, Random& random) const {
    for (int trial = 0; trial < trials(24); ++trial) {
      Dims shape{random.between(1, 3), random.pick({1, 2, 5, 19}), random.pick({3, 16, 67, 300})};
      if (trial % 12 == 1) shape[1] = 0;
      const Dims axes = random.pick<Dims>({{2}, {1}, {0, 2}, {0, 1}, {0, 1, 2}});
      check({from, draw_layout(shape, random, true), values}, axes, to, random);
    }
  }
};

#define TENON_CALL(name)                           \
#name, [](const Tensor& x, const AxisList& axes, \
            const Tensor& out) { return tenon::name(x, axes, {.out = out}); }

Real total(const Reals& values, const std::function<Real(Real)>& term) {
  Real sum = 0;
  for (const Real value : values) sum += term(value);
  return sum;
}

Real sum_error(const Reals& values, Real epsilon) {
  return static_cast<Real>(std::min<std::size_t>(values.size(), 256) + 8) * epsilon;
}

Bounded product_of(const Reals& values, Real epsilon) {
  const Real value = std::accumulate(values.begin(), values.end(), 1.0L, std::multiplies());
  return {value, values.size() * epsilon * std::fabs(value)};
}

Bounded wrapped_product(const Reals& values, Real /*epsilon*/) {
  std::uint64_t bits = 1;
  for (const Real value : values) bits *= bits_of_integer(value);
  return {wrapped(DType::i64, bits)};
}

Bounded variance_of(const Reals& values, Real epsilon) {
  const Real count = values.size();
  const Real mean = total(values, [](Real x) { return x; }) / count;
  const Real value =
      total(values, [&](Real x) { return (x - mean) * (x - mean); }) / std::max(count - 1, 0.0L);
  return {value, sum_error(values, epsilon) * value};
}

Bounded log_sum_exp(const Reals& values, Real epsilon) {
  const Real value = std::log(total(values, [](Real x) { return std::exp(x); }));
  return {value, sum_error(values, epsilon) + 4 * epsilon * std::fabs(value)};
}

const Reducer float_product{TENON_CALL(prod), product_of};
const Reducer variance{TENON_CALL(var), variance_of};
const Reducer soft_maximum{TENON_CALL(logsumexp), log_sum_exp};

/// Each element of the result from its row, and its place in it.
void check_rows(const std::string& name, const Operand& input, std::int64_t axis, DType dtype,
                const std::function<Tensor(const Tensor& out)>& call,
                const std::function<std::vector<Bounded>(const Reals&)>& formula, Random& random) {
  Dims others;
  Expected expected{dtype, input.shape(), std::vector<Bounded>(input.values().size()), true};
  for (const Dims& row : groups_of(input.shape(), {axis}, others)) {
    const std::vector<Bounded> results = formula(values_at(input, row));
    for (std::size_t i = 0; i < row.size(); ++i) expected.elements[row[i]] = results[i];
  }
  const char* const family = name == "log_softmax" ? "normalize" : "reduce";
  check_op({family, name + " along " + std::to_string(axis), call}, {&input}, expected, random);
}

void check_log_softmax(const Operand& input, std::int64_t axis, Random& random) {
  const auto formula = [&](const Reals& row) {
    const Real top = *std::ranges::max_element(row);
    const Real log_sum = std::log(total(row, [&](Real x) { return std::exp(x - top); }));
    std::vector<Bounded> results;
    for (const Real x : row) {
      const Real value = x - top - log_sum;
      results.push_back({value, (64 + 4 * std::fabs(value)) * epsilon(input.dtype())});
    }
    return results;
  };
  check_rows(
      "log_softmax", input, axis, input.dtype(),
      [&](const Tensor& out) { return log_softmax(input.tensor(), axis, {.out = out}); }, formula,
      random);
}

void check_sort(const Operand& input, std::int64_t axis, bool descending, Random& random) {
  const auto in_order = [&](bool gives_values) {
    return [=](const Reals& row) {
      Dims order(row.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](std::int64_t first, std::int64_t second) {
        const Real low = row[descending ? second : first];
        const Real high = row[descending ? first : second];
        return low < high || (std::isnan(high) && !std::isnan(low));
      });
      std::vector<Bounded> results;
      for (const std::int64_t at : order) results.push_back({gives_values ? row[at] : at});
      return results;
    };
  };
  const Tensor& x = input.tensor();
  check_rows(
      "sort", input, axis, input.dtype(),
      [&](const Tensor& out) {
        return sort(x, {axis, descending, {.values = out}}).values;
      },
      in_order(true), random);
  check_rows(
      "argsort", input, axis, DType::i64,
      [&](const Tensor& out) {
        return argsort(x, {axis, descending, out});
      },
      in_order(false), random);
}

/// Many ties, the special values, and any bits at all.
Values sort_values(DType dtype, Random& random) {
  return [&random, dtype](std::int64_t /*position*/) -> Real {
    if (random.one_in(2)) return decode(format(dtype), random.bits() & format(dtype).mask());
    return random.one_in(4) ? random.pick<Real>({nan, inf, -inf, 0, -0.0L}) : random.between(-3, 3);
  };
}

}  // namespace

TEST_CASE("products are within their bound, and those of integers wrap",
          "[ops][reduce][statistics]") {
  Random random(1611);
  const Values near_one = [&](std::int64_t i) {
    return random.pick({-1, 1}) * uniform(random, 0.95, 1.05)(i);
  };
  for (const DType dtype : dtypes_to_check({DType::f32, DType::bf16, DType::f64}, 1)) {
    float_product.check_drawn(dtype, dtype, near_one, random);
  }
  const Values odd = [&](std::int64_t /*i*/) { return 2 * random.between(-9, 9) + 1; };
  for (const DType dtype : dtypes_to_check({DType::i64, DType::i8}, 1)) {
    Reducer{TENON_CALL(prod), wrapped_product}.check_drawn(dtype, DType::i64, odd, random);
  }
  // A long row is split between groups, and an odd one has a ragged end.
  float_product.check({DType::f32, dense({2, 20011}, 1), near_one}, {1}, DType::f32, random);
}

TEST_CASE("running products", "[ops][reduce][statistics]") {
  Random random(1612);
  for (int trial = 0; trial < trials(40); ++trial) {
    const bool is_real = trial % 2 == 0;
    const Dims shape{random.between(1, 9), random.between(1, 70)};
    const Operand input(is_real ? DType::f32 : DType::i32, draw_layout(shape, random, true),
                        is_real ? uniform(random, 0.5, 2) : whole(random, -9, 9));
    const std::int64_t axis = random.between(0, 1);
    const auto formula = [&](const Reals& row) {
      std::vector<Bounded> results;
      for (auto end = row.begin(); end != row.end();) {
        results.push_back((is_real ? product_of : wrapped_product)({row.begin(), ++end}, 0x1p-23L));
      }
      return results;
    };
    check_rows(
        "cumprod", input, axis, is_real ? DType::f32 : DType::i64,
        [&](const Tensor& out) { return cumprod(input.tensor(), axis, {.out = out}); }, formula,
        random);
  }
}

TEST_CASE("a variance loses nothing to an offset that the values share",
          "[ops][reduce][statistics]") {
  Random random(1613);
  const Reducer deviation{TENON_CALL(std), [](const Reals& values, Real epsilon) {
                            const Real value = std::sqrt(variance_of(values, epsilon).value);
                            return Bounded{value, sum_error(values, epsilon) * value};
                          }};
  for (const DType dtype : dtypes_to_check({DType::f32, DType::bf16, DType::f64}, 1)) {
    variance.check_drawn(dtype, dtype, uniform(random, -3, 5), random);
    deviation.check_drawn(dtype, dtype, uniform(random, -3, 5), random);
  }
  variance.check({DType::f32, dense({3, 999}), uniform(random, 1e6, 1e6 + 2)}, {1}, DType::f32,
                 random);
  deviation.check({DType::f32, dense({2, 768}), listed({100.1L})}, {1}, DType::f32, random);
  const Tensor x = from_values<float>({1, 2, 3, 6}, {4}, device_under_test());
  REQUIRE(var(x, {}, {.correction = 0}).item<float>() == 3.5);
}

TEST_CASE("any and all", "[ops][reduce][statistics]") {
  Random random(1614);
  const Reducer some{
      TENON_CALL(any), [](const Reals& values, Real /*epsilon*/) {
        return Bounded{std::ranges::count(values, 0) < std::ssize(values) ? 1.0L : 0};
      }};
  const Reducer every{TENON_CALL(all), [](const Reals& values, Real /*epsilon*/) {
                        return Bounded{std::ranges::count(values, 0) == 0 ? 1.0L : 0};
                      }};
  for (const DType dtype : dtypes_to_check({DType::boolean, DType::f32, DType::i64}, 2)) {
    const auto set = [&] {
      return dtype == DType::i64 ? 0x1p40L : random.pick<Real>({nan, -0.25});
    };
    some.check_drawn(
        dtype, DType::boolean, [&](auto) { return random.one_in(60) ? set() : -0.0L; }, random);
    every.check_drawn(
        dtype, DType::boolean, [&](auto) { return random.one_in(60) ? -0.0L : set(); }, random);
  }
}

TEST_CASE("logsumexp and log_softmax neither overflow nor vanish", "[ops][normalize][statistics]") {
  Random random(1615);
  for (const DType dtype : dtypes_to_check({DType::f32, DType::bf16, DType::f64}, 1)) {
    soft_maximum.check_drawn(dtype, dtype, uniform(random, -900, 900), random);
    for (int trial = 0; trial < trials(20); ++trial) {
      const Dims shape{random.between(1, 5), random.pick({1, 7, 64, 301, 5003})};
      const Real spread = random.pick({2, 900});
      check_log_softmax({dtype, draw_layout(shape, random, true), uniform(random, -spread, spread)},
                        random.one_in(4) ? 0 : 1, random);
    }
  }
  const Operand special(DType::f32, dense({4, 2}), listed({-inf, -inf, inf, 1, nan, 1, -inf, 3}));
  soft_maximum.check(special, {1}, DType::f32, random);
  check_log_softmax(special, 1, random);
  check_log_softmax({DType::f32, dense({1, 40001}, 1), uniform(random, -9, 9)}, 1, random);
}

TEST_CASE("isclose and allclose", "[ops][statistics]") {
  const Device device = device_under_test();
  const auto on_device = [&](const std::vector<float>& values) {
    return from_values(values, {std::ssize(values)}, device);
  };
  const float infinity = std::numeric_limits<float>::infinity();
  const Tensor a = on_device({100, 100, 0, infinity, infinity, 1, std::nanf("")});
  const Tensor b = on_device({101, 103, 0.5, infinity, -infinity, infinity, std::nanf("")});
  const auto close = [&](const CloseOptions& options) {
    return isclose(a, b, options).to_vector<int>();
  };
  REQUIRE(close({}) == std::vector{0, 0, 0, 1, 0, 0, 0});
  REQUIRE(close({.rtol = 0.02}) == std::vector{1, 0, 0, 1, 0, 0, 0});
  REQUIRE(close({.rtol = 0, .atol = 0.5, .equal_nan = true}) == std::vector{0, 0, 1, 1, 0, 0, 1});
  REQUIRE(allclose(a, a, {.equal_nan = true}));
  REQUIRE_FALSE(allclose(a, a));
  const Tensor large = full({2}, std::int64_t{1} << 40, device);
  REQUIRE_FALSE(allclose(large, large + 1, {.rtol = 0}));
}

TEST_CASE("sort is stable, and puts NaN last", "[ops][reduce][sort]") {
  Random random(1616);
  for (const DType dtype : dtypes_to_check(
           {DType::f32, DType::i64, DType::bf16, DType::f16, DType::f64, DType::i32, DType::u8},
           2)) {
    for (const std::int64_t length :
         is_quick() ? Dims{9, 1300} : Dims{0, 1, 9, 64, 65, 1300, 4100}) {
      const std::int64_t axis = is_quick() ? 1 : random.between(0, 1);
      const Dims shape = axis == 1 ? Dims{2, length} : Dims{length, 2};
      check_sort({dtype, draw_layout(shape, random, true), sort_values(dtype, random)}, axis,
                 random.one_in(2), random);
    }
  }
  check_sort({DType::i64, dense({300}), whole(random, 0, 9)}, 0, true, random);
  check_sort({DType::f32, dense({300}), listed({2})}, 0, false, random);
}

TEST_CASE("sort takes long rows", "[ops][reduce][sort][threads]") {
  Random random(1617);
  check_sort({DType::f32, dense({100'003}), sort_values(DType::f32, random)}, 0, true, random);
}

#undef TENON_CALL

}  // namespace tenon::test::op::statistics
