// matmul and linear.
#include <algorithm>
#include <cmath>

#include "conformance/epilogue_reference.hpp"
#include "support/catch.hpp"
#include "tenon/ops/matmul.hpp"

namespace tenon::test::op {
namespace {

DType wider_of(const Operand& one, const Operand& other) {
  return format(one.dtype()).bits >= format(other.dtype()).bits ? one.dtype() : other.dtype();
}

/// The first value of the matrix that `batch` broadcasts to.
const Real* matrix_at(const Operand& side, const Dims& batch) {
  const Dims& shape = side.shape();
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool moves = axis + 2 < shape.size() && shape[axis] != 1;
    position = position * shape[axis] + (moves ? batch[batch.size() + 2 - shape.size() + axis] : 0);
  }
  return side.values().data() + position;
}

bool are_whole(const Reals& values) {
  return std::all_of(values.begin(), values.end(), [](Real x) { return std::rint(x) == x; });
}

struct Problem {
  Dims batch;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
};

/// With `transposes`, `right` is [columns, depth]. Sums of small whole products must be exact.
Expected multiplied(const Problem& problem, const Operand& left, const Operand& right,
                    bool transposes, const Operand* bias) {
  const auto& [batch, rows, depth, columns] = problem;
  Expected expected{wider_of(left, right), batch};
  if (left.shape().size() > 1) expected.shape.push_back(rows);
  if (right.shape().size() > 1) expected.shape.push_back(columns);
  const bool is_exact = are_whole(left.values()) && are_whole(right.values()) &&
                        (bias == nullptr || are_whole(bias->values()));
  const Real share = is_exact ? 0 : (depth + 1) * epsilon(expected.dtype);
  for_each_index(batch, [&](const Dims& item) {
    // Copied to f64, with `depth` last, for speed.
    const Real* const first = matrix_at(left, item);
    const std::vector<double> a(first, first + problem.rows * problem.depth);
    std::vector<double> b(problem.columns * problem.depth);
    const Real* const second = matrix_at(right, item);
    for (std::int64_t i = 0; i < std::ssize(b); ++i) {
      const std::int64_t turned = i % problem.depth * problem.columns + i / problem.depth;
      b[i] = static_cast<double>(second[transposes ? i : turned]);
    }
    for (std::int64_t i = 0; i < problem.rows * problem.columns; ++i) {
      const double* const row = a.data() + i / problem.columns * problem.depth;
      const double* const column = b.data() + i % problem.columns * problem.depth;
      auto sum = static_cast<double>(bias != nullptr ? bias->values()[i % problem.columns] : 0);
      double magnitude = std::fabs(sum);
      for (std::int64_t k = 0; k < problem.depth; ++k) {
        sum += row[k] * column[k];
        magnitude += std::fabs(row[k] * column[k]);
      }
      expected.elements.push_back({sum, share * magnitude});
    }
  });
  return expected;
}

void check_matmul(const Problem& problem, const Operand& left, const Operand& right,
                  Random& random) {
  check_op({"matmul", "matmul",
            [&](const Tensor& out) { return matmul(left.tensor(), right.tensor(), {.out = out}); }},
           {&left, &right}, multiplied(problem, left, right, false, nullptr), random);
}

struct Pairing {
  DType activations;
  DType weights;
};

/// `linear`, with a weight that is stored as [out, in] or as [in, out].
void check_linear(const Problem& problem, Pairing dtypes, bool is_turned, const Values& values,
                  Random& random) {
  Dims shape = problem.batch;
  shape.insert(shape.end(), {problem.rows, problem.depth});
  const Operand input(dtypes.activations, dense(shape, random.between(0, 1)), values);
  const Operand weight(dtypes.weights,
                       is_turned ? permuted(dense({problem.depth, problem.columns}), {1, 0})
                                 : dense({problem.columns, problem.depth}),
                       values);
  const Operand bias(is_quick() || random.one_in(2) ? dtypes.weights : dtypes.activations,
                     draw_layout({problem.columns}, random), values);
  const Expected expected = multiplied(problem, input, weight, true, &bias);
  const OpCall call{"matmul", "linear", [&](const Tensor& out) {
                      return linear(input.tensor(), weight.tensor(), bias.tensor(), {.out = out});
                    }};
  if (is_quick() || !random.one_in(4)) {
    return check_op(call, {&input, &weight, &bias}, expected, random);
  }
  // The sums are not rounded to the activations' dtype on the way.
  check_op(call, {&input, &weight, &bias}, expected, {DType::f32, dense(expected.shape)});
}

}  // namespace

TEST_CASE("matmul takes vectors, empty matrices, infinities and NaN", "[ops][matmul]") {
  Random random(641);
  const Values values = uniform(random, -1, 1);
  const auto operand = [&](const Dims& shape) { return Operand(DType::f32, dense(shape), values); };
  check_matmul({{}, 1, 37, 1}, operand({37}), operand({37}), random);
  check_matmul({{2}, 1, 5, 3}, operand({5}), operand({2, 5, 3}), random);
  check_matmul({{2}, 3, 5, 1}, operand({2, 3, 5}), operand({5}), random);
  check_matmul({{}, 0, 4, 3}, operand({0, 4}), operand({4, 3}), random);
  check_matmul({{}, 2, 0, 3}, operand({2, 0}), operand({0, 3}), random);
  check_matmul({{0}, 2, 4, 3}, operand({0, 2, 4}), operand({4, 3}), random);
  check_linear({{}, 2, 0, 3}, {DType::f32, DType::f32}, false, values, random);

  // A tile's padding must not turn an infinity into NaN, nor carry it to a neighbour.
  const Values rare = [&](std::int64_t position) {
    return random.one_in(60) ? random.pick({inf, -inf, nan, 0.0L}) : values(position);
  };
  for (const std::int64_t rows : {3, 37}) {
    for (const bool is_turned : {false, true}) {
      check_linear({{}, rows, 13, 21}, {DType::f32, DType::f32}, is_turned, rare, random);
    }
  }
}

TEST_CASE("matmul takes any layouts, and broadcasts batches", "[ops][matmul]") {
  Random random(642);
  const auto dtypes = dtypes_to_check({DType::f32, DType::bf16, DType::f16, DType::f64}, 1);
  for (int trial = 0; trial < trials(150); ++trial) {
    const auto extent = [&] { return random.pick({1, 2, 4, 7, 13, 16, 35, 70}); };
    Problem problem{Dims(random.between(0, 2)), extent(), extent(), extent()};
    Dims left{problem.rows, problem.depth};
    Dims right{problem.depth, problem.columns};
    for (std::size_t axis = problem.batch.size(); axis-- > 0;) {
      const std::int64_t items = problem.batch[axis] = random.between(2, 3);
      const std::int64_t shared = random.between(0, 2);
      left.insert(left.begin(), shared == 0 ? 1 : items);
      if (shared != 1 || axis != 0) right.insert(right.begin(), shared == 1 ? 1 : items);
    }
    const DType dtype = dtypes[random.below(dtypes.size())];
    const Values values = uniform(random, -1, 1);
    check_matmul(problem, {dtype, draw_layout(left, random, true), values},
                 {dtype, draw_layout(right, random, true), values}, random);
  }
}

TEST_CASE("narrow weights are used as they are stored", "[ops][matmul]") {
  Random random(643);
  std::vector<Pairing> pairings{{DType::f32, DType::bf16},        {DType::f32, DType::f16},
                                {DType::f32, DType::f8_e4m3},     {DType::f32, DType::f8_e5m2},
                                {DType::f32, DType::f8_e4m3fnuz}, {DType::bf16, DType::f8_e4m3},
                                {DType::f16, DType::f8_e5m2fnuz}, {DType::bf16, DType::bf16},
                                {DType::f16, DType::f16},         {DType::f64, DType::f32}};
  if (is_quick()) pairings.resize(1);
  for (const Pairing& dtypes : pairings) {
    const Format& stored = format(dtypes.weights);
    for (const bool is_turned : {false, true}) {
      for (const std::int64_t rows : {1, 5, 40}) {
        check_linear({Dims(random.between(0, 1), 2), rows, 83, 53}, dtypes, is_turned,
                     uniform(random, -2, 2), random);
      }
      if (stored.bits != 8) continue;
      // Every code, with the subnormals, infinities and NaN, each alone in its column.
      const Layout layout = is_turned ? dense({64, 256}) : permuted(dense({256, 64}), {1, 0});
      const Operand codes(dtypes.weights, layout, [&](std::int64_t i) {
        return i / 256 == i % 64 ? decode(stored, i % 256) : 0;
      });
      check_matmul({{}, 1, 64, 256}, {dtypes.activations, dense({1, 64}), listed({1})}, codes,
                   random);
    }
    if (is_quick()) continue;
    const Values values = uniform(random, -2, 2);
    check_matmul({{}, 45, 19, 23}, {dtypes.weights, dense({45, 19}), values},
                 {dtypes.activations, dense({19, 23}), values}, random);
  }
}

TEST_CASE("products take a bias, a residual and an activation", "[ops][matmul]") {
  Random random(645);
  for (int trial = 0; trial < trials(100); ++trial) {
    const auto extent = [&] { return random.pick({1, 3, 8, 16, 21, 45, 70}); };
    const Problem problem{Dims(random.between(0, 1), 2), extent(), 5 * extent(), extent()};
    const DType dtype = is_quick() ? DType::f32
                                   : random.pick({DType::f32, DType::f32, DType::bf16, DType::bf16,
                                                  DType::f16, DType::f64});
    const auto matrices = [&](std::int64_t rows, std::int64_t columns) {
      Dims shape = problem.batch;
      shape.insert(shape.end(), {rows, columns});
      return random.one_in(2) ? dense(shape) : draw_layout(shape, random, true);
    };
    const Values values = whole(random, -1, 1);
    const bool is_linear = !random.one_in(3);
    const Operand left(dtype, matrices(problem.rows, problem.depth), values);
    const Operand right(dtype,
                        is_linear ? dense({problem.columns, problem.depth})
                                  : matrices(problem.depth, problem.columns),
                        values);
    const Operand bias(random.pick({dtype, DType::f32}), draw_layout({problem.columns}, random),
                       values);
    const Operand residual(
        random.pick({dtype, DType::f32}),
        random.one_in(4) ? dense({problem.rows, 1}) : matrices(problem.rows, problem.columns),
        values);
    const Activation activation = is_quick() ? Activation::gelu : draw_activation(random);
    const Tensor added = random.one_in(4) ? Tensor() : residual.tensor();

    Expected expected = multiplied(problem, left, right, is_linear, &bias);
    auto element = expected.elements.begin();
    for_each_index(expected.shape, [&](const Dims& index) {
      if (added.defined()) element->value += residual.at(index);
      *element = activated(activation, dtype, *element);
      ++element;
    });
    const auto run = [&](const Tensor& out) {
      return is_linear
                 ? linear(left.tensor(), right.tensor(), bias.tensor(), {added, activation, out})
                 : matmul(left.tensor(), right.tensor(), {bias.tensor(), added, activation, out});
    };
    check_op({"matmul", "a fused product", run}, {&left, &right, &bias, &residual}, expected,
             random);
  }
}

TEST_CASE("an odd depth counts each infinity once, and nothing past a row's end", "[ops][matmul]") {
  Random random(647);
  const Values rare = [&](std::int64_t /*position*/) -> long double {
    return random.one_in(400) ? inf : random.between(1, 2);
  };
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const std::int64_t rows : {7, 16, 67}) {
      for (const std::int64_t depth : {129, 135}) {
        if (is_quick() && (dtype != DType::f32 || depth != 129)) continue;
        check_linear({{}, rows, depth, 200}, {dtype, dtype}, false, rare, random);
      }
    }
  }
}

// A GPU may give these to its matrix units.
TEST_CASE("products of f16 keep subnormals and infinities, and sum in f32", "[ops][matmul]") {
  Random random(646);
  check_matmul({{}, 16, 16, 16}, {DType::f16, dense({16, 16}), uniform(random, 0, 0x1p-15)},
               {DType::f16, dense({16, 16}), uniform(random, 0, 1000)}, random);
  if (is_quick()) return;
  const Values values = uniform(random, -1, 1);
  const auto matrices = [](const Dims& batch, std::int64_t rows, std::int64_t columns,
                           bool is_turned) {
    return is_turned ? permuted(dense({batch[0], columns, rows}), {0, 2, 1})
                     : dense({batch[0], rows, columns});
  };
  // Whole 16-byte accesses and ragged ones, in each direction of each side.
  for (const Problem& problem : {Problem{{2}, 72, 104, 136}, Problem{{2}, 67, 45, 69}}) {
    const auto& [batch, rows, depth, columns] = problem;
    for (const int turns : {0, 1, 2, 3}) {
      check_matmul(problem, {DType::f16, matrices(batch, rows, depth, turns / 2 != 0), values},
                   {DType::f16, matrices(batch, depth, columns, turns % 2 != 0), values}, random);
    }
  }
  const Pairing halves{DType::f16, DType::f16};
  const Values rare = [&](std::int64_t position) {
    return random.one_in(150) ? random.pick({inf, -inf, nan, 0.0L}) : values(position);
  };
  for (const bool is_turned : {false, true}) {
    check_linear({{}, 37, 13, 21}, halves, is_turned, rare, random);
    // Deep enough to be split. Its sums pass 2048, from where f16 lacks the odd numbers.
    check_linear({{}, 24, 3000, 16}, halves, is_turned, whole(random, 0, 3), random);
  }
}

TEST_CASE("large products", "[ops][matmul][threads]") {
  Random random(644);
  std::vector<Problem> problems{{{}, 133, 150, 139}, {{}, 1, 1100, 131}};
  if (!is_quick()) {
    problems.insert(problems.end(), {{{}, 50, 801, 300},
                                     {{}, 1601, 20, 35},
                                     {{}, 3, 8300, 19},
                                     {{}, 2, 41, 4200},
                                     {{}, 700, 90, 3},
                                     {{5}, 11, 130, 130}});
  }
  for (const Problem& problem : problems) {
    for (const bool is_turned : {false, true}) {
      const Pairing dtypes = is_quick() ? Pairing{DType::f32, DType::f32}
                                        : random.pick<Pairing>({{DType::f32, DType::f32},
                                                                {DType::f32, DType::bf16},
                                                                {DType::f16, DType::f16}});
      check_linear(problem, dtypes, is_turned, whole(random, -4, 4), random);
    }
  }
}

}  // namespace tenon::test::op
