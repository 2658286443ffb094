// layer_norm and rms_norm.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops/normalize.hpp"

namespace tenon::test::op {
namespace {

enum class Norm { layer, rms };

struct NormArguments {
  double eps;
  const Operand* weight = nullptr;
  const Operand* bias = nullptr;
};

void expect_row(Norm norm, DType dtype, Reals row, const NormArguments& arguments,
                std::vector<Bounded>& expected) {
  if (norm == Norm::layer) {
    // Without its offset, a row of f64 has a mean that `Real` holds closely enough.
    for (const Real offset = row[0]; Real & value : row) value -= offset;
    const Real mean = std::accumulate(row.begin(), row.end(), 0.0L) / std::ssize(row);
    for (Real& value : row) value -= mean;
  }
  const Real variance =
      std::inner_product(row.begin(), row.end(), row.begin(), 0.0L) / std::ssize(row);
  const Real divisor = std::sqrt(variance + arguments.eps);
  const Real deviation = norm == Norm::layer ? std::sqrt(variance) : 0;
  for (std::size_t i = 0; i < row.size(); ++i) {
    const Real weight = arguments.weight != nullptr ? arguments.weight->values()[i] : 1;
    const Real bias = arguments.bias != nullptr ? arguments.bias->values()[i] : 0;
    const Real size = std::fabs(weight) * (std::fabs(row[i]) + deviation) / divisor;
    const Real slack = 32 * epsilon(dtype) * (size + std::fabs(bias)) +
                       (1 + std::fabs(weight)) * smallest_normal(dtype);
    expected.push_back({row[i] * weight / divisor + bias, variance == 0 ? 0 : slack});
  }
}

/// Over the last `rank` axes.
void check_norm(Norm norm, const Operand& input, std::int64_t rank, const NormArguments& arguments,
                Random& random) {
  const Dims row(input.shape().end() - rank, input.shape().end());
  const std::int64_t length = product(row);
  Expected expected{input.dtype(), input.shape()};
  for (auto first = input.values().begin(); first != input.values().end(); first += length) {
    expect_row(norm, input.dtype(), {first, first + length}, arguments, expected.elements);
  }
  const auto tensor_of = [](const Operand* operand) {
    return operand != nullptr ? operand->tensor() : Tensor();
  };
  INFO("eps " << arguments.eps);
  check_op({"normalize", norm == Norm::layer ? "layer_norm" : "rms_norm",
            [&](const Tensor& out) {
              using Function = Tensor (*)(const Tensor&, const Shape&, const NormOptions&);
              return (norm == Norm::layer ? Function(layer_norm) : Function(rms_norm))(
                  input.tensor(), row,
                  {.weight = tensor_of(arguments.weight),
                   .bias = tensor_of(arguments.bias),
                   .eps = arguments.eps,
                   .out = out});
            }},
           {&input}, expected, random);
}

/// Both norms, mostly with a weight and a bias of dtype `affine`.
void check_norms(const Operand& input, std::int64_t rank, DType affine, double eps,
                 Random& random) {
  const Dims row(input.shape().end() - rank, input.shape().end());
  const Operand weight(affine, draw_layout(row, random), uniform(random, -2, 2));
  const Operand bias(affine, draw_layout(row, random), uniform(random, -2, 2));
  const auto mostly = [&](const Operand& operand) {
    return is_quick() || !random.one_in(3) ? &operand : nullptr;
  };
  for (const Norm norm : {Norm::layer, Norm::rms}) {
    check_norm(norm, input, rank, {eps, mostly(weight), mostly(bias)}, random);
  }
}

/// A row from each of `rows`, which are given the column.
Operand stacked(DType dtype, std::int64_t length, const std::vector<Values>& rows) {
  return {dtype, dense({std::ssize(rows), length}),
          [&](std::int64_t position) { return rows[position / length](position % length); }};
}

std::vector<DType> float_dtypes() {
  return dtypes_to_check({DType::f32, DType::bf16, DType::f16, DType::f64}, 1);
}

}  // namespace

TEST_CASE("layer_norm of a constant row is exactly the bias", "[ops][normalize]") {
  Random random(620);
  check_norm(Norm::layer, {DType::f32, dense({2, 768}), listed({100.1L})}, 1, {1e-12}, random);
  for (const DType dtype : float_dtypes()) {
    const Real huge = dtype == DType::f64 ? 1e308L : dtype == DType::f16 ? 65504 : 3e38L;
    for (const std::int64_t length : {1, 3, 7, 100, 4099}) {
      const Operand input =
          stacked(dtype, length, {listed({100.1L}), listed({-0.1L}), listed({0}), listed({huge})});
      check_norms(input, 1, dtype, 1e-12, random);
    }
  }
}

TEST_CASE("log_softmax keeps the small loss of a sure class", "[ops][normalize]") {
  Random random(619);
  const Operand input = stacked(DType::f32, 3, {listed({0, -20, -20}), listed({-20, 5, 5})});
  Expected expected{DType::f32, input.shape()};
  for (const Real value : {-2 * std::exp(-20.0L), -20.0L, -20.0L})
    expected.elements.push_back({value});
  for (const Real value : {-25, 0, 0}) expected.elements.push_back({value - std::log(2.0L)});
  for (Bounded& each : expected.elements) each.slack = std::fabs(each.value) * 1e-5;
  const auto run = [&](const Tensor& out) { return log_softmax(input.tensor(), 1, {out}); };
  check_op({"normalize", "log_softmax", run}, {&input}, expected, random);
}

TEST_CASE("the error of a norm follows a row's spread, whatever its offset", "[ops][normalize]") {
  Random random(621);
  for (const DType dtype : float_dtypes()) {
    const Real ulp = 1024 * epsilon(dtype);
    for (const std::int64_t length : {2, 13, 768, 5003}) {
      const auto outlier = [](std::int64_t column, Real value, const Values& others) -> Values {
        return [=](std::int64_t i) { return i == column ? value : others(i); };
      };
      const Operand input = stacked(
          dtype, length,
          {uniform(random, 2999, 3001), uniform(random, -60'000.1L, -60'000),
           listed({1100, 1100 + ulp}), outlier(0, 1100 + ulp, listed({1100})),
           outlier(length - 1, 1100 + ulp, listed({1100})), outlier(0, 5e4, uniform(random, -1, 1)),
           outlier(length / 2, -5e4, uniform(random, 99, 101)),
           [](std::int64_t i) { return 0.1L * i; }});
      check_norms(input, 1, dtype, 1e-30, random);
    }
  }
}

TEST_CASE("norms take rows of any finite magnitude", "[ops][normalize]") {
  Random random(622);
  for (const Norm norm : {Norm::layer, Norm::rms}) {
    check_norm(norm, {DType::f32, dense({2}), listed({1e20L, -1e20L})}, 1, {1e-5}, random);
  }
  for (const DType dtype : dtypes_to_check({DType::f32, DType::bf16, DType::f64}, 1)) {
    Reals sizes{3e38L, 1e20L, 1e18L, 1, 1e-19L, 1e-22L, 1e-30L};
    if (dtype == DType::f64) sizes = {1.7e308L, 1e160L, 1e153L, 1, 1e-155L, 1e-162L, 1e-290L};
    std::vector<Values> rows;
    for (const Real size : sizes) {
      rows.insert(rows.end(), {listed({size, -size}), listed({size, size, -size}),
                               uniform(random, size / 2, size), uniform(random, -size, size)});
    }
    for (const std::int64_t length : {3, 333}) {
      const Operand input = stacked(dtype, length, rows);
      for (const double eps : {0.0, 1e-5}) check_norms(input, 1, dtype, eps, random);
    }
  }
}

TEST_CASE("in a norm, NaN and infinities follow the formula", "[ops][normalize]") {
  Random random(623);
  const Reals rows{0, -inf, 1, -inf, -inf, -inf, 1, inf, 2, 1, nan, 2, 0, 0, 0, 1, 2, 4};
  for (const double eps : {0.0, 1e-5}) {
    check_norms({DType::f32, dense({6, 3}), listed(rows)}, 1, DType::f32, eps, random);
  }
}

TEST_CASE("norms take any axes and layouts", "[ops][normalize]") {
  Random random(624);
  for (const Dims& shape : {Dims{0}, Dims{4, 0}, Dims{0, 4}}) {
    check_norms({DType::f32, dense(shape), listed({-2})}, 1, DType::f32, 1e-5, random);
  }
  for (const DType dtype : float_dtypes()) {
    check_norms({dtype, {{3, 21}, {26, 1}, 5}, uniform(random, -4, 4)}, 1, dtype, 1e-5, random);
  }
  const auto dtypes =
      dtypes_to_check({DType::f32, DType::bf16, DType::f16, DType::f64, DType::f8_e4m3}, 1);
  const auto draw_dtype = [&] { return dtypes[random.below(dtypes.size())]; };
  for (int trial = 0; trial < trials(45); ++trial) {
    Dims shape{random.between(1, 3), random.between(1, 18),
               random.pick({1, 2, 5, 16, 23, 33, 64, 131, 300})};
    if (random.one_in(3)) std::swap(shape[random.between(0, 1)], shape[2]);
    const Operand input{draw_dtype(), draw_layout(shape, random, true),
                        random.one_in(3) ? whole(random, -9, 9) : uniform(random, -60, 20)};
    const DType affine = draw_dtype();
    const double eps = random.pick({1e-5, 0.25});
    check_norms(input, random.pick({1, 1, 2, 3}), affine, eps, random);
  }
}

TEST_CASE("norms of long rows, and of many rows", "[ops][normalize][threads]") {
  Random random(625);
  std::vector<std::pair<DType, Dims>> cases{{DType::f32, {2, 9001}}};
  if (!is_quick()) {
    cases.insert(cases.end(), {{DType::bf16, {2, 50'257}}, {DType::f32, {301, 129}}});
  }
  for (const auto& [dtype, shape] : cases) {
    check_norms({dtype, dense(shape, 1), uniform(random, -8, 8)}, 1, dtype, 1e-5, random);
  }
}

}  // namespace tenon::test::op
