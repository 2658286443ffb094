// conv1d, conv2d and their transposes.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "conformance/epilogue_reference.hpp"
#include "support/catch.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops/convolution.hpp"
#include "tenon/ops/elementwise.hpp"
#include "tenon/record.hpp"

namespace tenon::test::op {
namespace {

struct SlidingAxis {
  std::int64_t inputs = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  std::int64_t output_padding = 0;
};

struct ConvProblem {
  std::int64_t outputs(const SlidingAxis& axis) const {
    const std::int64_t reach = axis.dilation * (axis.taps - 1);
    if (is_same) return axis.inputs;
    if (is_transposed) {
      return (axis.inputs - 1) * axis.stride - 2 * axis.padding + reach + axis.output_padding + 1;
    }
    const std::int64_t room = axis.inputs + 2 * axis.padding - reach - 1;
    return room < 0 ? 0 : room / axis.stride + 1;
  }

  Dims with_axes(Dims front, std::int64_t rows, std::int64_t columns) const {
    if (!is_1d) front.push_back(rows);
    front.push_back(columns);
    return front;
  }
  Dims input_shape() const { return with_axes({batch, groups * in}, height.inputs, width.inputs); }
  Dims output_shape() const {
    return with_axes({batch, groups * out}, outputs(height), outputs(width));
  }
  Dims weight_shape() const {
    return with_axes(is_transposed ? Dims{groups * in, out} : Dims{groups * out, in}, height.taps,
                     width.taps);
  }
  Shape each(std::int64_t SlidingAxis::*field) const {
    return with_axes({}, height.*field, width.*field);
  }

  std::int64_t batch = 1;
  std::int64_t groups = 1;
  std::int64_t in = 1;  ///< Channels of a group.
  std::int64_t out = 1;
  SlidingAxis height{};
  SlidingAxis width{};
  bool is_1d = false;
  bool is_transposed = false;
  bool is_same = false;
  bool exact = false;
  bool is_channels_last = false;  ///< Otherwise the layouts are drawn.
  Activation activation = Activation::none;
};

/// Each {input, tap, output} that meet along an axis, from PyTorch's definitions.
std::vector<std::array<std::int64_t, 3>> meetings(const ConvProblem& problem,
                                                  const SlidingAxis& axis) {
  std::vector<std::array<std::int64_t, 3>> found;
  const std::int64_t before = problem.is_same ? axis.dilation * (axis.taps - 1) / 2 : axis.padding;
  const std::int64_t outputs = problem.outputs(axis);
  for (std::int64_t step = 0; step < (problem.is_transposed ? axis.inputs : outputs); ++step) {
    for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
      const std::int64_t other = step * axis.stride + tap * axis.dilation - before;
      if (other < 0 || other >= (problem.is_transposed ? outputs : axis.inputs)) continue;
      found.push_back(
          {problem.is_transposed ? step : other, tap, problem.is_transposed ? other : step});
    }
  }
  return found;
}

/// With the bounds of docs/accuracy.md. Small whole values stay exact when they are transformed
/// in bf16, so they get no allowance for that.
Expected convolved(const ConvProblem& p, const Operand& input, const Operand& weight,
                   const Operand* bias, const Operand* residual) {
  Expected expected{input.dtype(), p.output_shape()};
  const std::vector<double> x(input.values().begin(), input.values().end());
  const std::vector<double> w(weight.values().begin(), weight.values().end());
  const auto down = meetings(p, p.height);
  const auto across = meetings(p, p.width);
  const std::int64_t columns = p.outputs(p.width);
  const std::int64_t pixels = p.outputs(p.height) * columns;
  const std::int64_t taps = p.height.taps * p.width.taps;
  const bool may_transform = !p.exact && !p.is_1d;
  const bool may_round = input.dtype() == DType::bf16 && !std::ranges::all_of(x, [](double each) {
                           return std::rint(each) == each;
                         });
  const Real spread = 96.0L * (p.in + 32) + (may_round ? 0.14L / epsilon(DType::f32) : 0);
  double largest = 0;
  for (const double each : x)
    largest = std::isfinite(each) ? std::max(largest, std::fabs(each)) : largest;

  std::vector<Real> spreads;
  std::vector<double> sums(product(expected.shape));
  std::vector<double> magnitudes(sums.size());
  for (std::int64_t plane = 0; plane < p.batch * p.groups * p.out; ++plane) {
    const std::int64_t group = plane / p.out % p.groups;
    const std::int64_t o = plane % p.out;
    double weight_sum = 0;
    for (std::int64_t i = 0; i < p.in; ++i) {
      const double* const image =
          x.data() + (plane / p.out * p.in + i) * p.height.inputs * p.width.inputs;
      const double* const kernel =
          w.data() +
          (group * p.in * p.out + (p.is_transposed ? i * p.out + o : o * p.in + i)) * taps;
      for (std::int64_t tap = 0; tap < taps; ++tap) weight_sum += std::fabs(kernel[tap]);
      for (const auto& row : down) {
        const double* const values = image + row[0] * p.width.inputs;
        const double* const factors = kernel + row[1] * p.width.taps;
        double* const row_sums = sums.data() + plane * pixels + row[2] * columns;
        double* const row_magnitudes = magnitudes.data() + plane * pixels + row[2] * columns;
        for (const auto& [column, tap, to] : across) {
          row_sums[to] += values[column] * factors[tap];
          row_magnitudes[to] += std::fabs(values[column] * factors[tap]);
        }
      }
    }
    spreads.push_back(may_transform ? spread * weight_sum * largest : 0);
  }
  for_each_index(expected.shape, [&](const Dims& index) {
    const std::size_t at = expected.elements.size();
    const Real shift = bias != nullptr ? bias->values()[index[1]] : 0;
    const Real skip = residual != nullptr ? residual->at(index) : 0;
    const Real magnitude = magnitudes[at] + std::fabs(shift) + std::fabs(skip);
    const Real slack =
        ((p.in * taps + 2) * magnitude + spreads[at / pixels]) * epsilon(input.dtype());
    expected.elements.push_back(
        activated(p.activation, input.dtype(), {sums[at] + shift + skip, slack}));
  });
  return expected;
}

Tensor convolve(const ConvProblem& p, const Tensor& input, const Tensor& weight, const Tensor& bias,
                const Tensor& residual, const Tensor& out) {
  const Shape stride = p.each(&SlidingAxis::stride);
  const Shape padding = p.each(&SlidingAxis::padding);
  const Shape dilation = p.each(&SlidingAxis::dilation);
  if (p.is_transposed) {
    const ConvTransposeOptions options{stride,       padding,  p.each(&SlidingAxis::output_padding),
                                       p.groups,     dilation, residual,
                                       p.activation, p.exact,  out};
    return p.is_1d ? conv_transpose1d(input, weight, bias, options)
                   : conv_transpose2d(input, weight, bias, options);
  }
  const ConvOptions options{stride,   p.is_same ? ConvPadding("same") : ConvPadding(padding),
                            dilation, p.groups,
                            residual, p.activation,
                            p.exact,  out};
  return p.is_1d ? conv1d(input, weight, bias, options) : conv2d(input, weight, bias, options);
}

/// Dense, with the axes stored in `order`.
Layout stored_as(const Dims& shape, const Dims& order) {
  Layout layout = dense(shape);
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0; stride *= shape[order[i]]) {
    layout.strides[order[i]] = stride;
  }
  return layout;
}

/// The layouts that programs use, and now and then any other.
Layout image_layout(const Dims& shape, Random& random, bool may_repeat) {
  const bool is_1d = shape.size() == 3;
  switch (random.below(6)) {
    case 0: return dense(shape);
    case 1:
    case 2: return stored_as(shape, is_1d ? Dims{0, 2, 1} : Dims{0, 2, 3, 1});
    case 3: return stored_as(shape, is_1d ? Dims{2, 1, 0} : Dims{2, 3, 1, 0});
    default: return draw_layout(shape, random, may_repeat);
  }
}

struct ConvDtypes {
  DType input = DType::f32;
  DType weight = DType::f32;
};

ConvDtypes draw_conv_dtypes(Random& random) {
  if (is_quick() || random.one_in(3)) return {};
  return random.pick<ConvDtypes>({{DType::bf16, DType::bf16},
                                  {DType::bf16, DType::bf16},
                                  {DType::f16, DType::f16},
                                  {DType::f32, DType::bf16},
                                  {DType::f32, DType::f8_e4m3},
                                  {DType::f64, DType::f64}});
}

void check_convolution(const ConvProblem& p, ConvDtypes dtypes, const Values& values,
                       const Values& weights, Random& random) {
  const auto layout_of = [&](const Dims& shape, bool may_repeat) {
    return p.is_channels_last ? stored_as(shape, {0, 2, 3, 1})
                              : image_layout(shape, random, may_repeat);
  };
  const Operand input(dtypes.input, layout_of(p.input_shape(), true), values);
  const Operand weight(dtypes.weight, image_layout(p.weight_shape(), random, true), weights);
  std::optional<Operand> bias;
  std::optional<Operand> residual;
  const auto term_dtype = [&] { return random.pick({dtypes.input, DType::f32}); };
  if (!random.one_in(3))
    bias.emplace(term_dtype(), draw_layout({p.groups * p.out}, random), weights);
  if (random.one_in(2)) {
    residual.emplace(term_dtype(), layout_of(p.output_shape(), true), weights);
  }
  const Expected expected =
      convolved(p, input, weight, bias ? &*bias : nullptr, residual ? &*residual : nullptr);
  const OpCall call{
      "convolution",
      fmt::format("convolution{} with stride {}, padding {}{}, dilation {} and activation {}",
                  p.is_transposed ? ", transposed," : "", to_string(p.each(&SlidingAxis::stride)),
                  to_string(p.each(&SlidingAxis::padding)), p.is_same ? " (same)" : "",
                  to_string(p.each(&SlidingAxis::dilation)), static_cast<int>(p.activation)),
      [&](const Tensor& out) {
        return convolve(p, input.tensor(), weight.tensor(), bias ? bias->tensor() : Tensor(),
                        residual ? residual->tensor() : Tensor(), out);
      }};
  check_op(call, {&input, &weight}, expected, {expected.dtype, layout_of(expected.shape, false)});
}

void check_convolution(ConvProblem p, Random& random) {
  p.activation = is_quick() ? Activation::relu : draw_activation(random);
  check_convolution(p, draw_conv_dtypes(random), whole(random, -3, 3), whole(random, -2, 2),
                    random);
}

SlidingAxis draw_axis(const ConvProblem& problem, Random& random) {
  for (;;) {
    SlidingAxis axis{.inputs = random.pick({1, 2, 5, 8, 13}),
                     .taps = random.pick({1, 2, 3, 3, 4}),
                     .stride = problem.is_same ? 1 : random.pick({1, 1, 2, 3, 4}),
                     .padding = random.pick({0, 0, 1, 2, 5}),
                     .dilation = random.pick({1, 1, 2, 3})};
    axis.output_padding = random.between(0, std::max(axis.stride, axis.dilation) - 1);
    if (problem.outputs(axis) > 0) return axis;
  }
}

ConvProblem square(std::int64_t in, std::int64_t out, SlidingAxis axis) {
  return {.in = in, .out = out, .height = axis, .width = axis};
}

}  // namespace

TEST_CASE("a dilated kernel with same padding counts its taps inside the image", "[ops][conv]") {
  const Device device = device_under_test();
  const Tensor result = conv2d(ones({1, 5, 7}, device), ones({1, 1, 3, 3}, device),
                               {.padding = "same", .dilation = {1, 2}});
  REQUIRE(result.shape() == Shape{1, 5, 7});
  CHECK(result.select(1, 0).to_vector<float>() == std::vector<float>{4, 4, 6, 6, 6, 4, 4});
  CHECK(result.select(1, 2).to_vector<float>() == std::vector<float>{6, 6, 9, 9, 9, 6, 6});
}

TEST_CASE("convolutions take any geometry, layouts and epilogue", "[ops][conv]") {
  Random random(1601);
  for (int trial = 0; trial < trials(240); ++trial) {
    ConvProblem p{.batch = random.between(1, 2),
                  .groups = random.pick({1, 1, 2, 3}),
                  .in = random.pick({1, 2, 3, 8, 17}),
                  .out = random.pick({1, 2, 5, 19}),
                  .is_1d = random.one_in(3),
                  .is_transposed = random.one_in(3),
                  .exact = random.one_in(2)};
    if (random.one_in(5)) p = {p.batch, random.pick({4, 16, 37}), 1, random.pick({1, 1, 2})};
    p.is_same = !p.is_transposed && random.one_in(5);
    if (!p.is_1d) p.height = draw_axis(p, random);
    p.width = draw_axis(p, random);
    check_convolution(p, random);
  }
}

TEST_CASE("channels-last convolutions of whole vectors of channels", "[ops][conv]") {
  Random random(1606);
  for (int trial = 0; trial < trials(48); ++trial) {
    ConvProblem p{.batch = random.between(1, 2), .in = random.pick({3, 16}), .out = 80};
    if (trial % 4 != 0) p = {p.batch, random.pick({16, 80, 272}), 1, random.pick({1, 1, 1, 2})};
    p.is_channels_last = true;
    p.height = {random.between(1, 4), random.pick({1, 3}), random.between(1, 2), 1};
    p.width = random.one_in(3) ? draw_axis(p, random)
                               : SlidingAxis{random.pick({3, 8, 13}), random.pick({3, 5, 7}), 1, 2};
    p.activation = random.pick({Activation::none, Activation::relu, Activation::silu});
    const DType dtype =
        is_quick() ? DType::f32 : random.pick({DType::f32, DType::bf16, DType::f16});
    check_convolution(p, {dtype, dtype}, whole(random, -3, 3), whole(random, -2, 2), random);
  }
}

TEST_CASE("convolutions of no images or no channels", "[ops][conv]") {
  Random random(1602);
  for (const bool is_transposed : {false, true}) {
    for (std::int64_t ConvProblem::*empty :
         {&ConvProblem::batch, &ConvProblem::in, &ConvProblem::out}) {
      ConvProblem p = square(2, 3, {4, 2});
      p.is_transposed = is_transposed;
      p.*empty = 0;
      check_convolution(p, random);
    }
  }
}

TEST_CASE("large convolutions", "[ops][conv][threads]") {
  Random random(1603);
  std::vector<ConvProblem> problems{square(33, 70, {14, 3, 1, 1})};
  if (!is_quick()) {
    problems.insert(
        problems.end(),
        {square(3, 64, {45, 7, 2, 3}),
         square(32, 32, {30, 3, 1, 1}),
         square(150, 136, {7, 3, 1, 1}),
         square(140, 80, {9, 3, 2, 1}),
         square(450, 40, {9, 1}),
         square(8, 2, {130, 3, 1, 1}),
         {.batch = 3, .groups = 2, .in = 40, .out = 33, .height = {9, 3}, .width = {18, 3, 1, 2}},
         {.groups = 70, .height = {23, 3, 1, 1}, .width = {37, 3, 1, 1}},
         {.groups = 20, .height = {30, 5, 2, 2}, .width = {41, 5, 2, 2}},
         {.in = 20, .out = 35, .width = {1500, 3, 2, 1}, .is_1d = true},
         {.out = 20, .width = {3000, 1700, 160, 200}, .is_1d = true},
         {.in = 32,
          .out = 32,
          .height = {9, 6, 2, 2},
          .width = {9, 6, 2, 2},
          .is_transposed = true}});
  }
  for (const ConvProblem& problem : problems) check_convolution(problem, random);
}

TEST_CASE("3x3 convolutions of many channels", "[ops][conv][threads]") {
  Random random(1605);
  const auto channels = [&] { return random.pick({47, 64, 81}); };
  for (int trial = 0; trial < trials(10); ++trial) {
    ConvProblem p{random.between(1, 2), trial % 5 == 4 ? 2 : 1, channels(), channels()};
    p.height = {random.between(6, 14), 3, 1, random.between(0, 2)};
    p.width = {random.between(10, 24), 3, 1, random.between(0, 2)};
    p.activation = Activation::relu;
    const DType dtype = trial % 2 == 0 ? DType::f32 : DType::bf16;
    check_convolution(p, {dtype, dtype}, whole(random, -3, 3), whole(random, -2, 2), random);
  }
}

TEST_CASE("an infinity or NaN reaches only the outputs whose windows hold it", "[ops][conv]") {
  Random random(1604);
  const Values plain = uniform(random, 0.5, 1);
  const Values rare = [&](std::int64_t position) {
    return random.one_in(2000) ? random.pick({inf, -inf, nan}) : plain(position);
  };
  for (const ConvProblem& p : {square(64, 64, {12, 3, 1, 1}), square(5, 3, {40, 3, 2, 1})}) {
    check_convolution(p, {}, rare, plain, random);
    if (!is_quick()) check_convolution(p, {DType::bf16, DType::bf16}, rare, plain, random);
  }
}

TEST_CASE("an exact convolution is not disturbed by a large neighbour", "[ops][conv]") {
  const Device device = device_under_test();
  const Tensor input = ones({1, 64, 18, 18}, device);
  fill(input.select(2, 0), 1e30);
  const Tensor result = conv2d(input, ones({64, 64, 3, 3}, device), {.exact = true});
  for (const float value : result.slice(2, 1, 16).to_vector<float>()) REQUIRE(value == 576);
}

TEST_CASE("a replayed convolution reads the weights as they are now", "[ops][conv][record]") {
  const Device device = device_under_test();
  const Tensor input = ones({1, 32, 8, 8}, device);
  const Tensor weight = ones({32, 32, 3, 3}, device);
  Tensor result;
  const Recording recording = record(device, [&] { result = conv2d(input, weight); });
  for (const float each : {288.0F, 576.0F}) {
    recording.replay();
    for (const float value : result.to_vector<float>()) REQUIRE(std::fabs(value - each) < 0.01F);
    weight *= 2;
  }
}

}  // namespace tenon::test::op
