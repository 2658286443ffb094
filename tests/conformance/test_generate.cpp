// Ramps and random numbers.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"
#include "tenon/ops/generate.hpp"

namespace tenon::test::op {
namespace {

using Words = std::array<std::uint32_t, 4>;

/// Philox4x32-10, from "Parallel random numbers: as easy as 1, 2, 3" (Salmon and others, 2011).
Words philox(Words words, std::uint64_t key) {
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * words[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * words[2];
    const auto high = [](std::uint64_t both) { return static_cast<std::uint32_t>(both >> 32); };
    const auto low = [](std::uint64_t both) { return static_cast<std::uint32_t>(both); };
    words = {high(second) ^ words[1] ^ (low(key) + round * 0x9E3779B9), low(second),
             high(first) ^ words[3] ^ (high(key) + round * 0xBB67AE85), low(first)};
  }
  return words;
}

struct Stretch {
  std::uint64_t seed;
  std::uint64_t counter;

  /// In [0, 1).
  Real uniform_at(DType dtype, std::int64_t position) const {
    const bool is_wide = dtype == DType::f64;
    const std::uint64_t block = counter + position / (is_wide ? 2 : 4);
    const Words words = philox(
        {static_cast<std::uint32_t>(block), static_cast<std::uint32_t>(block >> 32), 0, 0}, seed);
    if (!is_wide) return (words[position % 4] >> 8) * 0x1p-24L;
    const std::size_t first = position % 2 * 2;
    return ((std::uint64_t{words[first + 1]} << 32 | words[first]) >> 11) * 0x1p-53L;
  }
};

void check_fill(const char* name, const Stretch& stretch, const Expected& expected,
                const std::function<void(const Tensor&, const RandomOptions&)>& fill,
                Random& random) {
  Generator generator(stretch.seed);
  generator.advance(stretch.counter);
  const Operand out(expected.dtype, draw_layout(expected.shape, random));
  count_as("generate", expected.shape, [&] { fill(out.tensor(), {.generator = &generator}); });
  out.require(expected, name);
}

/// `high` is positive. Both ends are values of `dtype`, which has very many between them.
/// The numbers that are rounded to it reach `end`, or else `high`.
void check_uniform(DType dtype, const Dims& shape, const Stretch& stretch, double low, double high,
                   Random& random, std::optional<double> end = {}) {
  const Real ceiling = decode(format(dtype), encode(format(dtype), high) - 1);
  const auto step = [&](Real value) { return static_cast<double>(in_compute_type(dtype, value)); };
  Expected expected{dtype, shape};
  for (std::int64_t i = 0; i < product(shape); ++i) {
    const double scaled = step(step(stretch.uniform_at(dtype, i)) * step(end.value_or(high) - low));
    expected.elements.push_back({std::min<Real>(step(scaled + step(low)), ceiling)});
  }
  check_fill(
      "fill_uniform", stretch, expected,
      [&](const Tensor& out, const RandomOptions& options) {
        fill_uniform(out, low, high, options);
      },
      random);
}

void check_normal(DType dtype, const Dims& shape, const Stretch& stretch, double mean,
                  double deviation, Random& random) {
  Expected expected{dtype, shape};
  for (std::int64_t i = 0; i < product(shape); ++i) {
    const auto u = static_cast<double>(stretch.uniform_at(dtype, i - i % 2));
    const auto v = static_cast<double>(stretch.uniform_at(dtype, i - i % 2 + 1));
    const double radius = deviation * std::sqrt(-2 * std::log(1 - u));
    const double angle = 2 * std::numbers::pi * (v - 0.5);
    expected.elements.push_back({radius * (i % 2 == 0 ? std::cos(angle) : std::sin(angle)) + mean,
                                 16 * epsilon(dtype) * (radius + std::fabs(mean))});
  }
  check_fill(
      "fill_normal", stretch, expected,
      [&](const Tensor& out, const RandomOptions& options) {
        fill_normal(out, mean, deviation, options);
      },
      random);
}

void check_arange(Scalar start, Scalar stop, Scalar step, DType dtype, std::int64_t count) {
  Tensor ramp;
  count_as("generate", {count},
           [&] { ramp = arange(start, stop, step, dtype, device_under_test()); });
  REQUIRE(describe(ramp.dtype(), ramp.shape()) == describe(dtype, {count}));
  const std::vector<double> values = ramp.to_vector<double>();
  for (std::int64_t i = 0; i < count; ++i) {
    const auto offset = static_cast<double>(rounded(DType::f64, Real{step.to<double>()} * i));
    const auto expected = static_cast<double>(rounded(dtype, start.to<double>() + offset));
    if (values[i] != expected) FAIL("arange at " << i << ": " << values[i] << " for " << expected);
  }
}

}  // namespace

TEST_CASE("uniform values are Philox's known answers", "[ops][generate]") {
  const Words zeros{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8};
  CHECK(philox({0, 0, 0, 0}, 0) == zeros);
  CHECK(philox({0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}, 0x299F31D0A4093822) ==
        Words{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1});
  Generator generator(0);
  const auto values =
      rand({4}, DType::f32, device_under_test(), {.generator = &generator}).to_vector<double>();
  for (std::size_t i = 0; i < 4; ++i) CHECK(values[i] * 0x1p24 == zeros[i] >> 8);
}

TEST_CASE("two random fills differ, and the same seed repeats them", "[ops][generate]") {
  const auto draw = [] { return rand({5}, DType::f32, device_under_test()).to_vector<float>(); };
  manual_seed(7);
  const std::vector<float> first = draw();
  const std::vector<float> second = draw();
  for (const float value : second) CHECK(std::count(first.begin(), first.end(), value) == 0);
  manual_seed(7);
  CHECK(draw() == first);
  CHECK(draw() == second);
}

TEST_CASE("random fills depend on the seed and the counter alone", "[ops][generate][threads]") {
  Random random(621);
  for (const DType dtype : dtypes_to_check({DType::f32, DType::f64, DType::bf16, DType::f16}, 1)) {
    const std::int64_t large = dtype == DType::f32 && !is_quick() ? 40'009 : 1031;
    for (const Dims& shape : {Dims{}, Dims{0}, Dims{3}, Dims{7, 19}, Dims{large}}) {
      // The counter carries into its second word.
      const Stretch stretch{random.bits(), (random.bits() << 32) - random.between(1, 20)};
      if (bits_of(dtype) >= 32) {
        check_uniform(dtype, shape, stretch, 0, 1, random);
        check_uniform(dtype, shape, stretch, -0.375, 2.5, random);
      } else {
        // The last value's share reaches half a step past it.
        const double end = 1 - limits_of(dtype).epsilon.to<double>() / 4;
        check_uniform(dtype, shape, stretch, 0, 1, random, end);
      }
      check_normal(dtype, shape, stretch, 0, 1, random);
      check_normal(dtype, shape, stretch, -1.5, 0.02, random);
    }
  }
}

TEST_CASE("uniform values lie in their range, and evenly spaced ones are equally likely",
          "[ops][generate]") {
  struct Range {
    DType dtype;
    double low, high;
    double first, step;  ///< Of the dtype's values in the range.
    int count;
  };
  const Range ranges[] = {{DType::bf16, 100, 101, 100, 0.5, 2},
                          {DType::f32, 0x1p24, 0x1p24 + 8, 0x1p24, 2, 4},
                          {DType::bf16, 128, 131, 128, 1, 3},
                          {DType::bf16, -2, -1.97, -2, 0x1p-7, 4},
                          {DType::f16, 0.1, 0.1002, 1639 * 0x1p-14, 0x1p-14, 3},
                          {DType::f8_e4m3, 0, 0x1p-7, 0, 0x1p-9, 4},
                          {DType::f32, 0.7, 0.7000001, 11744052 * 0x1p-24, 0x1p-24, 1},
                          {DType::f64, 0x1p53, 0x1p53 + 4, 0x1p53, 2, 2}};
  constexpr int draws = 12'000;
  Generator generator(3);
  for (const Range& range : std::span(ranges).first(is_quick() ? 2 : std::size(ranges))) {
    INFO(name_of(range.dtype) << " from " << range.low);
    const Tensor values = empty({draws}, range.dtype, device_under_test());
    count_as("generate", {draws},
             [&] { fill_uniform(values, range.low, range.high, {.generator = &generator}); });
    std::map<double, int> counts;
    for (const double value : values.to_vector<double>()) ++counts[value];
    CHECK(std::ssize(counts) == range.count);
    for (int i = 0; i < range.count; ++i) {
      CHECK(std::abs(counts[range.first + i * range.step] - draws / range.count) < 250);
    }
  }
}

TEST_CASE("arange rounds each value by itself", "[ops][generate][threads]") {
  check_arange(5, 5, 1, DType::i64, 0);
  check_arange(1LL << 40, (1LL << 40) - 1000, -3, DType::i64, 334);
  check_arange((1LL << 31) - 50, (1LL << 31) + 50, 1, DType::i64, 100);
  check_arange(50 - (1LL << 31), -50 - (1LL << 31), -1, DType::i64, 100);
  if (is_quick()) return;
  check_arange(-7, 100'000, 1, DType::i32, 100'007);
  check_arange(0, 1000, 1, DType::bf16, 1000);
  check_arange(0.1, 100, 0.1, DType::f32, 999);
  check_arange(1, -1, -0.3, DType::f64, 7);
}

}  // namespace tenon::test::op
