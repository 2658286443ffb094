// scatter, the sums by index, one_hot and nonzero.
#include <algorithm>
#include <numeric>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops.hpp"
#include "tenon/record.hpp"

namespace tenon::test::op::scatters {
namespace {

/// `table`, with each element of `source` within `shape` put at, or added to, its place.
Expected scattered(const Operand& table, std::int64_t axis, const Dims& shape,
                   const std::function<Real(const Dims&)>& index_of,
                   const std::function<Real(const Dims&)>& source, bool adds) {
  Expected expected{table.dtype(), table.shape()};
  for (const Real value : table.values()) expected.elements.push_back({value});
  const Layout places = dense(table.shape());
  for_each_index(shape, [&](const Dims& index) {
    Dims place = index;
    place[axis] = static_cast<std::int64_t>(index_of(index));
    Real& value = expected.elements[places.position(place)].value;
    value = (adds ? value : 0) + source(index);
    if (is_integer(table.dtype())) value = wrapped(table.dtype(), bits_of_integer(value));
  });
  return expected;
}

/// The values are whole, so their sums are exact in any order.
void check_sums(DType dtype, const Dims& shape, std::int64_t axis, std::int64_t count,
                Random& random) {
  const DType index_dtype = is_quick() || random.one_in(2) ? DType::i64 : DType::i32;
  const Values values = whole(random, -9, 9);
  const Values places =
      whole(random, 0, std::min<std::int64_t>(shape[axis], random.pick({2, 999})) - 1);
  const Operand table(dtype, draw_layout(shape, random), values, Image::Guards::both_ends);
  Dims slices = shape;
  slices[axis] = count;
  const Operand source(dtype, draw_layout(slices, random, true), values);

  const Operand list(index_dtype, draw_layout({count}, random, true), places);
  const int alpha = random.pick({1, 1, 3});
  check_op({"index", "index_add along " + std::to_string(axis),
            [&](const Tensor& out) {
              return index_add(table.tensor(), axis, list.tensor(), source.tensor(), {alpha, out});
            }},
           {&table, &source, &list},
           scattered(
               table, axis, slices, [&](const Dims& at) { return list.values()[at[axis]]; },
               [&](const Dims& at) { return alpha * source.at(at); }, true),
           random);

  Dims fewer = slices;
  for (std::int64_t& extent : fewer) extent -= extent > 2 && random.one_in(3) ? 1 : 0;
  const Operand indices(index_dtype, draw_layout(fewer, random, true), places);
  check_op({"index", "scatter_add in place along " + std::to_string(axis),
            [&](const Tensor& out) {
              return scatter_add(out, axis, indices.tensor(), source.tensor(), {.out = out});
            }},
           {&source, &indices},
           scattered(
               table, axis, fewer, [&](const Dims& at) { return indices.at(at); },
               [&](const Dims& at) { return source.at(at); }, true),
           table);
}

void check_scatter(DType dtype, const Dims& shape, std::int64_t axis, Random& random) {
  const Values values = whole(random, 0, 99);
  const Operand table(dtype, draw_layout(shape, random, true), values);
  const Operand source(dtype, draw_layout(shape, random, true), values);
  Dims fewer = shape;
  for (std::int64_t& extent : fewer) extent = random.between((extent + 1) / 2, extent);
  // Each row has its own turn of one permutation, so no index repeats within it.
  const Dims order = random.permutation(shape[axis]);
  Reals places;
  for_each_index(fewer, [&](const Dims& at) {
    places.push_back(order[std::accumulate(at.begin(), at.end(), std::int64_t{0}) % shape[axis]]);
  });
  const Operand indices(DType::i64, draw_layout(fewer, random), listed(places));
  const auto check = [&](const auto& given, const std::function<Real(const Dims&)>& value) {
    check_op({"index", "scatter along " + std::to_string(axis),
              [&](const Tensor& out) {
                return scatter(table.tensor(), axis, indices.tensor(), given, {.out = out});
              }},
             {&table, &indices},
             scattered(
                 table, axis, fewer, [&](const Dims& at) { return indices.at(at); }, value, false),
             random);
  };
  check(source.tensor(), [&](const Dims& at) { return source.at(at); });
  check(7, [](const Dims& /*at*/) { return 7; });
}

void check_nonzero(const Operand& input, Random& random) {
  Expected expected{DType::i64, {0, std::ssize(input.shape())}};
  for_each_index(input.shape(), [&](const Dims& index) {
    if (input.at(index) == 0) return;
    ++expected.shape[0];
    for (const Real coordinate : index) expected.elements.push_back({coordinate});
  });
  check_op({"index", "nonzero",
            [&](const Tensor& out) { return nonzero(input.tensor(), {.out = out}); }},
           {&input}, expected, random);
}

Dims draw_shape(Random& random) {
  return {random.between(1, 4), random.between(1, 7), random.pick({1, 3, 16, 67})};
}

}  // namespace

TEST_CASE("scatter places a tensor's values, or a number", "[ops][index][scatter]") {
  Random random(1621);
  for (int trial = 0; trial < trials(40); ++trial) {
    const DType dtype = is_quick() ? DType::f32 : random.pick({DType::f32, DType::u8, DType::u64});
    check_scatter(dtype, draw_shape(random), random.between(0, 2), random);
  }
}

TEST_CASE("sums by index add every value", "[ops][index][scatter]") {
  Random random(1622);
  check_sums(DType::f32, {4, 3}, 0, 0, random);
  check_sums(DType::bf16, {700, 2}, 0, 5, random);
  const auto dtypes =
      dtypes_to_check({DType::f32, DType::bf16, DType::i8, DType::i64, DType::f64}, 1);
  for (int trial = 0; trial < trials(60); ++trial) {
    check_sums(dtypes[random.below(dtypes.size())], draw_shape(random), random.between(0, 2),
               random.between(1, 40), random);
  }
}

TEST_CASE("index_add rounds a narrow float once, after alpha", "[ops][index][scatter]") {
  const Device device = device_under_test();
  const Tensor source = from_values({60000.0F, -59968.0F}).to(DType::f16).to(device);
  const Tensor places = zeros({2}, DType::i64, device);
  for (const std::int64_t extent : {1, 999}) {
    const Tensor sums = index_add(ones({extent}, DType::f16, device), 0, places, source, {2});
    REQUIRE(sums[0].item<float>() == 65);
  }
}

TEST_CASE("large scatters", "[ops][index][scatter][threads]") {
  if (skips_large_case()) return;
  Random random(1623);
  check_sums(DType::f32, {50, 771}, 0, 67, random);
  check_sums(DType::f32, {67, 400}, 1, 701, random);
  check_scatter(DType::f32, {131, 700}, 0, random);
  check_nonzero({DType::boolean, dense({67, 1001}), whole(random, 0, 1)}, random);
}

TEST_CASE("a sum by index has the same bits at every call", "[ops][index][scatter][threads]") {
  const Device device = device_under_test();
  Generator generator(1624);
  const Shape shape{is_quick() ? 100 : 300, is_quick() ? 5 : 600};
  const Tensor source = randn(shape, DType::f32, device, {.generator = &generator});
  const Tensor rows = randint(0, 3, {shape[0]}, DType::i64, device, {.generator = &generator});
  const Tensor table = zeros({3, shape[1]}, device);
  const std::vector<float> first = index_add(table, 0, rows, source).to_vector<float>();
  for (int call = 0; call < 3; ++call) {
    REQUIRE(index_add(table, 0, rows, source).to_vector<float>() == first);
  }
  Tensor replayed;
  record(device, [&] { replayed = index_add(table, 0, rows, source); }).replay();
  REQUIRE(replayed.to_vector<float>() == first);
}

TEST_CASE("a bad index of a scatter is an error, and writes nothing outside",
          "[ops][index][scatter]") {
  for (const Real bad : {4.0L, -1.0L, 0x1p32L}) {
    const Operand table(DType::f32, {{4}, {2}, 8}, listed({1}), Image::Guards::both_ends);
    const Operand indices(DType::i64, dense({3}), listed({1, bad, 1}));
    const Tensor& to = table.tensor();
    const Tensor nothing = zeros({3}, device_under_test());
    require_refusal([&] { scatter(to, 0, indices.tensor(), 1, {.out = to}); });
    require_refusal([&] { index_add(to, 0, indices.tensor(), nothing, {.out = to}); });
    require_refusal([&] { one_hot(indices.tensor(), 4, {}); });
    table.require({DType::f32, {4}, {{1}, {1}, {1}, {1}}}, "scatters with a bad index");
  }
}

TEST_CASE("the index ops take a 0-d tensor as one element, as PyTorch's do", "[ops][index]") {
  const Device device = device_under_test();
  const auto require = [](const Tensor& tensor, const Shape& shape,
                          const std::vector<float>& values) {
    REQUIRE(tensor.shape() == shape);
    REQUIRE(tensor.to_vector<float>() == values);
  };
  const Tensor five = full({}, 5.0, device);
  const Tensor row = from_values<float>({1, 2, 3}, {3}, device);
  const Tensor first = full({}, 0, device);
  const Tensor last = full({}, 2, device);
  const Tensor twice = full({2}, 0, device);
  require(index_select(five, 0, first), {}, {5});
  require(index_select(five, -1, first.view({1})), {}, {5});
  require(gather(five, 0, twice), {2}, {5, 5});
  require(gather(row, 0, last), {}, {3});
  require(scatter(five, 0, first, 1), {}, {1});
  require(scatter(row, 0, last, five), {3}, {1, 2, 5});
  require(scatter_add(five, 0, twice, row), {}, {8});
  require(index_add(five, 0, first, five, {.alpha = 2, .out = five}), {}, {15});
  index_copy(row, 0, last, five);
  require(row, {3}, {1, 2, 15});
  index_copy(five, 0, first, row.slice(0, 1, 2));
  require(five, {}, {2});
  REQUIRE_THROWS_AS(index_select(five, 0, twice), std::invalid_argument);
  REQUIRE_THROWS_AS(gather(five, 1, first), std::invalid_argument);
}

TEST_CASE("one_hot", "[ops][index][scatter]") {
  Random random(1625);
  for (const std::int64_t classes : {-1, 9}) {
    const Operand indices(DType::i64, draw_layout({2, 3}, random), listed({0, 6, 2, 2, 5, 1}));
    Expected expected{DType::i64, {2, 3, classes < 0 ? 7 : classes}};
    for_each_index(expected.shape, [&](const Dims& at) {
      expected.elements.push_back({indices.at({at[0], at[1]}) == at[2] ? 1.0L : 0});
    });
    check_op({"index", "one_hot",
              [&](const Tensor& out) { return one_hot(indices.tensor(), classes, {.out = out}); }},
             {&indices}, expected, random);
  }
}

TEST_CASE("nonzero gives coordinates in row-major order", "[ops][index][scatter]") {
  Random random(1626);
  const Values values = [&](std::int64_t /*i*/) {
    return random.pick<Real>({0, 0, -0.0L, 0.25, nan});
  };
  for (const Dims& shape : {Dims{}, Dims{0, 2}, Dims{200}}) {
    check_nonzero({DType::f32, dense(shape), values}, random);
  }
  check_nonzero({DType::f32, dense({5}), listed({0})}, random);
  for (int trial = 0; trial < trials(20); ++trial) {
    const DType dtype = trial % 2 == 0 ? DType::f32 : DType::boolean;
    check_nonzero({dtype, draw_layout(draw_shape(random), random, true), values}, random);
  }
}

}  // namespace tenon::test::op::scatters
