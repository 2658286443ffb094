// index_select, gather and index_copy.
#include <algorithm>
#include <stdexcept>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops/index.hpp"

namespace tenon::test::op {
namespace {

/// What a destination holds where an index is out of range.
constexpr Real untouched = 7;

Dims with_axes_for(Dims shape, std::int64_t axis, const Dims& replacement) {
  shape.insert(shape.erase(shape.begin() + axis), replacement.begin(), replacement.end());
  return shape;
}

/// With `by_element`, as gather; else as index_select.
Expected picked(const Operand& input, std::int64_t axis, const Operand& indices, bool by_element) {
  const Dims& own = indices.shape();
  const Dims shape =
      by_element ? own : with_axes_for(input.shape(), axis, own.empty() ? Dims{1} : own);
  const std::int64_t end = axis + 1 + std::ssize(shape) - std::ssize(input.shape());
  Expected expected{input.dtype(), shape, {}, true};
  Dims at;
  for_each_index(shape, [&](const Dims& index) {
    at.assign(index.begin(), by_element ? index.end() : index.begin() + end);
    const Real place = indices.at(at);
    at.resize(axis);
    at.push_back(static_cast<std::int64_t>(place));
    at.insert(at.end(), index.begin() + end, index.end());
    expected.elements.push_back(
        {place >= 0 && place < input.shape()[axis] ? input.at(at) : untouched});
  });
  return expected;
}

Expected placed(const Operand& destination, std::int64_t axis, const Operand& indices,
                const Operand& source) {
  Expected expected{destination.dtype(), destination.shape(), {}, true};
  for (const Real value : destination.values()) expected.elements.push_back({value});
  const Layout layout = dense(destination.shape());
  Dims at;
  for_each_index(source.shape(), [&](const Dims& index) {
    at = index;
    at[axis] = static_cast<std::int64_t>(indices.values()[index[axis]]);
    if (at[axis] < 0 || at[axis] >= layout.shape[axis]) return;
    expected.elements[layout.position(at)].value = source.at(index);
  });
  return expected;
}

void check_pick(const Operand& input, std::int64_t axis, const Operand& indices, bool by_element,
                Random& random) {
  check_op({"index", (by_element ? "gather along " : "index_select along ") + std::to_string(axis),
            [&](const Tensor& out) {
              const Tensor& in = input.tensor();
              return by_element ? gather(in, axis, indices.tensor(), {.out = out})
                                : index_select(in, axis, indices.tensor(), {.out = out});
            }},
           {&input, &indices}, picked(input, axis, indices, by_element), random);
}

void check_index_ops(DType dtype, DType index_dtype, const Dims& shape, std::int64_t axis,
                     const Dims& picks, Random& random) {
  const Values values = [&](std::int64_t position) {
    return random.one_in(30) ? random.pick({-0.0L, inf, nan}) : uniform(random, -99, 255)(position);
  };
  const Values places = whole(random, 0, shape[axis] - 1);
  const Operand input(dtype, draw_layout(shape, random, true), values);
  check_pick(input, axis, {index_dtype, draw_layout(picks, random, true), places}, false, random);

  Dims gathered = shape;
  for (std::int64_t& extent : gathered) extent -= extent > 1 && random.one_in(3) ? 1 : 0;
  gathered[axis] = product(picks);
  check_pick(input, axis, {index_dtype, draw_layout(gathered, random, true), places}, true, random);

  const Dims order = random.permutation(shape[axis]);
  const Dims count{std::min(product(picks), shape[axis])};
  const Operand distinct(index_dtype, draw_layout(count, random),
                         [&](std::int64_t i) { return order[i]; });
  const Operand source(dtype, draw_layout(with_axes_for(shape, axis, count), random, true), values);
  const Operand destination(dtype, draw_layout(shape, random), values, Image::Guards::both_ends);
  count_as("index", source.shape(),
           [&] { index_copy(destination.tensor(), axis, distinct.tensor(), source.tensor()); });
  destination.require(placed(destination, axis, distinct, source),
                      "index_copy along " + std::to_string(axis), {&source, &distinct});
}

}  // namespace

TEST_CASE("the index ops move any dtype, in any layout", "[ops][index]") {
  Random random(631);
  check_index_ops(DType::f32, DType::i64, {4, 3}, 0, {0}, random);
  check_index_ops(DType::f32, DType::i64, {4, 0}, 0, {2}, random);
  check_index_ops(DType::f32, DType::i64, {4}, 0, {}, random);
  const auto dtypes =
      dtypes_to_check({DType::f32, DType::bf16, DType::u8, DType::i64, DType::c128}, 1);
  for (int trial = 0; trial < trials(100); ++trial) {
    const Dims shape{random.between(1, 5), random.between(1, 7), random.pick({1, 3, 16, 67})};
    const Dims picks = random.one_in(3) ? Dims{2, 3} : Dims{random.between(1, 20)};
    const DType dtype = dtypes[random.below(dtypes.size())];
    const DType index_dtype = is_quick() || random.one_in(2) ? DType::i64 : DType::i32;
    check_index_ops(dtype, index_dtype, shape, random.between(0, 2), picks, random);
  }
}

TEST_CASE("large index jobs", "[ops][index][threads]") {
  if (skips_large_case()) return;
  Random random(632);
  check_index_ops(DType::f32, DType::i32, {150, 771}, 0, {131}, random);
  check_index_ops(DType::bf16, DType::i64, {67, 1000}, 1, {701}, random);
}

TEST_CASE("long runs that share an index move whole", "[ops][index][threads]") {
  if (skips_large_case()) return;
  Random random(634);
  for (const Dims& shape : {Dims{3, 150, 131}, Dims{2, 400, 37}, Dims{1, 9, 4099}}) {
    const Dims order = random.permutation(shape[1]);
    const Dims count{shape[1] - 2};
    const Operand indices(DType::i64, dense(count), [&](std::int64_t i) { return order[i]; });
    const Values values = whole(random, -999, 999);
    const Operand table(DType::f32, dense(shape), values, Image::Guards::both_ends);
    const Operand rows(DType::f32, dense(with_axes_for(shape, 1, count)), values,
                       Image::Guards::both_ends);
    index_copy(table.tensor(), 1, indices.tensor(), rows.tensor());
    table.require(placed(table, 1, indices, rows), "index_copy of runs");
    const Operand other(DType::f32, dense(shape), values);
    index_select(other.tensor(), 1, indices.tensor(), {.out = rows.tensor()});
    rows.require(picked(other, 1, indices, false), "index_select of runs");
  }
}

TEST_CASE("an index out of range is an error, and moves nothing", "[ops][index]") {
  Random random(633);
  const Operand table(DType::f32, {{5, 5}, {8, 1}, 16}, uniform(random, 1, 2),
                      Image::Guards::both_ends);
  for (const DType index_dtype : dtypes_to_check({DType::i64, DType::i32}, 1)) {
    // Cut to 32 bits, or multiplied by a stride, the large ones would be in range.
    for (const Real bad : {5.0L, -1.0L, 0x1p32L, 0x1p61L, -inf}) {
      for (const std::int64_t axis : {0, 1}) {
        INFO("index " << bad << " along axis " << axis);
        const Values places = listed({4, 0, bad, 2, 1});
        const Operand list(index_dtype, dense({5}), places);
        const Operand square(index_dtype, dense({5, 5}), places);
        const auto check = [&](const char* name, const auto& call, const auto& expect) {
          const Operand out(DType::f32, {{5, 5}, {8, 1}, 16}, listed({untouched}),
                            Image::Guards::both_ends);
          require_refusal([&] { call(out.tensor()); });
          Expected expected = expect(out);
          expected.may_be_unwritten = true;
          out.require(expected, name);
        };
        check(
            "index_select",
            [&](const Tensor& to) {
              index_select(table.tensor(), axis, list.tensor(), {.out = to});
            },
            [&](const Operand& /*out*/) { return picked(table, axis, list, false); });
        check(
            "gather",
            [&](const Tensor& to) { gather(table.tensor(), axis, square.tensor(), {.out = to}); },
            [&](const Operand& /*out*/) { return picked(table, axis, square, true); });
        check(
            "index_copy",
            [&](const Tensor& to) { index_copy(to, axis, list.tensor(), table.tensor()); },
            [&](const Operand& out) { return placed(out, axis, list, table); });
      }
    }
  }
}

}  // namespace tenon::test::op
