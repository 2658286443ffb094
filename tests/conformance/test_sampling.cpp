// randint and multinomial.
#include <algorithm>
#include <cmath>
#include <set>

#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/ops.hpp"
#include "tenon/record.hpp"

namespace tenon::test::op::sampling {
namespace {

/// Each outcome's count must lie within five standard deviations of its share.
void require_shares(const Dims& outcomes, const Reals& shares) {
  const Real draws = outcomes.size();
  std::int64_t seen = 0;
  for (std::int64_t outcome = 0; outcome < std::ssize(shares); ++outcome) {
    const Real share = shares[outcome];
    const std::int64_t count = std::ranges::count(outcomes, outcome);
    INFO("outcome " << outcome << " came " << count << " times in " << outcomes.size());
    REQUIRE(std::fabs(count - share * draws) <= 5 * std::sqrt(draws * share * (1 - share)));
    seen += count;
  }
  REQUIRE(seen == std::ssize(outcomes));
}

Dims draw_integers(std::int64_t low, std::int64_t high, DType dtype, Device device) {
  Generator generator(1641);
  return randint(low, high, {4000}, dtype, device, {.generator = &generator})
      .to_vector<std::int64_t>();
}

Tensor weights_of(const std::vector<float>& values, const Shape& shape) {
  return from_values(values, shape, device_under_test());
}

}  // namespace

TEST_CASE("randint is uniform in its high and its low bits, and the same on every device",
          "[ops][generate][sampling]") {
  struct Range {
    std::int64_t low;
    std::int64_t step;  ///< The range is six of these.
    DType dtype;
  };
  for (const auto& [low, step, dtype] :
       {Range{-3, 1, DType::i8}, Range{0, 40, DType::bf16}, Range{5, 1 << 28, DType::i32},
        Range{INT64_MIN, std::int64_t{1} << 60, DType::i64}}) {
    Dims values;
    count_as("generate", {1}, [&, low = low, step = step, dtype = dtype] {
      values = draw_integers(low, low + 6 * step, dtype, device_under_test());
    });
    REQUIRE(values == draw_integers(low, low + 6 * step, dtype, Device()));
    Dims sixths;
    Dims remainders;
    for (const std::int64_t value : values) {
      sixths.push_back(value < low ? -1 : (value - low) / step);
      remainders.push_back((value - low) % 6);
    }
    require_shares(sixths, Reals(6, 1.0L / 6));
    require_shares(remainders, Reals(6, 1.0L / 6));
  }
  require_shares(draw_integers(0, 2, DType::boolean, device_under_test()), {0.5, 0.5});
  require_shares(draw_integers(0, 1, DType::i64, device_under_test()), {1});
}

TEST_CASE("multinomial draws in proportion to the weights", "[ops][generate][sampling]") {
  Generator generator(1642);
  const Tensor row = weights_of({0, 10, 0, 30, 60, 0}, {6});
  const Reals shares{0, 0.1L, 0, 0.3L, 0.6L, 0};
  const auto draw = [&](const Tensor& weights, std::int64_t count, bool replacement) {
    Tensor samples;
    count_as("generate", {1}, [&] {
      samples = multinomial(weights, count, {replacement, &generator});
    });
    return samples;
  };
  const auto integers = [](const Tensor& tensor) { return tensor.to_vector<std::int64_t>(); };
  require_shares(integers(draw(row, 3000, true)), shares);
  require_shares(integers(draw(row.to(DType::bf16).broadcast_to({3000, 6}), 1, false)), shares);

  const Tensor pairs = draw(row.broadcast_to({3000, 6}), 2, false);
  const Dims firsts = integers(pairs.select(1, 0));
  const Dims seconds = integers(pairs.select(1, 1));
  Dims both;
  for (std::size_t i = 0; i < firsts.size(); ++i) both.push_back(6 * firsts[i] + seconds[i]);
  Reals joint;
  for_each_index({6, 6}, [&](const Dims& at) {
    joint.push_back(at[0] == at[1] ? 0 : shares[at[0]] * shares[at[1]] / (1 - shares[at[0]]));
  });
  require_shares(both, joint);

  REQUIRE(integers(draw(weights_of({0, 1e-30F, 0, 1e30F, 0, 0}, {2, 3}), 2, true)) ==
          Dims{1, 1, 0, 0});
}

TEST_CASE("multinomial refuses weights that are no distribution", "[ops][generate][sampling]") {
  const float infinity = std::numeric_limits<float>::infinity();
  for (const float bad : {-1.0F, infinity, std::nanf("")}) {
    for (const bool replacement : {false, true}) {
      require_refusal([&] {
        multinomial(weights_of({1, 2, 3, 4, bad, 5}, {2, 3}), 2, {replacement});
      });
    }
  }
  require_refusal([] { multinomial(weights_of({0, 0}, {2}), 1, {}); });
  require_refusal([] { multinomial(weights_of({0, 1, 0}, {3}), 2, {}); });
}

TEST_CASE("a recorded draw reads the weights and the generator at each replay",
          "[ops][generate][sampling]") {
  const Tensor weights = weights_of({1, 0, 0}, {3});
  Generator generator(1643);
  Tensor token;
  Tensor number;
  const Recording step = record(device_under_test(), [&] {
    token = multinomial(weights, 1, {.generator = &generator});
    number = randint(0, 1 << 30, {}, DType::i64, weights.device(), {.generator = &generator});
  });
  std::set<std::int64_t> numbers;
  for (std::int64_t turn = 0; turn < 3; ++turn) {
    step.replay();
    REQUIRE(token.item<std::int64_t>() == turn);
    numbers.insert(number.item<std::int64_t>());
    roll(weights, 1, 0, {.out = weights});
  }
  REQUIRE(numbers.size() == 3);
}

}  // namespace tenon::test::op::sampling
