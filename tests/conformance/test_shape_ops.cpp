// The ops that join, repeat and rearrange tensors.
#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops.hpp"

namespace tenon::test::op::shapes {
namespace {

/// Runs `check(input, expect)` on drawn inputs of three axes. `expect` takes the op's name, the
/// call, the result's shape, and the value at each of its indices.
template <class Check>
void for_drawn_inputs(std::uint64_t seed, std::initializer_list<DType> dtypes, Check check) {
  Random random(seed);
  for (int trial = 0; trial < trials(32); ++trial) {
    const Dims shape{random.between(1, 3), trial % 16 == 2 ? 0 : random.between(1, 6),
                     random.pick({1, 4, 67})};
    const DType dtype = is_quick() ? DType::f32 : random.pick(dtypes);
    const Operand input(dtype, draw_layout(shape, random, true), whole(random, 1, 99));
    check(input, random,
          [&](const char* name, const std::function<Tensor(const Tensor&)>& call,
              const Dims& result, const std::function<Real(Dims)>& value_at) {
            Expected expected{dtype, result};
            for_each_index(result,
                           [&](const Dims& at) { expected.elements.push_back({value_at(at)}); });
            check_op({"index", name, call}, {&input}, expected, random);
          });
  }
}

constexpr std::initializer_list<DType> any_dtypes{DType::f32, DType::u8, DType::bf16, DType::c64};

}  // namespace

TEST_CASE("cat and stack write any output", "[ops][shape]") {
  for_drawn_inputs(1631, any_dtypes, [](const Operand& x, Random& random, auto expect) {
    const Operand y(x.dtype(), draw_layout(x.shape(), random), whole(random, 1, 99));
    const std::vector<Tensor> pieces{x.tensor(), y.tensor(), x.tensor()};
    const std::int64_t axis = random.between(0, 2);
    Dims shape = x.shape();
    shape[axis] *= 3;
    expect(
        "cat", [&](auto& out) { return cat(pieces, axis, {.out = out}); }, shape,
        [&](Dims at) {
          const bool is_second = at[axis] / x.shape()[axis] == 1;
          at[axis] %= x.shape()[axis];
          return (is_second ? y : x).at(at);
        });
    const std::int64_t added = random.between(0, 3);
    shape = x.shape();
    shape.insert(shape.begin() + added, 3);
    expect(
        "stack", [&](auto& out) { return stack(pieces, added - 4, {.out = out}); }, shape,
        [&](Dims at) {
          const bool is_second = at[added] == 1;
          at.erase(at.begin() + added);
          return (is_second ? y : x).at(at);
        });
  });
}

TEST_CASE("repeat and repeat_interleave", "[ops][shape]") {
  for_drawn_inputs(1632, any_dtypes, [](const Operand& x, Random& random, auto expect) {
    const Dims counts{random.between(1, 2), random.between(1, 2), random.between(0, 3),
                      random.between(1, 3)};
    Dims shape = counts;
    for (int axis = 0; axis < 3; ++axis) shape[axis + 1] *= x.shape()[axis];
    expect(
        "repeat", [&](auto& out) { return repeat(x.tensor(), counts, {.out = out}); }, shape,
        [&](Dims at) {
          for (int axis = 0; axis < 3; ++axis) at[axis + 1] %= x.shape()[axis];
          return x.at(at);
        });
    expect(
        "repeat_interleave of all",
        [&](auto& out) { return repeat_interleave(x.tensor(), 2, {}, {.out = out}); },
        {2 * product(x.shape())}, [&](const Dims& at) { return x.values()[at[0] / 2]; });

    const std::int64_t axis = random.between(0, 2);
    const auto expect_slices = [&](const auto& repeats, const Reals& each) {
      Dims owners;
      for (std::int64_t i = 0; i < std::ssize(each); ++i) {
        owners.insert(owners.end(), static_cast<std::size_t>(each[i]), i);
      }
      shape = x.shape();
      shape[axis] = std::ssize(owners);
      expect(
          "repeat_interleave",
          [&](auto& out) { return repeat_interleave(x.tensor(), repeats, axis, {.out = out}); },
          shape,
          [&](Dims at) {
            at[axis] = owners[at[axis]];
            return x.at(at);
          });
    };
    expect_slices(3, Reals(x.shape()[axis], 3));
    const Operand repeats(DType::i64, dense({x.shape()[axis]}), whole(random, 0, 3));
    expect_slices(repeats.tensor(), repeats.values());
  });
}

TEST_CASE("roll and flatten", "[ops][shape]") {
  for_drawn_inputs(1633, any_dtypes, [](const Operand& x, Random& random, auto expect) {
    const auto earlier = [](std::int64_t position, std::int64_t shift, std::int64_t extent) {
      return (position - shift + 200 * extent) % extent;
    };
    const Dims shifts{random.between(-9, 9), random.between(-99, 99)};
    const Dims axes{random.between(0, 2), random.between(0, 2)};
    expect(
        "roll", [&](auto& out) { return roll(x.tensor(), shifts, axes, {.out = out}); }, x.shape(),
        [&](Dims at) {
          for (const int i : {0, 1})
            at[axes[i]] = earlier(at[axes[i]], shifts[i], x.shape()[axes[i]]);
          return x.at(at);
        });
    const Layout flat = dense(x.shape());
    expect(
        "roll of all", [&](auto& out) { return roll(x.tensor(), shifts[1], {}, {.out = out}); },
        x.shape(),
        [&](const Dims& at) {
          return x.values()[earlier(flat.position(at), shifts[1], product(x.shape()))];
        });
    const Dims rows{x.shape()[0], x.shape()[1] * x.shape()[2]};
    expect(
        "flatten", [&](auto& out) { return cat({flatten(x.tensor(), 1)}, 0, {.out = out}); }, rows,
        [&](const Dims& at) { return x.values()[at[0] * rows[1] + at[1]]; });
  });
}

TEST_CASE("tril and triu", "[ops][shape]") {
  const auto dtypes = {DType::f32, DType::boolean, DType::bf16, DType::i64, DType::f8_e4m3};
  for_drawn_inputs(1634, dtypes, [](const Operand& x, Random& random, auto expect) {
    const auto diagonal = random.pick<std::int64_t>({0, 0, 1, -2, 5, INT64_MAX, INT64_MIN});
    expect(
        "tril", [&](auto& out) { return tril(x.tensor(), diagonal, {.out = out}); }, x.shape(),
        [&](const Dims& at) { return at[2] - at[1] <= diagonal ? x.at(at) : 0; });
    expect(
        "triu", [&](auto& out) { return triu(x.tensor(), diagonal, {.out = out}); }, x.shape(),
        [&](const Dims& at) { return at[2] - at[1] >= diagonal ? x.at(at) : 0; });
  });
}

TEST_CASE("the makers take a device alone, or a tensor to be like", "[ops][shape]") {
  const Device device = device_under_test();
  const auto require = [&](const Tensor& tensor, const char* kind,
                           const std::vector<double>& values) {
    REQUIRE(tensor.device() == device);
    REQUIRE(describe(tensor.dtype(), tensor.shape()) == kind);
    REQUIRE(tensor.to_vector<double>() == values);
  };
  require(arange(3, device), "i64[3]", {0, 1, 2});
  require(arange(1, 3, device), "i64[2]", {1, 2});
  require(arange(1, 5.0, 2, device), "f32[2]", {1, 3});
  require(full({2}, 1.5, device), "f32[2]", {1.5, 1.5});
  require(arange(6, device).view({3, 2})[-1], "i64[2]", {4, 5});
  const Tensor like = empty_like(empty({1, 2}, DType::bf16, device).transpose());
  require(zeros_like(like), "bf16[2, 1]", {0, 0});
  require(ones_like(like, DType::i32), "i32[2, 1]", {1, 1});
  require(full_like(empty({2}), 7, {}, device), "f32[2]", {7, 7});
  require(full_like(empty({2}, DType::i8), 7, device), "i8[2]", {7, 7});
  require(zeros_like(empty({1}, DType::i8), device), "i8[1]", {0});
  require(ones_like(empty({1}, DType::i8), device), "i8[1]", {1});
  require(floor(rand_like(empty_like(like, Device()), device)), "bf16[2, 1]", {0, 0});
  require(randint(1, {2}, device), "i64[2]", {0, 0});
  require(floor(rand_like(like)), "bf16[2, 1]", {0, 0});
  require(isfinite(randn_like(like)), "bool[2, 1]", {1, 1});
}

}  // namespace tenon::test::op::shapes
