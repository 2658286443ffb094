// dequantize, index_select and linear of quantised weights.
#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

#include "conformance/op_check.hpp"
#include "conformance/quant_reference.hpp"
#include "support/catch.hpp"
#include "tenon/quantized.hpp"

namespace tenon::test::op {
namespace {

/// Under `--quick`, three of them: each may cost a GPU several kernels.
std::span<const BlockFormat> formats_to_check() {
  return is_quick() ? block_formats().first(3) : block_formats();
}

DType draw_job_dtype(Random& random) {
  return is_quick() ? DType::f32 : random.pick({DType::f32, DType::f32, DType::f16, DType::bf16});
}

/// Rows with no gaps within them, at any offset, and now and then apart or reversed.
Layout draw_rows(const Dims& shape, Random& random) {
  Layout layout = dense(shape, random.pick({0, 0, 1, 3}));
  if (random.one_in(2)) return layout;
  std::int64_t stride = shape.back();
  for (std::size_t axis = shape.size() - 1; axis-- > 0; stride *= shape[axis]) {
    stride += random.pick({0, 1, 16});
    const bool is_reversed = random.one_in(4);
    layout.strides[axis] = is_reversed ? -stride : stride;
    if (is_reversed) layout.offset += (shape[axis] - 1) * stride;
  }
  return layout;
}

/// Blocks on the device under test, and their values.
struct Weights {
  /// `extents` counts blocks along its last axis.
  Weights(const BlockFormat& of, const Dims& extents, const std::vector<std::uint8_t>& blocks,
          Random& random)
      : format(of),
        shape(scaled_rows(extents, of.elements)),
        values(of.decode_all(blocks)),
        bytes(DType::u8, draw_rows(scaled_rows(extents, of.bytes), random),
              [&](std::int64_t i) { return blocks[i]; }) {}

  Weights(const BlockFormat& of, const Dims& extents, Random& random, bool ordinary = true)
      : Weights(of, extents, of.draw(product(extents), random, ordinary), random) {}

  QuantizedTensor tensor() const { return {format.format, bytes.tensor()}; }

  static Dims scaled_rows(Dims extents, std::int64_t factor) {
    extents.back() *= factor;
    return extents;
  }

  const BlockFormat& format;
  Dims shape;
  std::vector<Weight> values;
  Operand bytes;
};

void check_dequantize(const Weights& weights, DType dtype, Random& random) {
  Expected expected{
      .dtype = dtype, .shape = weights.shape, .has_signed_zeros = true, .keeps_subnormals = true};
  for (const Weight& weight : weights.values) expected.elements.push_back({weight.value});
  check_op({"quantized", std::string("dequantize of ") + weights.format.name,
            [&](const Tensor& out) { return weights.tensor().dequantize(dtype, {.out = out}); }},
           {&weights.bytes}, expected, random);
}

void check_select(const Weights& table, const Operand& indices, DType dtype, Random& random) {
  Expected expected{
      .dtype = dtype, .shape = indices.shape(), .has_signed_zeros = true, .keeps_subnormals = true};
  expected.shape.insert(expected.shape.end(), table.shape.begin() + 1, table.shape.end());
  const std::int64_t length = product(table.shape) / table.shape[0];
  for (const Real index : indices.values()) {
    const Weight* const slice = &table.values[static_cast<std::int64_t>(index) * length];
    for (std::int64_t i = 0; i < length; ++i) expected.elements.push_back({slice[i].value});
  }
  check_op({"quantized", std::string("index_select of ") + table.format.name,
            [&](const Tensor& out) {
              return index_select(table.tensor(), 0, indices.tensor(),
                                  {.dtype = dtype, .out = out});
            }},
           {&table.bytes, &indices}, expected, random);
}

/// How far rounding to 8 bits may move each element, as plugin/quantized.hpp states it.
std::vector<double> rounding_errors(const std::vector<double>& input, std::int64_t block) {
  std::vector<double> errors(input.size());
  for (std::size_t first = 0; first < input.size(); first += block) {
    const auto values = std::span(input).subspan(first, block);
    const double largest = std::fabs(std::ranges::max(values, {}, [](double x) { return x * x; }));
    for (std::int64_t i = 0; i < block; ++i) {
      const bool is_kept = values[i] == 0 || std::fabs(values[i]) == largest;
      errors[first + i] = (is_kept ? 0 : largest / 253) + 0x1p-120;
    }
  }
  return errors;
}

Expected multiplied(const Operand& input, const Weights& weight, const Operand* bias, bool exact) {
  const std::int64_t depth = weight.shape.back();
  const std::int64_t columns = weight.shape[weight.shape.size() - 2];
  const std::int64_t experts = weight.shape.size() == 3 ? weight.shape[0] : 1;
  Expected expected{input.dtype(), input.shape()};
  expected.shape.back() = columns;
  if (weight.shape.size() == 3 && input.shape().size() < 3) {
    expected.shape.insert(expected.shape.begin(), experts);
  }
  const std::int64_t rows = product(expected.shape) / columns;

  const std::vector<double> x(input.values().begin(), input.values().end());
  const std::vector<double> moved =
      exact ? std::vector<double>(x.size()) : rounding_errors(x, weight.format.elements);
  const bool may_narrow = !exact && bits_of(input.dtype()) == 16;
  const double narrowing = may_narrow ? std::ldexp(0.5, -format(input.dtype()).mantissa_bits) : 0;
  const double underflow = may_narrow && input.dtype() == DType::f16 ? 0x1p-25 : 0;
  const auto share = static_cast<double>((depth + 8) * epsilon(input.dtype()));
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const std::int64_t line = i / columns / (rows / experts) * columns + i % columns;
    const std::size_t first = i / columns * depth % x.size();
    auto sum = static_cast<double>(bias ? bias->values()[line % bias->values().size()] : 0);
    double slack = share * std::fabs(sum);
    for (std::int64_t k = 0; k < depth; ++k) {
      const Weight w = weight.values[line * depth + k];
      const double size = std::fabs(x[first + k]);
      sum += w.value * x[first + k];
      slack += std::fabs(w.value) * (moved[first + k] + narrowing * size) +
               (share * w.reach + underflow) * (size + moved[first + k]);
    }
    expected.elements.push_back({sum, slack});
  }
  return expected;
}

void check_linear(const Operand& input, const Weights& weight, const Operand* bias, bool exact,
                  Random& random) {
  const Expected expected = multiplied(input, weight, bias, exact);
  const OpCall call{"quantized",
                    std::string(exact ? "exact " : "") + "linear of " + weight.format.name,
                    [&](const Tensor& out) {
                      return linear(input.tensor(), weight.tensor(),
                                    bias ? bias->tensor() : Tensor(), {.exact = exact, .out = out});
                    }};
  if (random.one_in(3)) return check_op(call, {&input, &weight.bytes}, expected, random);
  check_op(call, {&input, &weight.bytes}, expected,
           Operand(expected.dtype, draw_rows(expected.shape, random)));
}

/// `leading` are the input's axes but the last. Rounding keeps inputs of -1, 0 and 1, so with those
/// one wrong term shows.
void check_drawn_linear(const Weights& weight, Dims leading, DType dtype, bool exact,
                        Random& random) {
  leading.push_back(weight.shape.back());
  const Operand input(
      dtype, random.one_in(4) ? draw_layout(leading, random, true) : draw_rows(leading, random),
      random.one_in(2) ? whole(random, -1, 1) : uniform(random, -2, 2));
  std::optional<Operand> bias;
  if (!random.one_in(3)) {
    const Dims shape(weight.shape.end() - (random.one_in(2) ? 2 : std::ssize(weight.shape)),
                     weight.shape.end() - 1);
    bias.emplace(draw_job_dtype(random), draw_layout(shape, random), uniform(random, -9, 9));
  }
  check_linear(input, weight, bias ? &*bias : nullptr, exact, random);
}

}  // namespace

TEST_CASE("any bytes dequantise to the same bits", "[ops][quantized]") {
  Random random(1401);
  for (const BlockFormat& format : formats_to_check()) {
    const std::int64_t blocks = 512 / format.elements + 1;
    check_dequantize({format, {13, blocks}, random, false}, DType::f32, random);
    for (const Dims& extents : {Dims{1}, Dims{3, 1}, Dims{2, 3, blocks}}) {
      check_dequantize({format, extents, random, false}, draw_job_dtype(random), random);
    }
  }
  for (const DType dtype : dtypes_to_check({DType::f64, DType::f8_e4m3, DType::f16}, 1)) {
    check_dequantize({block_formats()[0], {3, 2}, random}, dtype, random);
  }
}

TEST_CASE("index_select decodes the rows that it picks", "[ops][quantized]") {
  Random random(1402);
  for (const BlockFormat& format : formats_to_check()) {
    for (const Dims& picks : {Dims{1}, Dims{2, 3}}) {
      const Dims extents = random.one_in(4) ? Dims{7, 2, 1} : Dims{7, random.between(1, 3)};
      const DType index_dtype = is_quick() || random.one_in(2) ? DType::i64 : DType::i32;
      check_select({format, extents, random, false},
                   {index_dtype, draw_layout(picks, random, true), whole(random, 0, 6)},
                   draw_job_dtype(random), random);
    }
  }
}

TEST_CASE("a quantised row out of range is an error", "[ops][quantized]") {
  Random random(1403);
  const Weights table(block_formats()[1], {5, 2}, random);
  for (const Real bad : {5.0L, -1.0L, 0x1p32L, 0x1p61L}) {
    const Operand indices(DType::i64, dense({3}), listed({4, bad, 0}));
    const auto select_and_wait = [&] {
      const Tensor rows = index_select(table.tensor(), 0, indices.tensor());
      device_under_test().synchronize();
    };
    REQUIRE_THROWS_AS(select_and_wait(), std::invalid_argument);
    REQUIRE_NOTHROW(device_under_test().synchronize());
  }
}

TEST_CASE("a quantised linear keeps its bound, at any number of rows", "[ops][quantized]") {
  Random random(1404);
  for (const BlockFormat& format : formats_to_check()) {
    for (const std::int64_t rows : {1, 2, 5, 37}) {
      if (is_quick() && rows % 36 != 1) continue;
      const std::int64_t blocks = random.between(1, format.elements == 32 ? 19 : 3);
      const Weights weight(format, {random.pick({1, 7, 16, 35, 67}), blocks}, random);
      check_drawn_linear(weight, {rows}, DType::f32, false, random);
      check_drawn_linear(weight, {rows}, draw_job_dtype(random), random.one_in(2), random);
    }
  }
}

TEST_CASE("a quantised linear takes vectors, batches, experts and any float", "[ops][quantized]") {
  Random random(1405);
  for (const BlockFormat& format : formats_to_check().first(3)) {
    const Weights weight(format, {9, 2}, random);
    const Weights experts(format, {3, 18, 1}, random);
    for (const Dims& leading : {Dims{}, Dims{2}, Dims{3, 1}, Dims{3, 19}}) {
      check_drawn_linear(weight, leading, draw_job_dtype(random), random.one_in(3), random);
      check_drawn_linear(experts, leading, draw_job_dtype(random), random.one_in(3), random);
    }
    if (is_quick()) continue;
    check_drawn_linear(experts, {3, 2}, DType::f64, true, random);
    check_drawn_linear(weight, {2}, DType::f8_e5m2, true, random);
  }
}

TEST_CASE("a quantised linear takes rows of any number of blocks", "[ops][quantized]") {
  if (skips_large_case()) return;
  Random random(1410);
  for (const BlockFormat& format : formats_to_check()) {
    // A device may cut rows by their powers of two.
    for (const std::int64_t depth : {1024, 2048, 3 * 1024, 4096, 8192}) {
      const Weights weight(format, {random.between(17, 19), depth / format.elements}, random);
      check_drawn_linear(weight, {1}, DType::f32, false, random);
      if (depth == 1024)
        check_drawn_linear(weight, {random.between(3, 14)}, DType::f32, false, random);
    }
  }
}

TEST_CASE("large quantised jobs", "[ops][quantized][threads]") {
  if (skips_large_case()) return;
  Random random(1406);
  for (const BlockFormat& format : block_formats().first(2)) {
    const Weights weight(format, {131, 2304 / format.elements}, random);
    check_drawn_linear(weight, {1}, DType::f32, false, random);
    check_drawn_linear(weight, {70}, DType::f32, false, random);
    check_dequantize(weight, DType::f32, random);
    check_select(weight, {DType::i32, dense({41}), whole(random, 0, 130)}, DType::bf16, random);
  }
}

TEST_CASE("the sums of a quantised linear neither overflow nor saturate", "[ops][quantized]") {
  Random random(1407);
  const auto check = [&](const Weights& weight, const Reals& input, Real sum) {
    for (const std::int64_t rows : {1, 33}) {
      const Operand x(DType::f32, dense({rows, weight.shape[1]}), listed(input));
      const Expected expected{
          DType::f32, {rows, 1}, std::vector(rows, Bounded{sum, std::fabs(sum) * 1e-6L})};
      check_op(
          {"quantized", std::string("linear of ") + weight.format.name,
           [&](const Tensor& out) { return linear(x.tensor(), weight.tensor(), {.out = out}); }},
          {&x}, expected, random);
    }
  };
  // One block, whose `d` is 1.
  const auto block = [&](QuantFormat wanted, std::vector<std::uint8_t> bytes, std::uint8_t rest) {
    const BlockFormat& format = *std::ranges::find(block_formats(), wanted, &BlockFormat::format);
    bytes.insert(bytes.begin(), {0x00, 0x3C});
    bytes.resize(format.bytes, rest);
    return Weights(format, {1, 1}, bytes, random);
  };
  check(block(QuantFormat::q8_0, {}, 1), {3000}, 96000);
  check(block(QuantFormat::q8_0, {127, 127}, 0), {255}, 64770);
  check(block(QuantFormat::q8_0, {}, 127), {255}, 32 * 255 * 127);
  check(block(QuantFormat::q8_0, {}, 0x80), {-255}, 32 * 255 * 128);
  if (is_quick()) return;
  check(block(QuantFormat::q4_1, {0x00, 0x3C}, 0), {3000}, 96000);
  check(block(QuantFormat::iq4_nl, {}, 0), {255}, -32 * 255 * 127);
}

TEST_CASE("the largest codes of every format keep a quantised linear's bound", "[ops][quantized]") {
  Random random(1411);
  for (const BlockFormat& format : formats_to_check()) {
    std::vector<std::uint8_t> blocks = format.draw(4, random, true);
    const std::uint8_t fillers[] = {0xFF, 0x00, 0x77, 0x80};
    for (std::int64_t i = 0; i < std::ssize(blocks); ++i) {
      const std::int64_t place = i % format.bytes - format.factors_at;
      const bool is_factor = place >= 0 && place < std::max(2 * format.factors, 1);
      if (!is_factor) blocks[i] = fillers[i / format.bytes];
    }
    const Weights weight(format, {4, 1}, blocks, random);
    for (const std::int64_t rows : {1, 2, 33}) {
      const Operand input(DType::f32, dense({rows, format.elements}),
                          [&](std::int64_t i) { return i / format.elements % 2 == 0 ? 3 : -3; });
      check_linear(input, weight, nullptr, false, random);
    }
  }
}

TEST_CASE("an outlying activation spoils no other block", "[ops][quantized]") {
  Random random(1408);
  for (const BlockFormat& format : formats_to_check()) {
    // The outlier meets a block of zeros, so the bound is that of the other block alone.
    std::vector<std::uint8_t> blocks = format.draw(2, random, true);
    std::fill_n(blocks.begin(), format.bytes, 0);
    const Weights weight(format, {1, 2}, blocks, random);
    const Values near_one = uniform(random, 0.5, 1.5);
    for (const Real scale : {1.0L, 1e-30L, 1e25L}) {
      const Operand input(DType::f32, dense({random.pick({1, 33}), 2 * format.elements}),
                          [&](std::int64_t i) {
                            return scale * (i % (2 * format.elements) == 5 ? 1e4 : near_one(i));
                          });
      check_linear(input, weight, nullptr, false, random);
    }
  }
}

TEST_CASE("NaN or infinity in an activation reaches its row of the result", "[ops][quantized]") {
  Random random(1409);
  for (const BlockFormat& format : formats_to_check()) {
    const Weights weight(format, {5, 2}, random);
    for (const Real bad : {nan, inf, -inf}) {
      const std::int64_t rows = random.pick({1, 3, 33});
      const std::int64_t place = random.between(0, rows * weight.shape[1] - 1);
      const Operand input(DType::f32, dense({rows, weight.shape[1]}),
                          [&](std::int64_t i) { return i == place ? bad : random.between(-3, 3); });
      const std::vector<float> result = linear(input.tensor(), weight.tensor()).to_vector<float>();
      for (std::int64_t i = 0; i < rows * 5; ++i) {
        INFO(format.name << ", " << bad << " at " << place << " of " << rows << " rows, result "
                         << i);
        REQUIRE(std::isfinite(result[i]) == (i / 5 != place / weight.shape[1]));
      }
    }
  }
}

}  // namespace tenon::test::op
