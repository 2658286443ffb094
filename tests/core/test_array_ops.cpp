// The core's part of the statistics, scatters and shape ops: dtypes, aliasing and errors.
// tests/conformance checks the values.
#include "core/helpers.hpp"
#include "tenon/ops.hpp"
#include "tenon/record.hpp"

namespace tenon::test {

TEST_CASE("bitwise operators, and the forms with defaults", "[ops]") {
  const Tensor x = from_values({-3, 6});
  CHECK(ints((x & 3) | (~x ^ 1) << 2) == Ints{13, -30});
  x >>= 1;
  CHECK(ints(x) == Ints{-2, 3});
  CHECK(ints(~(x > 0)) == Ints{1, 0});
  CHECK(ints(leaky_relu(x * 100)) == Ints{-2, 300});
  CHECK(ints(masked_fill(x, x > 0, 7.9)) == Ints{-2, 7});
  CHECK(masked_fill(x, x > 0, full({}, 7.9)).dtype() == DType::i32);
  CHECK(ints(clamp(x, std::nullopt, 0, {.out = x})) == Ints{-2, 0});
  CHECK(arange(3, {}).dtype() == DType::i64);
  CHECK(full({1}, 1, {}).dtype() == DType::i32);
}

TEST_CASE("the output of a scatter, a join or a roll may be an input", "[ops]") {
  const Tensor order = from_values({2, 0, 1});
  const auto result_in = [](const std::function<void(const Tensor&)>& op) {
    const Tensor x = from_values({2, 0, 1});
    op(x);
    return ints(x);
  };
  using T = const Tensor&;
  CHECK(result_in([&](T a) { scatter(a, 0, a, a, {.out = a}); }) == Ints{0, 1, 2});
  CHECK(result_in([&](T a) { scatter_add(order * 10, 0, order, a, {.out = a}); }) ==
        Ints{20, 1, 12});
  CHECK(result_in([&](T a) { index_add(a, 0, order, a.flip({0}), {.out = a}); }) == Ints{2, 2, 2});
  CHECK(result_in([](T a) {
          cat({a.slice(0, 1, 3), a.slice(0, 0, 1)}, 0, {.out = a});
        }) == Ints{0, 1, 2});
  CHECK(result_in([](T a) { stack({a[2], a[1], a[0]}, 0, {.out = a}); }) == Ints{1, 0, 2});
  CHECK(result_in([](T a) { roll(a, 1, 0, {.out = a}); }) == Ints{1, 2, 0});
  CHECK(result_in([](T a) { sort(a, {.out = {.values = a}}); }) == Ints{0, 1, 2});
  CHECK(result_in([](T a) { prod(a + 1, 0, {.out = a[1]}); }) == Ints{2, 6, 1});
}

TEST_CASE("a replay on a device cannot read a 0-d tensor of the cpu", "[ops]") {
  const Tensor x = counting({2}, opaque());
  const Tensor scalar = full({}, 3);
  CHECK(ints(scalar * x) == Ints{0, 3});
  CHECK_REFUSED("i32[] is on opaque:0, and i32[2] is on cpu:0", x[0] + counting({2}));
  CHECK_REFUSED("is on cpu:0", add(scalar, x[0], {.out = scalar}));
  TENON_CHECK_ERROR("runtime_error", "mul: a replay on another device cannot read i32[]",
                    record(opaque(), [&] { mul(x, scalar, {}); }));
}

TEST_CASE("a decomposed sum by index names itself for a bad index", "[ops]") {
  for (const Device device : {Device(), basic_ops()}) {
    const Tensor table = zeros({999}, DType::f16, device);
    const Tensor index = full({1}, 999, device);
    CHECK_REFUSED("index_add on ", index_add(table, 0, index, table.slice(0, 0, 1)));
    CHECK_REFUSED("scatter_add on ", scatter_add(table, 0, index, table));
  }
}

TEST_CASE("the statistics, scatters and shape ops refuse bad arguments, and say why", "[ops]") {
  const Tensor x = ones({2, 3});
  const Tensor whole = counting({2, 3});
  const Tensor flags = whole > 2;
  CHECK_REFUSED("bitwise_and: the operands are f32", x & 1);
  CHECK_REFUSED("bitwise_left_shift: bool has no such", flags << flags);
  CHECK_REFUSED("fmod: cannot divide integers by 0", fmod(whole, 0));
  CHECK_REFUSED("masked_fill: the mask is i32", masked_fill(x, whole, 0));
  CHECK_OVERFLOWS("masked_fill: the number", masked_fill(x.to(DType::f16), flags, -1e9));
  CHECK_OVERFLOWS("clamp_min: the number 300",
                  clamp_min(whole, 300, {.out = empty({2, 3}, DType::u8)}));

  CHECK_REFUSED("var: i32[2, 3] is not of floats", var(whole));
  CHECK_REFUSED("std: ", tenon::std(x, 2));
  CHECK_REFUSED("logsumexp: cannot write the result", logsumexp(x, 1, {.out = empty({3})}));
  CHECK_REFUSED("isclose: cannot broadcast", allclose(x, ones({2})));
  CHECK_REFUSED("must not be negative", isclose(x, x, {.atol = -1}));
  CHECK_REFUSED("argsort: u8[300] cannot hold positions",
                argsort(zeros({300}), {.out = empty({300}, DType::u8)}));
  CHECK_REFUSED("randint: the range [3, 3)", randint(3, 3, {1}));
  CHECK_REFUSED("must have from 1 to 2^63 - 1", randint(int64_min, int64_max, {1}));
  CHECK_OVERFLOWS("does not fit in u8", randint(0, 257, {1}, DType::u8));
  CHECK_OVERFLOWS("bf16 does not hold", randint(0, 513, {1}, DType::bf16));
  CHECK_REFUSED("cannot draw 4 samples from f32[2, 3], without", multinomial(x, 4));
  CHECK_REFUSED("multinomial: a row of f32[2, 3] has a negative weight", multinomial(-x, 1));

  CHECK_REFUSED("scatter: the indices, i32[2, 3], must have the rank of f32[2, 2]",
                scatter(x, 1, whole, ones({2, 2})));
  CHECK_REFUSED("scatter_add: the source is i32[2, 3]", scatter_add(x, 1, whole, whole));
  CHECK_OVERFLOWS("scatter: the number", scatter(whole, 1, whole, 1e10));
  CHECK_REFUSED("need f32[2, 3]; convert it with `to`", index_copy(x, 0, counting({2}), whole));
  CHECK_REFUSED("index_add: the source is f32[2, 3]", index_add(x, 1, counting({2}), x));
  CHECK_REFUSED("an alpha of f64 cannot multiply i32",
                index_add(whole, 0, counting({2}), whole, {0.5}));
  CHECK_REFUSED("one_hot: the indices are f32", one_hot(x));
  CHECK_REFUSED("needs a positive number of classes", one_hot(counting({0})));

  CHECK_REFUSED("stack: cannot join", stack({x, ones({2, 2})}));
  CHECK_REFUSED("they must have one dtype and device", cat({x, x.to(DType::f16)}));
  CHECK_REFUSED("repeat: [2] needs a count for each axis", repeat(x, {2}));
  CHECK_REFUSED("cannot repeat -1 times", repeat_interleave(x, -1));
  CHECK_REFUSED("a count is negative", repeat_interleave(x, from_values({2, -1}), 0));
  CHECK_REFUSED("their sum overflows",
                repeat_interleave(x, from_values<std::int64_t>({INT64_MAX, 0}), 0));
  CHECK_REFUSED("must be 1 or 3 integers", repeat_interleave(x, counting({2}), 1));
  CHECK_REFUSED("roll: the shifts [1, 2]", roll(x, {1, 2}));
  CHECK_REFUSED("tril: f32[3] has fewer than two axes", tril(x[0]));
  CHECK_REFUSED("flatten: axis 1 of f32[2, 3] comes after", flatten(x, 1, 0));
}

}  // namespace tenon::test
