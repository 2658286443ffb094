// The cpu's quantiser, on each instruction set. Other devices leave the job to it.
#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "conformance/device_under_test.hpp"
#include "conformance/quant_reference.hpp"
#include "conformance/report.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"
#include "tenon/quantized.hpp"

namespace tenon::test {
namespace {

bool skips_quantizer() {
  if (device_under_test() == Device()) return false;
  skip("it is a test of the cpu");
  return true;
}

Tensor normal_values(const Shape& shape) {
  Generator generator(1410);
  return randn(shape, DType::f32, Device(), {.generator = &generator});
}

std::vector<std::uint8_t> quantized_bytes(const Tensor& values, const BlockFormat& format) {
  return quantize(values, format.format).bytes().to_vector<std::uint8_t>();
}

/// The root mean square, with the reference's decoder.
double round_trip_error(const Tensor& values, const BlockFormat& format) {
  const std::vector<double> wanted = values.to_vector<double>();
  const std::vector<Weight> weights = format.decode_all(quantized_bytes(values, format));
  REQUIRE(weights.size() == wanted.size());
  double sum = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) sum += std::pow(weights[i].value - wanted[i], 2);
  return std::sqrt(sum / static_cast<double>(wanted.size()));
}

}  // namespace

TEST_CASE("quantize errs no more than llama.cpp on normal values", "[quantize][threads]") {
  if (skips_quantizer()) return;
  const Tensor values = normal_values({37, 768});
  for (const BlockFormat& format : block_formats()) {
    for (const double deviation : {0.02, 300.0}) {
      INFO(format.name << " with a deviation of " << deviation);
      // The peer's figure is of many more values; 1.5% is three standard errors of this sample.
      CHECK(round_trip_error(values * deviation, format) < 1.015 * format.peer_error * deviation);
    }
  }
}

TEST_CASE("a block's bytes depend on its own values alone", "[quantize][threads]") {
  if (skips_quantizer()) return;
  const Tensor values = normal_values({23, 1025}).to(DType::bf16).slice(1, 1, 769).flip({0});
  for (const BlockFormat& format : block_formats()) {
    INFO(format.name);
    const Tensor blocks = values.to(DType::f32).reshape({-1, format.elements});
    std::vector<std::uint8_t> expected;
    for (const Tensor& few : blocks.split(5)) {
      std::ranges::copy(quantized_bytes(few, format), std::back_inserter(expected));
    }
    CHECK(quantized_bytes(values, format) == expected);
    CHECK(quantized_bytes(blocks.to(DType::f64).transpose().contiguous().transpose(), format) ==
          expected);
  }
}

TEST_CASE("zeros, constants and tiny values quantise with no NaN", "[quantize]") {
  if (skips_quantizer()) return;
  for (const BlockFormat& format : block_formats()) {
    INFO(format.name);
    CHECK(round_trip_error(zeros({256}), format) == 0);
    for (const double constant : {1.0, -1.0, 65504.0, -65504.0}) {
      const double share = format.format == QuantFormat::mxfp4 ? 0.2 : 0.002;
      CHECK(round_trip_error(full({256}, constant), format) <= share * std::fabs(constant));
    }
    for (const double tiny : {1e-6, 1e-9, 1e-20, 1e-38, 1e-43}) {
      CHECK(round_trip_error(normal_values({256}) * tiny, format) < 1.2 * tiny);
    }
  }
}

TEST_CASE("quantize refuses what a format cannot hold", "[quantize]") {
  if (skips_quantizer()) return;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Random random(1411);
  const auto with_one = [&](float value) {
    Tensor values = normal_values({3, 256});
    values.span<float>()[random.below(768)] = value;
    return values;
  };
  for (const BlockFormat& format : block_formats()) {
    INFO(format.name);
    for (const float bad : {std::nanf(""), infinity, -infinity}) {
      CHECK_THROWS_AS(quantized_bytes(with_one(bad), format), std::invalid_argument);
    }
    // Each value is either refused or kept.
    int refusals = 0;
    for (int power = 14; power < 128; power += power < 32 ? 1 : 19) {
      const float large = std::ldexp(power % 2 == 0 ? 1.99F : -1.99F, power);
      try {
        const double error = round_trip_error(with_one(large), format);
        CHECK(error < 0.01 * std::fabs(large));
      } catch (const std::overflow_error&) {
        ++refusals;
      }
    }
    CHECK((refusals == 0) == (format.format == QuantFormat::mxfp4));
  }
}

}  // namespace tenon::test
