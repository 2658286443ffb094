// Numbers that enter a tensor must fit it.
#include <cmath>
#include <complex>
#include <limits>

#include "core/helpers.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

constexpr double endless = std::numeric_limits<double>::infinity();
constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

}  // namespace

TEST_CASE("a fill takes the numbers that its dtype holds, and no others", "[numbers]") {
  struct Range {
    DType dtype;
    std::vector<Scalar> fitting;
    std::vector<Scalar> unfitting;
  };
  const Range ranges[] = {
      {DType::boolean, {300, -1.5, no_number}, {}},
      {DType::u4, {0, 15}, {-1, 16}},
      {DType::i4, {-8, 7}, {-9, 8}},
      {DType::u8, {0, 255, 255.9, -0.9}, {256, 300, -1, -1.0, -256, 256.0, no_number, endless}},
      {DType::i8, {-128, 127, -128.9}, {-129, 128, 255, 256, -256}},
      {DType::i16, {-32768, 32767}, {50257, -32769}},
      {DType::i32, {INT32_MIN, INT32_MAX}, {1LL << 31, 1LL << 32, 1e30}},
      {DType::i64, {int64_min, int64_max, -0x1p63}, {unlimited, 0x1p63, 0x1p64, -0x1p64}},
      {DType::u64, {unlimited, 0x1p63}, {-1, 0x1p64}},
      {DType::f4_e2m1, {6, -6.9, 1e-9}, {7, endless, no_number}},
      {DType::f8_e4m3, {448, -464, no_number}, {465, -1e9, -endless}},
      {DType::f8_e4m3fnuz, {240, -247, no_number}, {248, -248, endless}},
      {DType::f8_e5m2, {57344, endless}, {61440}},
      {DType::f8_e8m0, {0, 0x1p127, 0x1.7p127, no_number}, {-1, 0x1.8p127, 1e300, endless}},
      {DType::f16, {65504, -65519.9, -endless, no_number, 1e-30}, {65520, -1e9, 70000}},
      {DType::bf16, {3e38, int64_max}, {3.4e38, -1e300}},
      {DType::f32, {3.4028235e38, -endless}, {3.5e38, -1e300}},
      {DType::c64, {std::complex(1.0, endless)}, {std::complex(1.0, 1e300), 1e300}},
  };
  for (const Range& range : ranges) {
    INFO(name_of(range.dtype));
    const Tensor tensor = empty({2}, range.dtype);
    for (const Scalar number : range.fitting) CHECK_NOTHROW(fill(tensor, number));
    for (const Scalar number : range.unfitting) {
      CHECK_OVERFLOWS("fill: the number", fill(tensor, number));
      CHECK_OVERFLOWS("does not fit in", full({0}, number, range.dtype));
    }
  }
  CHECK_OVERFLOWS("full: the number 300 does not fit in u8, which holds 0 to 255",
                  full({2}, 300, DType::u8));
  CHECK_OVERFLOWS("does not fit in f32", full({2}, 1e300));
}

TEST_CASE("a number that could become a result must fit", "[numbers][ops]") {
  const Tensor bytes = from_values<std::uint8_t>({3, 255});
  const Tensor halves = ones({2}, DType::f16);
  const Tensor flags = from_values({true, false});
  CHECK_OVERFLOWS("where: the number 300 does not fit in u8", where(flags, bytes, 300));
  CHECK_OVERFLOWS("where: ", where(flags, -1, bytes));
  CHECK_OVERFLOWS("where: ", where(flags, halves, -1e9));
  CHECK_OVERFLOWS("where: ", where(flags, halves.to(DType::f8_e4m3), -endless));
  CHECK_OVERFLOWS("where: ", where(flags, 0.0, 1e300));
  CHECK_OVERFLOWS("maximum: ", maximum(bytes, 300));
  CHECK_OVERFLOWS("maximum: ", maximum(1LL << 40, counting({2})));
  CHECK_OVERFLOWS("minimum: ", minimum(bytes, -1));
  CHECK_OVERFLOWS("clamp: ", clamp(bytes, 300, 400));
  CHECK_OVERFLOWS("clamp: ", clamp(bytes, -9, -1));
  CHECK_OVERFLOWS("clamp: ", clamp(halves, 0, 1e9));  // An infinity would stay one.
  CHECK_OVERFLOWS("maximum: ", fuse([](const Value& x) { return maximum(x, 300); }, bytes));

  CHECK(ints(minimum(bytes, 300)) == Ints{3, 255});
  CHECK(ints(maximum(-1, bytes)) == Ints{3, 255});
  CHECK(ints(clamp(halves.to(DType::f8_e4m3), 2, endless)) == Ints{2, 2});
  CHECK(ints(bytes + 300) == Ints{47, 43});
}

TEST_CASE("a number must also fit a narrower output", "[numbers][ops]") {
  const Tensor flags = from_values({true, false});
  const Tensor wide = from_values({1, 2});
  const OpOptions to_bytes{.out = empty({2}, DType::u8)};
  const OpOptions to_halves{.out = empty({2}, DType::f16)};
  CHECK_OVERFLOWS("where: the number 300 does not fit in u8", where(flags, 300, 1, to_bytes));
  CHECK_OVERFLOWS("where: ", where(flags, 0.0, -1e9, to_halves));
  CHECK_OVERFLOWS("maximum: ", maximum(wide, 300, to_bytes));
  CHECK_OVERFLOWS("minimum: ", minimum(-1, wide, to_bytes));
  CHECK_OVERFLOWS("clamp: ", clamp(wide, 300, 400, to_bytes));
  CHECK(ints(clamp(wide, -1e9, 1e9, to_halves)) == Ints{1, 2});
}

TEST_CASE("ramps and random fills must fit", "[numbers][ops]") {
  CHECK(arange(256, DType::u8).select(0, -1).item<int>() == 255);
  CHECK_OVERFLOWS("arange: the number 256 does not fit in u8", arange(257, DType::u8));
  CHECK_OVERFLOWS("arange: ", arange(-1, 5, 1, DType::u8));
  CHECK_OVERFLOWS("arange: ", arange(0.5, 1e5, 1e4, DType::f16));
  CHECK_OVERFLOWS("fill_uniform: ", fill_uniform(empty({2}, DType::f16), 0, 1e6));
  CHECK_OVERFLOWS("fill_normal: ", fill_normal(empty({2}, DType::f16), 1e6, 1));
  CHECK_REFUSED("bf16 has no value in", fill_uniform(empty({2}, DType::bf16), 100.1, 100.4));
}

TEST_CASE("integers cannot be divided by the number 0", "[numbers][ops]") {
  const Tensor whole = counting({2});
  CHECK_REFUSED("floor_divide: cannot divide integers by 0", floor_divide(whole, 0));
  CHECK_REFUSED("remainder: cannot divide integers by 0", whole % false);
  CHECK(floor_divide(whole, 0.0).to_vector<double>()[1] == endless);
}

TEST_CASE("a power by a number is C's pow at the special values", "[numbers][ops]") {
  const std::vector<double> bases{-endless, -4, -0.0, 0.0, 4, endless, no_number};
  for (const double exponent : {-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0}) {
    const auto powers = pow(from_values(bases).to(DType::f32), exponent).to_vector<double>();
    for (std::size_t i = 0; i < bases.size(); ++i) {
      INFO(bases[i] << " ** " << exponent << " gave " << powers[i]);
      const double expected = std::pow(bases[i], exponent);
      CHECK((std::isnan(expected)
                 ? std::isnan(powers[i])
                 : powers[i] == expected && std::signbit(powers[i]) == std::signbit(expected)));
    }
  }
}

}  // namespace tenon::test
