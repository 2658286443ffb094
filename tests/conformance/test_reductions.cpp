// The reductions, cumsum, topk and softmax.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops/normalize.hpp"
#include "tenon/ops/reduce.hpp"

namespace tenon::test::op {
namespace {

/// An operand's values in lines: one for each index of the other axes, running along `axes`.
class Lines {
 public:
  Lines(const Operand& operand, const Dims& axes) {
    const Dims& shape = operand.shape();
    Dims order;
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const bool is_along = std::count(axes.begin(), axes.end(), axis) != 0;
      order.insert(is_along ? order.end() : order.begin() + std::ssize(kept), axis);
      if (!is_along) kept.push_back(shape[axis]);
      if (is_along) length *= shape[axis];
    }
    const Layout turned = permuted(dense(shape), order);
    values.resize(product(kept));
    for_each_index(turned.shape, [&](const Dims& index) {
      const std::int64_t position = turned.position(index);
      values[places_.size() / length].push_back(operand.values()[position]);
      places_.push_back(position);
    });
  }

  /// Row-major, from results that are line after line.
  std::vector<Bounded> in_place(const std::vector<Bounded>& results) const {
    std::vector<Bounded> placed(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) placed[places_[i]] = results[i];
    return placed;
  }

  Dims kept;
  std::int64_t length = 1;
  std::vector<Reals> values;

 private:
  Dims places_;
};

/// A sum, and how far off it may be. Integers wrap in i64.
class Total {
 public:
  explicit Total(DType dtype) : dtype_(dtype) {}

  void add(Real value) {
    if (!is_floating(dtype_)) bits_ += bits_of_integer(value);
    sum_ += value;
    magnitude_ += std::fabs(value);
    is_whole_ = is_whole_ && magnitude_ < 0x1p24L && std::rint(value) == value;
  }

  Bounded within(std::int64_t epsilons) const {
    if (!is_floating(dtype_)) return {wrapped(DType::i64, bits_)};
    return {sum_, is_whole_ ? 0 : epsilons * epsilon(dtype_) * magnitude_};
  }

 private:
  DType dtype_;
  std::uint64_t bits_ = 0;
  Real sum_ = 0;
  Real magnitude_ = 0;
  bool is_whole_ = true;
};

enum class Fold { sum, mean, min, max, argmin, argmax };

Bounded folded(Fold fold, DType dtype, const Reals& line) {
  const std::int64_t count = std::ssize(line);
  if (fold <= Fold::mean) {
    Total total(dtype);
    for (const Real value : line) total.add(value);
    const Bounded sum = total.within(std::min<std::int64_t>(count, 256));
    if (fold == Fold::sum) return sum;
    return {sum.value / count, (sum.slack + 3 * epsilon(dtype) * std::fabs(sum.value)) / count};
  }
  auto best = std::find_if(line.begin(), line.end(), [](Real value) { return std::isnan(value); });
  if (best == line.end()) {
    best = fold == Fold::min || fold == Fold::argmin ? std::min_element(line.begin(), line.end())
                                                     : std::max_element(line.begin(), line.end());
  }
  return {fold >= Fold::argmin ? best - line.begin() : *best};
}

void check_folds(std::initializer_list<Fold> folds, const Operand& input, const Dims& axes,
                 Random& random) {
  using Function = Tensor (*)(const Tensor&, const AxisList&, const ReduceOptions&);
  static const std::pair<const char*, Function> functions[] = {
      {"sum", sum}, {"mean", mean},     {"min", min},
      {"max", max}, {"argmin", argmin}, {"argmax", argmax}};
  const Lines lines(input, axes);
  const bool floating = is_floating(input.dtype());
  for (const Fold fold : folds) {
    if ((fold == Fold::mean && !floating) || (fold > Fold::mean && lines.length == 0)) continue;
    const bool gives_i64 = fold >= Fold::argmin || (fold == Fold::sum && !floating);
    Expected expected{gives_i64 ? DType::i64 : input.dtype(), lines.kept};
    for (const Reals& line : lines.values) {
      expected.elements.push_back(folded(fold, input.dtype(), line));
    }
    const bool keepdim = random.one_in(2);
    if (keepdim) {
      expected.shape = input.shape();
      for (const std::int64_t axis : axes) expected.shape[axis] = 1;
    }
    const auto& function = functions[static_cast<int>(fold)];
    check_op({"reduce", std::string(function.first) + " over " + to_string(Shape(axes)),
              [&](const Tensor& out) {
                return function.second(input.tensor(), axes, {.keepdim = keepdim, .out = out});
              }},
             {&input}, expected, random);
  }
}

/// Under `--quick`, leaves out those that mirror another.
void check_every_fold(const Operand& input, const Dims& axes, Random& random) {
  check_folds({Fold::sum, Fold::min, Fold::argmax}, input, axes, random);
  if (!is_quick()) check_folds({Fold::mean, Fold::max, Fold::argmin}, input, axes, random);
}

/// With many ties, or none, or with infinities and NaN among them.
Values draw_values(DType dtype, Random& random) {
  if (dtype == DType::i64 && random.one_in(2)) return whole(random, 1LL << 61, (1LL << 61) + 9);
  if (!is_floating(dtype) || random.one_in(3)) return whole(random, -9, 9);
  if (random.one_in(2)) return uniform(random, random.pick({-9, -2, 1}), random.pick({-1, 3}));
  return [&random, rarity = random.pick<std::size_t>({5, 60})](std::int64_t position) {
    return random.one_in(rarity) ? random.pick({nan, inf, -inf, -inf, -0.0L})
                                 : uniform(random, -4, 4)(position);
  };
}

Dims draw_rows(Random& random) {
  Dims shape{random.between(1, 3), random.between(1, 18),
             random.pick({1, 2, 5, 16, 23, 33, 64, 131, 300})};
  if (random.one_in(3)) std::swap(shape[random.between(0, 1)], shape[2]);
  return shape;
}

DType draw_among(const std::vector<DType>& dtypes, Random& random) {
  return dtypes[random.below(dtypes.size())];
}

void check_cumsum(const Operand& input, std::int64_t axis, Random& random) {
  const Lines lines(input, {axis});
  std::vector<Bounded> sums;
  for (const Reals& line : lines.values) {
    Total total(input.dtype());
    for (std::size_t i = 0; i < line.size(); ++i) {
      total.add(line[i]);
      sums.push_back(total.within(static_cast<std::int64_t>(i)));
    }
  }
  check_op({"reduce", "cumsum along " + std::to_string(axis),
            [&](const Tensor& out) { return cumsum(input.tensor(), axis, {.out = out}); }},
           {&input},
           {is_floating(input.dtype()) ? input.dtype() : DType::i64, input.shape(),
            lines.in_place(sums)},
           random);
}

void check_topk(const Operand& input, std::int64_t k, std::int64_t axis, bool largest,
                Random& random) {
  const auto is_less = [](Real a, Real b) { return !std::isnan(a) && (std::isnan(b) || a < b); };
  const Lines lines(input, {axis});
  Dims shape = input.shape();
  std::int64_t step = 1;
  if (!shape.empty()) {
    shape[axis] = k;
    step = dense(shape).strides[axis];
  }
  Expected values{input.dtype(), shape, std::vector<Bounded>(product(shape)), true};
  Expected positions{DType::i64, shape, values.elements};
  for (std::int64_t row = 0; row < std::ssize(lines.values); ++row) {
    const Reals& line = lines.values[row];
    Dims order(line.size());
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + k, order.end(),
                      [&](std::int64_t a, std::int64_t b) {
                        if (is_less(line[a], line[b])) return !largest;
                        return is_less(line[b], line[a]) ? largest : a < b;
                      });
    for (std::int64_t i = 0; i < k; ++i) {
      const std::int64_t place = (row / step * k + i) * step + row % step;
      values.elements[place].value = line[order[i]];
      positions.elements[place].value = order[i];
    }
  }
  const Operand top(input.dtype(), draw_layout(shape, random));
  const Operand found(DType::i64, draw_layout(shape, random));
  count_as("reduce", shape, [&] {
    topk(input.tensor(), k,
         {.axis = axis, .largest = largest, .out = {top.tensor(), found.tensor()}});
  });
  const std::string name =
      std::string(largest ? "the largest" : "the least") + " of topk along " + std::to_string(axis);
  found.require(positions, name, {&input});
  top.require(values, name, {&input});
}

void check_softmax(const Operand& input, std::int64_t axis, Random& random) {
  const DType dtype = input.dtype();
  const Lines lines(input, {axis});
  std::vector<Bounded> shares;
  for (Reals line : lines.values) {
    if (line.empty()) continue;
    const Real top = folded(Fold::max, dtype, line).value;
    const std::size_t first = shares.size();
    Real sum = 0;
    for (Real& value : line) {
      value -= top;
      shares.push_back({std::exp(static_cast<double>(value))});
      sum += shares.back().value;
    }
    for (std::size_t i = 0; i < line.size(); ++i) {
      Bounded& share = shares[first + i];
      share.value /= sum;
      if (line[i] == -inf) continue;
      share.slack = (64 - line[i]) * epsilon(dtype) * share.value + smallest_normal(dtype);
    }
  }
  check_op({"normalize", "softmax along " + std::to_string(axis),
            [&](const Tensor& out) { return softmax(input.tensor(), axis, {.out = out}); }},
           {&input}, {dtype, input.shape(), lines.in_place(shares)}, random);
}

}  // namespace

TEST_CASE("reductions that other libraries got wrong", "[ops][reduce]") {
  Random random(611);
  for (const Layout& layout : {dense({3, 4096}), permuted(dense({4096, 3}), {1, 0})}) {
    const Operand ones(DType::f16, layout, listed({1}));
    check_op(
        {"reduce", "sum", [&](const Tensor& out) { return sum(ones.tensor(), 1, {.out = out}); }},
        {&ones}, {DType::f16, {3}, {{4096}, {4096}, {4096}}}, random);
  }
  const Operand input(DType::f32, dense({4}), listed({3, nan, 1, 5}));
  CHECK(std::isnan(max(input.tensor()).to_vector<float>()[0]));
  CHECK(argmax(input.tensor()).to_vector<int>()[0] == 1);

  // Added one by one in f32, these are off by a thousandth.
  check_folds({Fold::sum, Fold::mean}, {DType::f32, dense({200'003}), listed({0.1L})}, {0}, random);
}

TEST_CASE("reductions take any axes and layouts", "[ops][reduce]") {
  Random random(612);
  for (const Real value : {2.5L, -inf, inf}) {
    check_every_fold({DType::f32, dense({}), listed({value})}, {}, random);
    check_every_fold({DType::f32, dense({2, 70}), listed({value})}, {1}, random);
  }
  for (const std::int64_t axis : {0, 1}) {
    check_folds({Fold::sum, Fold::mean, Fold::max, Fold::argmin},
                {DType::f32, dense({3, 0}), listed({1})}, {axis}, random);
  }
  const auto dtypes = dtypes_to_check({DType::f32, DType::bf16, DType::f16, DType::f64, DType::i64,
                                       DType::i32, DType::u8, DType::boolean, DType::f8_e5m2},
                                      1);
  for (int trial = 0; trial < trials(250); ++trial) {
    const DType dtype = draw_among(dtypes, random);
    Dims shape = draw_rows(random);
    if (random.one_in(4)) shape.insert(shape.begin() + random.between(0, 3), 2);
    Dims axes = random.permutation(shape.size());
    axes.resize(random.between(1, std::ssize(shape)));
    check_every_fold({dtype, draw_layout(shape, random, true), draw_values(dtype, random)}, axes,
                     random);
  }
  check_folds({Fold::sum}, {DType::i32, dense({5, 77}), whole(random, 1 << 30, 0x7FFFFFFF)}, {1},
              random);
}

TEST_CASE("rows may start anywhere, and have gaps between them", "[ops][reduce][normalize]") {
  Random random(619);
  for (const DType dtype : dtypes_to_check({DType::f32, DType::bf16, DType::f16, DType::f64}, 1)) {
    const Operand input(dtype, {{3, 21}, {26, 1}, 5}, uniform(random, -4, 4));
    check_every_fold(input, {1}, random);
    check_cumsum(input, 1, random);
    check_topk(input, 4, 1, true, random);
    check_softmax(input, 1, random);
  }
}

TEST_CASE("large reductions", "[ops][reduce][threads]") {
  Random random(613);
  std::vector<std::pair<Dims, Dims>> cases{{{70'001}, {0}}, {{1031, 37}, {0}}};
  if (!is_quick()) {
    cases.insert(cases.end(), {{{3, 40'009}, {1}},
                               {{30'011, 3}, {0}},
                               {{30'011, 3}, {1}},
                               {{67, 2053}, {0}},
                               {{331, 257}, {1}},
                               {{150, 5, 131}, {0, 2}}});
  }
  for (const auto& [shape, axes] : cases) {
    const DType dtype = is_quick() || random.one_in(2) ? DType::f32 : DType::f16;
    const Values values = [&](std::int64_t /*position*/) -> Real {
      return random.one_in(5000) ? random.between(-200, 200) : random.between(-3, 3);
    };
    check_every_fold({dtype, dense(shape, 1), values}, axes, random);
  }
}

TEST_CASE("cumsum and topk take any axis and layout", "[ops][reduce]") {
  Random random(614);
  for (const Dims& shape : {Dims{}, Dims{0}, Dims{4, 0}, Dims{1}}) {
    const Operand input(DType::f32, dense(shape), listed({-2}));
    check_cumsum(input, 0, random);
    check_topk(input, shape.empty() ? 1 : shape[0], 0, true, random);
  }
  const auto dtypes = dtypes_to_check(
      {DType::f32, DType::bf16, DType::f16, DType::f64, DType::i64, DType::i32, DType::i8}, 1);
  for (int trial = 0; trial < trials(120); ++trial) {
    const DType dtype = draw_among(dtypes, random);
    const Operand input(dtype, draw_layout(draw_rows(random), random, true),
                        draw_values(dtype, random));
    const std::int64_t axis = random.pick({0, 1, 2, 2});
    const std::int64_t extent = input.shape()[axis];
    check_cumsum(input, axis, random);
    const std::int64_t k = random.pick({std::int64_t{1}, extent, random.between(0, extent)});
    check_topk(input, k, axis, random.one_in(2), random);
  }
}

TEST_CASE("softmax is within its bounds", "[ops][normalize]") {
  Random random(615);
  for (const Dims& shape : {Dims{}, Dims{0}, Dims{4, 0}, Dims{0, 4}}) {
    const Operand input(DType::f32, dense(shape), listed({-2}));
    check_softmax(input, 0, random);
  }
  const Reals rows{1000, 1001, 999, -1000, -1001, -999, 0, -inf, 1,    -inf,  -inf, -inf,
                   1,    inf,  2,   1,     nan,   2,    5, 5,    5.0L, 3e38L, 0,    -3e38L};
  check_softmax({DType::f32, dense({8, 3}), listed(rows)}, 1, random);
  check_softmax(
      {DType::f32, dense({2, 700}), [](std::int64_t i) { return i % 700 < 650 ? -inf : i; }}, 1,
      random);

  const auto dtypes =
      dtypes_to_check({DType::f32, DType::bf16, DType::f16, DType::f64, DType::f8_e4m3}, 1);
  for (int trial = 0; trial < trials(90); ++trial) {
    const DType dtype = draw_among(dtypes, random);
    const Operand input(dtype, draw_layout(draw_rows(random), random, true),
                        random.one_in(3) ? uniform(random, -60, 60) : draw_values(dtype, random));
    check_softmax(input, random.pick({0, 1, 2, 2}), random);
  }
}

TEST_CASE("long rows, and many rows", "[ops][reduce][normalize][threads]") {
  Random random(616);
  std::vector<std::pair<DType, Dims>> cases{{DType::f32, {2, 9001}}};
  if (!is_quick()) {
    cases.insert(cases.end(), {{DType::bf16, {2, 50'257}}, {DType::f32, {301, 129}}});
  }
  for (const auto& [dtype, shape] : cases) {
    const Operand input(dtype, dense(shape, 1), uniform(random, -8, 8));
    check_softmax(input, 1, random);
    check_topk(input, 50, 1, true, random);
    check_topk(input, std::min<std::int64_t>(shape[1], 1100), 1, false, random);
    check_cumsum({dtype, dense(shape), whole(random, -3, 3)}, 1, random);
  }
}

}  // namespace tenon::test::op
