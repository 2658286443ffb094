// Attention and RoPE, beside plain loops in f64.
#include <algorithm>
#include <cmath>

#include "core/helpers.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

using Doubles = std::vector<double>;

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

Tensor drawn(const Shape& shape, DType dtype = DType::f32) {
  static Generator generator(9);
  return randn(shape, DType::f32, {}, {.generator = &generator}).to(dtype);
}

void check_close(const Tensor& tensor, const Doubles& expected, double tolerance) {
  const Doubles actual = tensor.to_vector<double>();
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::fabs(actual[i] - expected[i]) <= tolerance) continue;
    FAIL("element " << i << " of " << tensor.shape() << " is " << actual[i] << ", not "
                    << expected[i]);
  }
}

/// The result is [2, 3, queries, any].
void check_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                     const AttentionOptions& options, double tolerance = 1e-5) {
  const std::int64_t queries = query.size(-2);
  const std::int64_t keys = key.size(-2);
  const std::int64_t depth = key.size(-1);
  const std::int64_t width = value.size(-1);
  const auto values_of = [](const Tensor& tensor, std::int64_t rows, std::int64_t columns) {
    return tensor.broadcast_to({2, 3, rows, columns}).to_vector<double>();
  };
  const Doubles q = values_of(query, queries, depth);
  const Doubles k = values_of(key, keys, depth);
  const Doubles v = values_of(value, keys, width);
  const Tensor mask = options.mask.defined() ? options.mask : zeros({});
  const bool is_bool = mask.dtype() == DType::boolean;
  const Doubles m = values_of(mask, queries, keys);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(depth)));

  Doubles expected(6 * queries * width);
  for (std::int64_t row = 0; row < 6 * queries; ++row) {
    double total = 0;
    for (std::int64_t j = 0; j < keys; ++j) {
      if (options.is_causal && j > options.past + row % queries) break;
      const std::int64_t other = row / queries * keys + j;
      double score = is_bool ? std::log(m[row * keys + j]) : m[row * keys + j];
      for (std::int64_t i = 0; i < depth; ++i)
        score += q[row * depth + i] * k[other * depth + i] * scale;
      const double share = std::exp(score);
      total += share;
      for (std::int64_t i = 0; i < width; ++i)
        expected[row * width + i] += share * v[other * width + i];
    }
    for (std::int64_t i = 0; i < width && total > 0; ++i) expected[row * width + i] /= total;
  }
  const Tensor result = scaled_dot_product_attention(query, key, value, options);
  CHECK(result.shape() == Shape{2, 3, queries, width});
  CHECK(result.dtype() == query.dtype());
  check_close(result, expected, tolerance);
}

/// `input` is [2, 3, features], and `positions` broadcasts to [2, 3].
void check_rope(const Tensor& input, const Tensor& positions, const RopeOptions& options,
                double tolerance = 1e-4) {
  const std::int64_t features = input.size(-1);
  const Doubles at = positions.broadcast_to({2, 3}).to_vector<double>();
  Doubles expected = input.to_vector<double>();
  for (std::int64_t row = 0; row < 6; ++row) {
    for (std::int64_t pair = 0; pair < features / 2; ++pair) {
      const double exponent = -2 * static_cast<double>(pair) / static_cast<double>(features);
      const double angle =
          at[row] * (options.frequencies.defined() ? options.frequencies.at<float>({pair})
                                                   : std::pow(options.base, exponent));
      const std::int64_t first = row * features + (options.interleaved ? 2 * pair : pair);
      const std::int64_t second = first + (options.interleaved ? 1 : features / 2);
      const double x = expected[first];
      const double y = expected[second];
      expected[first] = x * std::cos(angle) - y * std::sin(angle);
      expected[second] = x * std::sin(angle) + y * std::cos(angle);
    }
  }
  const Tensor result = rope(input, positions, options);
  CHECK(result.dtype() == input.dtype());
  check_close(result, expected, tolerance);
}

}  // namespace

TEST_CASE("attention takes masks, a cache and shared heads", "[ops]") {
  const Tensor query = drawn({2, 3, 5, 4});
  const Tensor key = drawn({2, 3, 7, 4});
  const Tensor value = drawn({2, 3, 7, 6});
  check_attention(query, key, value, {});
  check_attention(query, key, value,
                  {.scale = 0.3, .out = empty({6, 5, 3, 2}).permute({3, 2, 1, 0})});
  check_attention(query, key.slice(1, 0, 1), value.slice(1, 0, 1), {});
  check_attention(query.select(0, 0), key.select(0, 0), value, {.mask = drawn({2, 1, 5, 7})});
  check_attention(query, key, key, {.out = query});
  check_attention(query.slice(2, 0, 0), key, value, {.is_causal = true});
  check_attention(query, key.slice(2, 0, 0), value.slice(2, 0, 0), {.mask = full({}, true)});
  for (const std::int64_t past : {0, 2, 6, 100}) {
    check_attention(query, key, value, {.is_causal = true, .past = past});
  }

  // Some of these leave a query with no key.
  const Tensor padding = arange(7) >= from_values({2, 7}, {2, 1, 1, 1});
  for (const Tensor& mask : {padding, drawn({5, 7}) > 0, drawn({5, 1}) > 0, drawn({7}, DType::f16),
                             where(padding, drawn({3, 5, 7}), minus_infinity)}) {
    check_attention(query, key, value, {.mask = mask});
    check_attention(query, key, value, {.mask = mask, .is_causal = true});
  }

  check_attention(query, key.to(DType::bf16), value.to(DType::f8_e4m3), {});
  check_attention(query.to(DType::f16), key.to(DType::f16), value.to(DType::f16), {.mask = padding},
                  0x1p-10);
  check_attention(query.to(DType::f64), key, value, {.is_causal = true}, 1e-13);
}

TEST_CASE("attention takes many queries in blocks", "[ops]") {
  check_attention(drawn({2, 3, 100, 2}), drawn({103, 2}), drawn({103, 1}),
                  {.mask = drawn({100, 103}) > -1, .is_causal = true, .past = 1});
}

TEST_CASE("rope turns each pair", "[ops]") {
  const Tensor input = drawn({2, 3, 8});
  const Tensor positions = from_values({0, 1, 57});
  for (const bool interleaved : {false, true}) {
    check_rope(input, positions, {.interleaved = interleaved});
    check_rope(input.flip({2}), from_values({3, 9}, {2, 1}),
               {.base = 50, .interleaved = interleaved});
    check_rope(input, full({}, 2.5F), {.frequencies = drawn({4}), .interleaved = interleaved});
    check_rope(input, positions, {.interleaved = interleaved, .out = input});
  }
  check_rope(input.to(DType::f64), positions, {}, 1e-12);
  check_rope(input.to(DType::bf16), positions, {}, 0x1p-7);
  check_rope(input.to(DType::f8_e4m3), positions, {}, 0x1p-3);
  check_rope(empty({2, 3, 0}), positions, {});
}

TEST_CASE("attention and rope refuse what does not fit", "[ops]") {
  const Tensor x = drawn({2, 4});
  const auto attend = [&](const Tensor& key, const AttentionOptions& options) {
    scaled_dot_product_attention(x, key, x, options);
  };
  CHECK_REFUSED("key f32[2, 3] and value f32[2, 4] are not", attend(drawn({2, 3}), {}));
  CHECK_REFUSED("key f32[3, 4] and value f32[2, 4] are not", attend(drawn({3, 4}), {}));
  CHECK_REFUSED("not of floats", attend(counting({2, 4}), {}));
  CHECK_REFUSED("must be bool or float", attend(x, {.mask = counting({2, 2})}));
  CHECK_REFUSED("broadcast to [2, 2]", attend(x, {.mask = drawn({3, 2, 2})}));
  CHECK_REFUSED("`past` is -1", attend(x, {.past = -1}));
  CHECK_REFUSED("not made of pairs", rope(drawn({2, 3}), counting({2})));
  CHECK_REFUSED("do not broadcast to [2]", rope(x, counting({3})));
  CHECK_REFUSED("needs 2 frequencies", rope(x, counting({2}), {.frequencies = x}));
}

}  // namespace tenon::test
