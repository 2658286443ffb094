// group_norm and batch_norm.
#include <cmath>

#include "conformance/image_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops/normalize.hpp"

namespace tenon::test::op {
namespace {

/// With `groups` of 0, it checks `batch_norm`.
void check_channel_norm(const Operand& input, std::int64_t groups, Random& random,
                        bool in_place = false) {
  constexpr double eps = 1e-5;
  const DType dtype = input.dtype();
  const std::int64_t channels = input.shape()[1];
  const std::int64_t pixels = product(input.shape()) / input.shape()[0] / channels;
  const auto row = [&](Real low, Real high) {
    return Operand(dtype, draw_layout({channels}, random), uniform(random, low, high));
  };
  const Operand means = row(-2, 2);
  const Operand variances = row(0.1, 4);
  const Operand weight = row(-2, 2);
  const Operand bias = row(-2, 2);
  const bool is_affine = !random.one_in(4);

  Expected expected{dtype, input.shape()};
  const std::int64_t length = groups != 0 ? channels / groups * pixels : pixels;
  for (std::int64_t first = 0; first < product(input.shape()); first += length) {
    Reals values(input.values().begin() + first, input.values().begin() + first + length);
    const auto channel = [&](std::int64_t i) { return (first + i) / pixels % channels; };
    const Real offset = groups != 0 ? values[0] : means.values()[channel(0)];
    for (Real& value : values) value -= offset;
    Real variance = variances.values()[channel(0)];
    if (groups != 0) {
      const Real mean = std::accumulate(values.begin(), values.end(), 0.0L) / length;
      for (Real& value : values) value -= mean;
      variance = std::inner_product(values.begin(), values.end(), values.begin(), 0.0L) / length;
    }
    for (std::int64_t i = 0; i < length; ++i) {
      const Real scale = (is_affine ? weight.values()[channel(i)] : 1) / std::sqrt(variance + eps);
      const Real shift = is_affine ? bias.values()[channel(i)] : 0;
      const Real spread = std::fabs(values[i]) + (groups != 0 ? std::sqrt(variance) : 0);
      const Real slack = 32 * epsilon(dtype) * (std::fabs(scale) * spread + std::fabs(shift));
      expected.elements.push_back({values[i] * scale + shift, variance == 0 ? 0 : slack});
    }
  }
  const auto run = [&](const Tensor& out) {
    const NormOptions options{is_affine ? weight.tensor() : Tensor(),
                              is_affine ? bias.tensor() : Tensor(), eps, out};
    return groups != 0 ? group_norm(input.tensor(), groups, options)
                       : batch_norm(input.tensor(), means.tensor(), variances.tensor(), options);
  };
  const OpCall call{"image", groups != 0 ? "group_norm" : "batch_norm", run};
  INFO(groups << " groups");
  in_place ? check_op(call, {}, expected, input) : check_image_op(call, input, expected, random);
}

}  // namespace

TEST_CASE("group_norm and batch_norm take any rank and layout", "[ops][image]") {
  Random random(1620);
  for (const DType dtype : dtypes_to_check({DType::f32, DType::bf16, DType::f16, DType::f64}, 1)) {
    for (int trial = 0; trial < trials(dtype == DType::f32 ? 20 : 6); ++trial) {
      const std::int64_t groups = random.pick({1, 2, 5});
      Dims shape{random.between(1, 3), groups * random.pick({1, 3, 8, 35})};
      for (std::int64_t axes = random.pick({0, 1, 2, 2, 3}); axes > 0; --axes) {
        shape.push_back(random.between(1, 6));
      }
      const Operand input = draw_image(dtype, shape, uniform(random, -3, 5), random);
      check_channel_norm(input, groups, random);
      check_channel_norm(input, 0, random);
    }
  }
}

TEST_CASE("group_norm holds for any offset and magnitude, and in place", "[ops][image]") {
  Random random(1621);
  for (const Layout& layout : {dense({2, 6, 5, 9}), channels_last({2, 6, 5, 9})}) {
    for (const Values& values : {listed({100.1L}), listed({1e20L, -1e20L}),
                                 uniform(random, 1e6, 1e6 + 1), uniform(random, -1e37L, 1e37L)}) {
      check_channel_norm({DType::f32, layout, values}, 2, random, true);
    }
    check_channel_norm({DType::f32, layout, uniform(random, -1, 1)}, 0, random, true);
  }
}

TEST_CASE("group_norm holds where a group's first pixel is an outlier", "[ops][image]") {
  Random random(1623);
  constexpr std::int64_t pixels = 256;
  const Values height = uniform(random, 1, 2);
  const Values spikes = [&](std::int64_t at) { return at % pixels == 0 ? height(at) : 0; };
  check_channel_norm({DType::f32, dense({1, 500, pixels}), spikes}, 500, random, true);
}

TEST_CASE("the norms over channels share a large image between threads", "[ops][image][threads]") {
  if (skips_large_case()) return;
  Random random(1622);
  for (const Layout& layout : {dense({2, 40, 30, 31}), channels_last({2, 40, 30, 31})}) {
    const Operand input(DType::f32, layout, uniform(random, -1, 3));
    for (const std::int64_t groups : {0, 4}) check_channel_norm(input, groups, random);
  }
}

}  // namespace tenon::test::op
