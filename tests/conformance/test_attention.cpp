// Attention and RoPE, beside plain loops in wider floats.
#include <algorithm>
#include <cmath>
#include <deque>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"
#include "tenon/record.hpp"

namespace tenon::test::op {
namespace {

using Doubles = std::vector<double>;

constexpr double hidden = -std::numeric_limits<double>::infinity();

/// On the cpu.
Tensor drawn(const Shape& shape, DType dtype = DType::f32) {
  static Generator generator(9);
  return randn(shape, DType::f32, {}, {.generator = &generator}).to(dtype);
}

Tensor uploaded(const Tensor& tensor) {
  return tensor.defined() ? tensor.to(device_under_test()) : tensor;
}

void check_family(const char* name, const Expected& expected,
                  const std::function<Tensor(const Tensor&)>& run) {
  static Random random(77);
  check_op({name, name, run}, {}, expected, random);
}

/// One head of attention, in wider floats.
struct Head {
  /// Appends the results of one query. They are within the bound of docs/accuracy.md.
  void attend(std::int64_t row, const AttentionOptions& options, Expected& expected) const {
    const Real scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(depth)));
    const Tensor& past = options.past.tensor;
    const Real own = (past.defined() ? past.item<std::int64_t>() : options.past.number) + Real(row);
    Reals sums(width);
    Reals magnitudes(width);
    Real total = 0;
    Real largest = 0;  // Of the scores' sums of magnitudes.
    for (std::int64_t j = 0; j < keys; ++j) {
      const double bias = mask[row * keys + j];
      if (bias == hidden || ((options.is_causal || options.window) && j > own)) continue;
      if (options.window && own - j >= *options.window) continue;
      double score = 0;
      double magnitude = 0;
      for (std::int64_t i = 0; i < depth; ++i) {
        score += query[row * depth + i] * key[j * depth + i];
        magnitude += std::fabs(query[row * depth + i] * key[j * depth + i]);
      }
      const Real scaled = scale * score;
      const double cap = options.softcap.value_or(0);
      const Real weight = std::exp((cap > 0 ? cap * std::tanh(scaled / cap) : scaled) + bias);
      largest = std::max(largest, std::fabs(scale) * magnitude + std::fabs(bias));
      total += weight;
      for (std::int64_t i = 0; i < width; ++i) {
        sums[i] += weight * value[j * width + i];
        magnitudes[i] = std::max<Real>(magnitudes[i], std::fabs(value[j * width + i]));
      }
    }
    const Real share =
        (keys + 65 + 2 * (depth + 12) * largest) * epsilon(expected.dtype) + rounding;
    for (std::int64_t i = 0; i < width; ++i) {
      expected.elements.push_back({total > 0 ? sums[i] / total : 0, share * magnitudes[i]});
    }
  }

  std::int64_t keys;
  std::int64_t depth;
  std::int64_t width;
  Real rounding;  ///< Of the weights.
  Doubles query;
  Doubles key;
  Doubles value;
  Doubles mask;
};

/// The inputs are on the cpu, and the result is [items, heads, queries, any]. `place` takes an
/// input to the device.
void check_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                     const AttentionOptions& options,
                     const std::function<Tensor(const Tensor&)>& place = uploaded) {
  const auto extent = [](const Tensor& x, int axis) { return x.rank() < -axis ? 1 : x.size(axis); };
  const auto widest = [&](int axis) {
    return std::max({extent(query, axis), extent(key, axis), extent(value, axis)});
  };
  const std::int64_t items = widest(-4);
  const std::int64_t heads = widest(-3);
  const std::int64_t queries = query.size(-2);
  const std::int64_t keys = key.size(-2);
  const std::int64_t depth = key.size(-1);
  const std::int64_t width = value.size(-1);
  Tensor mask = options.mask.defined() ? options.mask : zeros({});
  if (mask.dtype() == DType::boolean) mask = where(mask, 0.0, hidden);
  const bool is_bf16 =
      query.dtype() == DType::bf16 && key.dtype() == DType::bf16 && value.dtype() == DType::bf16;

  Expected expected{query.dtype(), {items, heads, queries, width}};
  for (std::int64_t at = 0; at < items * heads; ++at) {
    const auto matrix = [&](const Tensor& x, std::int64_t rows, std::int64_t columns) {
      const std::int64_t own_heads = extent(x, -3);
      const Tensor item = x.broadcast_to({items, own_heads, rows, columns}).select(0, at / heads);
      return item.select(0, at % heads / (heads / own_heads)).to_vector<double>();
    };
    const Head head{keys,
                    depth,
                    width,
                    is_bf16 ? 0x1p-7 : 0,
                    matrix(query, queries, depth),
                    matrix(key, keys, depth),
                    matrix(value, keys, width),
                    matrix(mask, queries, keys)};
    for (std::int64_t row = 0; row < queries; ++row) head.attend(row, options, expected);
  }
  check_family("attention", expected, [&](const Tensor& out) {
    AttentionOptions there = options;
    there.mask = uploaded(options.mask);
    there.past.tensor = uploaded(options.past.tensor);
    there.out = out;
    return scaled_dot_product_attention(place(query), place(key), place(value), there);
  });
}

/// `input` has three axes. The tensors are on the cpu.
void check_rope(const Tensor& input, const Tensor& positions, const RopeOptions& options) {
  const std::int64_t features = input.size(-1);
  const Doubles at = positions.broadcast_to({input.size(0), input.size(1)}).to_vector<double>();
  const Doubles x = input.to_vector<double>();
  Expected expected{input.dtype(), input.shape().to_vector(), std::vector<Bounded>(x.size())};
  for (std::int64_t row = 0; row < std::ssize(at); ++row) {
    for (std::int64_t pair = 0; pair < features / 2; ++pair) {
      const Real frequency = options.frequencies.defined()
                                 ? options.frequencies.to_vector<double>()[pair]
                                 : std::pow(Real{options.base}, Real{-2} * pair / features);
      const Real angle = at[row] * frequency;
      const std::int64_t i = row * features + (options.interleaved ? 2 * pair : pair);
      const std::int64_t j = i + (options.interleaved ? 1 : features / 2);
      const Real slack = (16 * epsilon(input.dtype()) + 0x1p-50L * std::fabs(at[row])) *
                         (std::fabs(x[i]) + std::fabs(x[j]));
      expected.elements[i] = {x[i] * std::cos(angle) - x[j] * std::sin(angle), slack};
      expected.elements[j] = {x[i] * std::sin(angle) + x[j] * std::cos(angle), slack};
    }
  }
  check_family("rope", expected, [&](const Tensor& out) {
    RopeOptions there = options;
    there.frequencies = uploaded(options.frequencies);
    there.out = out;
    return rope(uploaded(input), uploaded(positions), there);
  });
}

}  // namespace

TEST_CASE("attention takes masks, a cache and shared heads", "[ops][attention]") {
  const Tensor query = drawn({2, 3, 5, 4});
  const Tensor key = drawn({2, 3, 7, 4});
  const Tensor value = drawn({2, 3, 7, 6});
  check_attention(query, key, value, {.scale = 0.3});
  check_attention(query, key.slice(1, 0, 1), value.slice(1, 0, 1), {});
  check_attention(query.select(0, 0), key.select(0, 0), value, {.mask = drawn({2, 1, 5, 7})});
  check_attention(query.slice(2, 0, 0), key, value, {.is_causal = true});
  check_attention(query, key.slice(2, 0, 0), value.slice(2, 0, 0), {.mask = full({}, true)});
  for (const std::int64_t past : {0, 2, 6, 100}) {
    check_attention(query, key, value, {.is_causal = true, .past = past});
  }

  // Some of these leave a query with no key.
  const Tensor padding = arange(7) >= from_values({2, 7}, {2, 1, 1, 1});
  for (const Tensor& mask : {padding, drawn({5, 7}) > 0, drawn({5, 1}) > 0, drawn({7}, DType::f16),
                             where(padding, drawn({3, 5, 7}), hidden)}) {
    check_attention(query, key, value, {.mask = mask});
    check_attention(query, key, value, {.mask = mask, .is_causal = true});
  }
  if (is_quick()) return;
  check_attention(query, key.to(DType::bf16), value.to(DType::f8_e4m3), {.mask = padding});
  check_attention(query.to(DType::f16), key.to(DType::f16), value.to(DType::f16),
                  {.mask = padding});
  check_attention(query.to(DType::f64), key, value, {.is_causal = true});
}

TEST_CASE("groups of query heads share a head of keys", "[ops][attention]") {
  const Tensor query = drawn({2, 6, 5, 4});
  for (const std::int64_t heads : {2, 3}) {
    const Tensor key = drawn({2, heads, 7, 4});
    const Tensor value = drawn({heads, 7, 3});
    check_attention(query, key, value, {.is_causal = true, .past = 2});
    check_attention(query, key, value.select(0, 0), {.mask = drawn({6, 1, 7})});
    check_attention(query.select(0, 0), key, value, {.mask = drawn({2, 1, 5, 7}) > 0});
  }
}

TEST_CASE("attention takes a window, a soft cap, and any past from a tensor", "[ops][attention]") {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const Tensor query = drawn({1, 4, 3, 4});
  const Tensor key = drawn({2, 9, 4});
  const Tensor value = drawn({2, 9, 5});
  check_attention(query, key, value, {.mask = drawn({3, 9}), .softcap = 0.7});
  check_attention(query, key, value, {.past = 4, .window = 1});
  check_attention(query, key, value, {.past = most, .window = 3});
  for (const std::int64_t past : {0, 4, 8, 10, 20}) {
    check_attention(query, key, value, {.past = past, .window = 3});
    check_attention(query, key, value, {.mask = drawn({9}) > 0, .past = past, .window = most});
  }
  for (const std::int64_t past : Dims{0, 4, 8, 10, 20, -1, -9, most, -most - 1}) {
    check_attention(query, key, value, {.is_causal = true, .past = full({}, past)});
    check_attention(query, key, value, {.past = full({}, past), .window = 3});
  }
  check_attention(query, key, value, {.is_causal = true, .past = full({}, 5, DType::i32)});
}

TEST_CASE("4096 equal scores over values of 100 give 100", "[ops][attention]") {
  for (const DType dtype : dtypes_to_check({DType::f16, DType::f32, DType::bf16}, 1)) {
    const Tensor key = uploaded(ones({1, 4096, 16}, dtype));
    const Tensor value = uploaded(full({1, 4096, 16}, 100, dtype));
    for (const std::int64_t queries : {1, 20}) {
      for (const DType query_dtype : {DType::f32, dtype}) {
        const Tensor query = uploaded(ones({2, queries, 16}, query_dtype));
        const Doubles result = scaled_dot_product_attention(query, key, value).to_vector<double>();
        CHECK(result == Doubles(2 * queries * 16, 100));
      }
    }
  }
}

TEST_CASE("attention takes many queries in blocks", "[ops][attention]") {
  check_attention(drawn({2, 3, 100, 2}), drawn({103, 2}), drawn({103, 1}),
                  {.is_causal = true, .past = 1});
  check_attention(drawn({2, 3, 100, 2}), drawn({103, 2}), drawn({103, 1}),
                  {.mask = drawn({100, 103}) > -1, .is_causal = true, .past = 1});
}

TEST_CASE("attention is right across the edges of tiles, in any layout",
          "[ops][attention][threads]") {
  Random random(5);
  const auto pick = [&](std::initializer_list<std::int64_t> list) { return random.pick(list); };
  std::deque<Operand> operands;
  const auto in_drawn_layout = [&](const Tensor& tensor) {
    if (!random.one_in(3)) return uploaded(tensor);
    const Doubles values = tensor.to_vector<double>();
    return operands
        .emplace_back(tensor.dtype(), draw_layout(tensor.shape().to_vector(), random),
                      listed({values.begin(), values.end()}))
        .tensor();
  };
  using Pair = std::pair<DType, DType>;
  const std::vector<Pair> dtypes{{DType::f32, DType::f16},
                                 {DType::bf16, DType::bf16},
                                 {DType::f32, DType::f32},
                                 {DType::f16, DType::f8_e4m3},
                                 {DType::f32, DType::bf16}};
  for (int round = 0; round < (is_quick() ? 6 : 60); ++round) {
    const auto [dtype, cache_dtype] = dtypes[is_quick() ? 0 : round % dtypes.size()];
    const bool decodes = round % 2 == 0;
    const std::int64_t group = decodes ? pick({1, 3, 4, 7, 16, 65}) : pick({1, 2, 3});
    const std::int64_t queries = decodes ? pick({1, 1, 2}) : pick({5, 22, 45, 70});
    const std::int64_t keys =
        decodes && group < 16 ? pick({17, 129, 600, 1100}) : pick({1, 71, 98, 201});
    const std::int64_t depth = pick({3, 16, 22, 64});
    const std::int64_t width = pick({1, 8, 19, 64, 80});
    const std::int64_t heads = pick({1, 2});
    AttentionOptions options{.is_causal = !random.one_in(3),
                             .past = std::max<std::int64_t>(keys - queries - pick({0, 9}), 0)};
    if (random.one_in(4)) options.window = pick({2, 30, 150});
    if (random.one_in(5)) options.softcap = 1.5;
    if (random.one_in(4)) options.mask = drawn({heads * group, queries, keys}) > -0.5;
    if (random.one_in(5)) options.mask = where(arange(keys) < keys / 2, hidden, drawn({keys}));
    CAPTURE(round, group, queries, keys, depth, width);
    check_attention(drawn({1, heads * group, queries, depth}, dtype),
                    drawn({heads, keys, depth}, cache_dtype),
                    drawn({heads, keys, width}, cache_dtype), options, in_drawn_layout);
  }
}

TEST_CASE("what attention does not see may hold anything", "[ops][attention]") {
  const Tensor query = drawn({2, 3, 4, 2});
  const Tensor padding = arange(6) != from_values({0, 3}, {2, 1, 1, 1});
  for (const double junk : {std::numeric_limits<double>::quiet_NaN(), hidden, -hidden}) {
    const auto spoilt = [&](const Tensor& seen) {
      return where(seen.transpose(), drawn({2, 3, 6, 2}), junk);
    };
    for (const Tensor& mask : {padding, where(padding, drawn({4, 6}), hidden)}) {
      check_attention(query, spoilt(padding), spoilt(padding), {.mask = mask});
      check_attention(query, spoilt(padding), spoilt(padding), {.mask = mask, .is_causal = true});
    }
    const Tensor written = arange(6).unsqueeze(0) < 5;
    check_attention(query, spoilt(written), spoilt(written), {.is_causal = true, .past = 1});
    const Tensor recent = written && arange(6) > 0;
    for (const Past& past : {Past(2), Past(full({}, 2))}) {
      check_attention(query.slice(2, 0, 3), spoilt(recent), spoilt(recent),
                      {.past = past, .window = 2});
    }

    for (const DType dtype : dtypes_to_check({DType::f32, DType::bf16}, 1)) {
      const Tensor cache = spoilt(padding).to(dtype);
      check_attention(drawn({2, 3, 20, 2}, dtype), cache, cache, {.mask = padding});
    }

    // The mask shows key 3 to query 0 alone, from which the causal rule hides it.
    const Tensor others = arange(6).unsqueeze(0) != 3;
    check_attention(query, spoilt(others), spoilt(others),
                    {.mask = others || arange(4).unsqueeze(1) == 0, .is_causal = true});

    // Only the last query sees this key.
    const Tensor result = scaled_dot_product_attention(uploaded(query), uploaded(spoilt(others)),
                                                       uploaded(ones({6, 1})), {.is_causal = true});
    for (const double each : result.slice(2, 0, 3).to_vector<double>()) {
      CHECK(std::fabs(each - 1) < 1e-6);
    }
  }
}

TEST_CASE("only -infinity hides a key, and a NaN that is seen shows", "[ops][attention]") {
  const Tensor value = uploaded(from_values({1.0F, 3.0F}, {2, 1}));
  for (const std::int64_t queries : {1, 20}) {
    const Tensor query = uploaded(ones({queries, 1}));
    const Tensor lowest = uploaded(full({2}, std::numeric_limits<float>::lowest()));
    CHECK(scaled_dot_product_attention(query, value, value, {.mask = lowest}).to_vector<double>() ==
          Doubles(queries, 2));
    const Tensor spoilt =
        uploaded(from_values({std::numeric_limits<float>::quiet_NaN(), 1.0F}, {2, 1}));
    for (const Tensor& result : {scaled_dot_product_attention(query, spoilt, value),
                                 scaled_dot_product_attention(query, value, spoilt)}) {
      CHECK(
          std::ranges::all_of(result.to_vector<double>(), [](double x) { return std::isnan(x); }));
    }
  }
}

TEST_CASE("a replay of attention follows `past`", "[ops][attention][record]") {
  // With equal scores, the result is the mean of the positions that are seen.
  const Tensor value = uploaded(arange(1500).to(DType::f16).unsqueeze(1));
  const Tensor query = uploaded(zeros({3, 1, 1}));
  const Tensor past = uploaded(zeros({}, DType::i32));
  Tensor result;
  const Recording step = record(device_under_test(), [&] {
    result = scaled_dot_product_attention(query, value, value, {.is_causal = true, .past = past});
  });
  for (const int position : {0, 1400, 7, 300}) {
    fill(past, position);
    step.replay();
    for (const double each : result.to_vector<double>())
      CHECK(std::fabs(each - position / 2.0) < 1e-3);
  }
}

TEST_CASE("rope turns each pair", "[ops][rope]") {
  const Tensor input = drawn({2, 3, 8});
  const Tensor positions = from_values({0, 1, 57});
  for (const bool interleaved : {false, true}) {
    check_rope(input, positions, {.interleaved = interleaved});
    check_rope(input.flip({2}), from_values({3, -9}, {2, 1}),
               {.base = 50, .interleaved = interleaved});
    check_rope(input, full({}, 2.5F), {.frequencies = drawn({4}), .interleaved = interleaved});
  }
  for (const bool interleaved : {false, true}) {
    check_rope(drawn({2, 3, 74}), from_values({7, 1000}, {2, 1}).to(DType::i32),
               {.interleaved = interleaved});
  }
  check_rope(drawn({5, 70, 64}), arange(5).unsqueeze(1) * 11, {});
  check_rope(drawn({19, 5, 6}), arange(5), {.frequencies = from_values({7.0, -1e-3, 0.0})});
  check_rope(input, positions, {.base = 0.9});
  check_rope(empty({2, 3, 0}), positions, {});
  if (is_quick()) return;
  for (const DType dtype : {DType::f64, DType::bf16, DType::f8_e4m3}) {
    check_rope(input.to(dtype), positions, {});
  }
}

TEST_CASE("rope's angles are right at far positions", "[ops][rope]") {
  const Tensor input = ones({2, 3, 128});
  const Tensor far = from_values({131'071, 1'000'003, 1 << 24});
  check_rope(input, far, {.base = 5e5});
  check_rope(input, far, {.frequencies = pow(5e5, arange(64) / -64)});
  check_rope(input, far / 4, {});
  if (!is_quick()) check_rope(input.to(DType::f64), far, {});
}

}  // namespace tenon::test::op
