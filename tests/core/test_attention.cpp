// The core's part of attention and RoPE. tests/conformance checks the values.
#include "core/helpers.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {

TEST_CASE("attention and rope may write over their input", "[ops]") {
  const Tensor x = randn({3, 5, 4});
  const std::vector<float> attended = scaled_dot_product_attention(x, x, x).to_vector<float>();
  const Tensor y = x.clone();
  CHECK(scaled_dot_product_attention(y, y, y, {.out = y}).to_vector<float>() == attended);
  const std::vector<float> turned = rope(x, arange(5)).to_vector<float>();
  CHECK(rope(x, arange(5), {.out = x}).to_vector<float>() == turned);
}

TEST_CASE("attention and rope need no tensor but their result", "[ops]") {
  constexpr std::int64_t length = 1024;
  const Tensor x = randn({1, 8, length, 2});
  const Tensor cache = randn({1, 2, length, 2}).to(DType::f16);
  const Tensor mask = (arange(length) > 5).broadcast_to({1, 8, length, length});
  const Tensor positions = arange(length);
  const Tensor out = empty(x.shape(), DType::f32);
  CHECK(peak_bytes_of([&] {
          rope(x, positions, {.out = x});
          scaled_dot_product_attention(x, cache, cache,
                                       {.mask = mask, .is_causal = true, .out = out});
        }) == 0);
}

// f64 takes the decomposition.
TEST_CASE("a broadcast mask takes no memory for its repeats", "[ops]") {
  constexpr std::int64_t length = 1024;
  const Tensor x = randn({1, 8, length, 1}, DType::f64);
  const Tensor mask = (arange(length) > 5).broadcast_to({1, 8, length, length});
  const auto peak_with = [&](const AttentionOptions& options) {
    return peak_bytes_of([&] { scaled_dot_product_attention(x, x, x, options); });
  };
  CHECK(peak_with({.mask = mask}) <= peak_with({}) + 128 * kib);
}

TEST_CASE("causal attention leaves no more cached than it used", "[ops][cache]") {
  const Tensor x = randn({1, 4, 2048, 1}, DType::f64);
  std::uint64_t reserved = 0;
  const std::uint64_t peak = peak_bytes_of([&] {
    scaled_dot_product_attention(x, x, x, {.is_causal = true});
    reserved = Device().memory_usage().reserved_bytes;
  });
  CHECK(reserved <= 2 * peak);
}

TEST_CASE("attention and rope refuse what does not fit", "[ops]") {
  const Tensor x = randn({2, 4});
  const auto attend = [&](const Tensor& key, const AttentionOptions& options) {
    scaled_dot_product_attention(x, key, x, options);
  };
  CHECK_REFUSED("key f32[2, 3] and value f32[2, 4] are not", attend(randn({2, 3}), {}));
  CHECK_REFUSED("key f32[3, 4] and value f32[2, 4] are not", attend(randn({3, 4}), {}));
  CHECK_REFUSED("not of floats", attend(counting({2, 4}), {}));
  CHECK_REFUSED("must be bool or float", attend(x, {.mask = counting({2, 2})}));
  CHECK_REFUSED("broadcast to [2, 2]", attend(x, {.mask = randn({3, 2, 2})}));
  CHECK_REFUSED("`past` is -1", attend(x, {.past = -1}));
  CHECK_REFUSED("`past` is f32[]", attend(x, {.is_causal = true, .past = zeros({})}));
  CHECK_REFUSED("`past` is i64[1]", attend(x, {.is_causal = true, .past = arange(1)}));
  CHECK_REFUSED("needs `is_causal`", attend(x, {.past = zeros({}, DType::i64)}));
  CHECK_REFUSED("`window` is 0", attend(x, {.window = 0}));
  CHECK_REFUSED("`softcap` is -1", attend(x, {.softcap = -1}));
  const auto with_heads = [](std::int64_t query, std::int64_t key, std::int64_t value) {
    return scaled_dot_product_attention(randn({query, 2, 4}), randn({key, 2, 4}),
                                        randn({value, 2, 4}));
  };
  CHECK_REFUSED("9 heads are not a multiple of the 2 heads", with_heads(9, 2, 2));
  CHECK_REFUSED("2 heads are not a multiple of the 4 heads", with_heads(2, 4, 4));
  CHECK_REFUSED("2 heads are not a multiple of the 0 heads", with_heads(2, 0, 0));
  CHECK_REFUSED("has 2 heads and the value", with_heads(6, 2, 3));
  CHECK_REFUSED("not made of pairs", rope(randn({2, 3}), counting({2})));
  CHECK_REFUSED("do not broadcast to [2]", rope(x, counting({3})));
  CHECK_REFUSED("needs 2 frequencies", rope(x, counting({2}), {.frequencies = x}));
  CHECK_REFUSED("must be positive", rope(x, counting({2}), {.base = 0}));
}

}  // namespace tenon::test
