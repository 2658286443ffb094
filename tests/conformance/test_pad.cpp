// pad and unfold.
#include "conformance/image_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops/image.hpp"

namespace tenon::test::op {
namespace {

/// Where position `at` of a padded axis reads, or -1 for the constant.
std::int64_t padded_source(std::int64_t at, std::int64_t extent, PadMode mode) {
  if (at >= 0 && at < extent) return at;
  switch (mode) {
    case PadMode::reflect: return at < 0 ? -at : 2 * (extent - 1) - at;
    case PadMode::replicate: return at < 0 ? 0 : extent - 1;
    case PadMode::circular: return (at + extent) % extent;
    case PadMode::constant: break;
  }
  return -1;
}

}  // namespace

TEST_CASE("pad fills, reflects, repeats, wraps and crops", "[ops][image]") {
  Random random(1610);
  for (const DType dtype : dtypes_to_check({DType::f32, DType::u8, DType::bf16, DType::i64}, 1)) {
    for (int trial = 0; trial < std::max(trials(16), 4); ++trial) {
      const auto mode = static_cast<PadMode>(trial % 4);
      const Dims shape{2, 5, random.between(4, 6), random.pick({4, 19})};
      const Operand input = draw_image(dtype, shape, whole(random, 0, 99), random);
      Dims amounts(2 * random.between(1, 3));
      for (std::int64_t& each : amounts)
        each = random.between(mode == PadMode::circular ? 0 : -2, 3);
      Expected expected{dtype, shape};
      for (std::size_t i = 0; i < amounts.size(); ++i) expected.shape[3 - i / 2] += amounts[i];
      for_each_index(expected.shape, [&](Dims index) {
        for (std::size_t i = 0, axis = 3; i < amounts.size(); i += 2, --axis) {
          index[axis] = padded_source(index[axis] - amounts[i], shape[axis], mode);
        }
        expected.elements.push_back({std::ranges::min(index) < 0 ? 100 : input.at(index)});
      });
      const auto run = [&](const Tensor& out) {
        return pad(input.tensor(), amounts, {mode, mode == PadMode::constant ? 100 : 0, out});
      };
      INFO("mode " << trial % 4 << ", amounts " << Shape(amounts));
      check_image_op({"image", "pad", run}, input, expected, random);
    }
  }
}

TEST_CASE("unfold makes a column of each window", "[ops][image]") {
  Random random(1611);
  const auto pair = [&](std::int64_t low, std::int64_t high) {
    return Shape{random.between(low, high), random.between(low, high)};
  };
  for (int trial = 0; trial < trials(16); ++trial) {
    const Dims shape{2, 3, random.between(5, 8), random.pick({5, 21})};
    const Operand input = draw_image(DType::f32, shape, whole(random, 1, 999), random);
    const Shape kernel = pair(1, 3);
    const Shape dilation = pair(1, 2);
    const Shape padding = pair(0, 2);
    const Shape stride = pair(1, 3);
    Dims patches{2, 3, kernel[0], kernel[1], 0, 0};
    const auto position = [&](int axis, std::int64_t tap, std::int64_t window) {
      return window * stride[axis] + tap * dilation[axis] - padding[axis];
    };
    for (const int axis : {0, 1}) {
      std::int64_t& windows = patches[4 + axis];
      while (position(axis, kernel[axis] - 1, windows) < shape[2 + axis] + padding[axis]) ++windows;
    }
    Expected expected{DType::f32, {2, 3 * kernel.numel(), patches[4] * patches[5]}};
    for_each_index(patches, [&](const Dims& at) {
      const std::int64_t y = position(0, at[2], at[4]);
      const std::int64_t x = position(1, at[3], at[5]);
      const bool is_inside = y >= 0 && y < shape[2] && x >= 0 && x < shape[3];
      expected.elements.push_back({is_inside ? input.at({at[0], at[1], y, x}) : 0});
    });
    const auto run = [&](const Tensor& out) {
      return unfold(input.tensor(), kernel, {dilation, padding, stride, out});
    };
    check_op({"image", "unfold", run}, {&input}, expected, random);
  }
}

}  // namespace tenon::test::op
