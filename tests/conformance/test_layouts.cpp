// Copies and fills between random layouts, drawn so as to reach each path of a strided engine.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "conformance/check.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

/// How one side of a copy lies in memory.
struct Arrangement {
  explicit Arrangement(std::size_t rank) : order(rank), steps(rank, 1), padding(rank, 0) {
    std::iota(order.begin(), order.end(), 0);
  }

  Dims order;    ///< The axes, from slowest to fastest.
  Dims steps;    ///< Of each axis: negative reverses it, and 0 broadcasts it.
  Dims padding;  ///< Unused items after each axis.
};

/// A copy's shape, and its two sides, which start as row-major.
struct Plan {
  explicit Plan(const Dims& extents)
      : shape(extents), source(extents.size()), destination(extents.size()) {}

  Dims shape;
  Arrangement source;
  Arrangement destination;
};

/// Draws a plan of at most about `budget` elements.
using Family = Plan (*)(Random& random, std::int64_t budget);

Layout lay_out(const Dims& shape, const Arrangement& arrangement, Random& random) {
  Layout layout{shape, Dims(shape.size()), random.one_in(2) ? 0 : random.between(1, 9)};
  if (random.one_in(8)) layout.skew = random.between(1, 15);
  std::int64_t pitch = 1;
  for (std::size_t place = shape.size(); place-- > 0;) {
    const std::int64_t axis = arrangement.order[place];
    const std::int64_t step = arrangement.steps[axis];
    layout.strides[axis] = step * pitch;
    if (step < 0) layout.offset -= (shape[axis] - 1) * step * pitch;
    if (step != 0) pitch *= shape[axis] * std::abs(step) + arrangement.padding[axis];
  }
  return layout;
}

/// Mostly up to 70, or beside a power of two, where blocks and tiles end.
std::int64_t draw_extent(Random& random, std::int64_t most) {
  std::int64_t extent = random.between(1, 70);
  if (random.one_in(3)) {
    extent = random.pick({4, 8, 16, 32, 64, 128, 256});
    extent += random.between(-1, 1);
  } else if (random.one_in(8)) {
    extent = random.between(1000, 6000);
  }
  return extent <= most ? extent : random.between(1, std::max<std::int64_t>(most, 1));
}

/// Of at most `budget` elements.
Dims draw_shape(Random& random, std::int64_t budget, std::size_t rank) {
  Dims shape(rank, 1);
  for (const std::int64_t axis : random.permutation(rank)) {
    shape[axis] = draw_extent(random, rank > 3 ? std::min<std::int64_t>(budget, 9) : budget);
    budget /= shape[axis];
  }
  return shape;
}

void pad_sometimes(Random& random, Plan& plan, std::size_t axis) {
  if (random.one_in(2)) plan.source.padding[axis] = random.between(1, 9);
  if (random.one_in(2)) plan.destination.padding[axis] = random.between(1, 9);
}

Plan runs(Random& random, std::int64_t budget) {
  const std::int64_t run = random.one_in(2) ? random.between(1, 9) : draw_extent(random, budget);
  Dims shape = draw_shape(random, budget / run, random.between(1, 3));
  shape.push_back(run);
  Plan plan(shape);
  plan.source.order = random.permutation(shape.size() - 1);
  plan.source.order.push_back(std::ssize(shape) - 1);
  pad_sometimes(random, plan, shape.size() - 1);
  return plan;
}

Plan transposition(Random& random, std::int64_t budget) {
  const std::int64_t rows = draw_extent(random, budget);
  const std::int64_t columns = draw_extent(random, budget / rows);
  Plan plan({random.one_in(3) && rows * columns < budget ? 3 : 1, rows, columns});
  plan.source.order = random.one_in(4) ? Dims{2, 0, 1} : Dims{0, 2, 1};
  if (random.one_in(4)) plan.source.steps[random.below(3)] = -1;
  pad_sometimes(random, plan, 1);
  pad_sometimes(random, plan, 2);
  return plan;
}

Plan channels(Random& random, std::int64_t budget) {
  const std::int64_t count = random.between(2, 4);
  const std::int64_t batch = random.between(1, 2);
  Plan plan({batch, count, draw_extent(random, budget / count / batch)});
  (random.one_in(2) ? plan.source : plan.destination).order = {0, 2, 1};
  if (random.one_in(6)) plan.source.steps[1] = -1;
  if (random.one_in(4)) pad_sometimes(random, plan, random.between(1, 2));
  return plan;
}

Plan stepped_source(Random& random, std::int64_t budget) {
  Plan plan(draw_shape(random, budget, random.between(1, 2)));
  plan.source.steps.back() = random.pick({2, 2, 3, 4, 5, -1, -1, -2, -3});
  if (random.one_in(3)) pad_sometimes(random, plan, plan.shape.size() - 1);
  return plan;
}

Plan broadcast(Random& random, std::int64_t budget) {
  Plan plan(draw_shape(random, budget, random.between(1, 3)));
  for (std::int64_t& step : plan.source.steps) step = random.between(0, 1);
  plan.source.steps[random.below(plan.shape.size())] = 0;
  return plan;
}

Plan stepped_destination(Random& random, std::int64_t budget) {
  Plan plan(draw_shape(random, budget, random.between(1, 3)));
  plan.destination.steps.back() = random.pick({2, 3, 4, -1, -2});
  if (random.one_in(2)) plan.source.order = random.permutation(plan.shape.size());
  if (random.one_in(3)) plan.source.steps.back() = random.pick({2, -1, 0});
  return plan;
}

/// Any order of the axes, with a few of them stepped, reversed, padded or broadcast.
Plan scrambled(Random& random, const Dims& shape) {
  Plan plan(shape);
  plan.source.order = random.permutation(shape.size());
  if (random.one_in(2)) plan.destination.order = random.permutation(shape.size());
  for (std::int64_t changes = random.between(0, 2); changes > 0 && !shape.empty(); --changes) {
    const std::size_t axis = random.below(shape.size());
    plan.source.steps[axis] = random.pick({-2, -1, 0, 1, 2, 3});
    plan.destination.steps[axis] = random.pick({-2, -1, 1, 1, 2});
    pad_sometimes(random, plan, random.below(shape.size()));
  }
  return plan;
}

Plan any_layout(Random& random, std::int64_t budget) {
  return scrambled(random, draw_shape(random, budget, random.between(0, 8)));
}

Plan high_rank(Random& random, std::int64_t budget) {
  Dims shape(random.one_in(3) ? 64 : random.between(9, 64), 1);
  for (const std::int64_t axis : random.permutation(shape.size())) {
    if (budget < 2) break;
    shape[axis] = random.one_in(6) ? 3 : 2;
    budget /= shape[axis];
  }
  return scrambled(random, shape);
}

/// Half keep the dtype, with each element width as likely as the others.
Conversion draw_conversion(Random& random) {
  if (random.one_in(2)) {
    const Format& same = format(
        random.pick({DType::u4, DType::u8, DType::bf16, DType::f32, DType::f64, DType::c128}));
    return {same, same};
  }
  const Format& from = draw_format(random);
  return {from, draw_target(random, from), random.one_in(4)};
}

Route draw_route(Random& random) {
  Route route;
  if (random.one_in(3)) (random.one_in(2) ? route.from : route.to) = Device();
  return route;
}

/// Stretches one axis, so that the job is worth several threads.
void enlarge(Plan& plan, const Conversion& conversion, Random& random) {
  if (plan.shape.empty()) return;
  const std::int64_t bits = conversion.from.element_bits() + conversion.to.element_bits();
  const std::int64_t wanted =
      random.between(300 << 10, 900 << 10) * 8 / std::max<std::int64_t>(bits, 32);
  std::int64_t& extent = random.one_in(2) ? *std::max_element(plan.shape.begin(), plan.shape.end())
                                          : plan.shape.front();
  extent = extent * wanted / product(plan.shape) + 1;
}

void check_plan(const Plan& plan, const Conversion& conversion, Random& random,
                const std::optional<Route>& route = {}) {
  const Samples samples = mixed_samples(conversion, 127, random);
  const Layout source = lay_out(plan.shape, plan.source, random);
  const Layout destination = lay_out(plan.shape, plan.destination, random);
  check_copy(samples, source, destination, route ? *route : draw_route(random));
}

void check_family(Family family, int count) {
  Random random(count);
  for (int trial = 0; trial < trials(count); ++trial) {
    const Plan plan = family(random, random.one_in(8) ? 70'000 : 5000);
    check_plan(plan, draw_conversion(random), random);
  }
}

void check_fill(const Layout& destination, const Conversion& conversion, Random& random) {
  const auto is_in_range = [&](std::uint64_t code) {
    const Real number = decode(conversion.from, code);
    return number >= limits_of(conversion.to.dtype).lowest.to<double>() &&
           number < limits_of(conversion.to.dtype).max.to<double>();
  };
  const Samples drawn = mixed_samples({conversion.from, conversion.to}, 1, random);
  const bool fits = is_in_range(drawn.inputs[0].real) && is_in_range(drawn.inputs[0].imaginary);
  const Samples value = fits ? drawn : mixed_samples({conversion.to, conversion.to}, 1, random);
  check_copy(value, constant(destination.shape), destination, fill_route(value));
}

void check_large(DType from, DType to, const Layout& source, std::int64_t offset = 0) {
  Random random(source.reach());
  check_large_copy(mixed_samples({format(from), format(to)}, 61, random), source, offset);
}

}  // namespace

TEST_CASE("long and short runs", "[layout]") { check_family(runs, 800); }
TEST_CASE("transpositions", "[layout]") { check_family(transposition, 1500); }
TEST_CASE("interleaved and planar channels", "[layout]") { check_family(channels, 1200); }
TEST_CASE("stepped and reversed sources", "[layout]") { check_family(stepped_source, 1000); }
TEST_CASE("broadcast sources", "[layout]") { check_family(broadcast, 500); }
TEST_CASE("stepped destinations", "[layout]") { check_family(stepped_destination, 600); }
TEST_CASE("any layouts up to rank 8", "[layout]") { check_family(any_layout, 1400); }
TEST_CASE("any layouts up to rank 64", "[layout]") { check_family(high_rank, 20); }

TEST_CASE("any layouts, to and from a peer", "[layout][peer]") {
  const std::optional<Device> peer = peer_or_skip();
  if (!peer) return;
  Random random(4);
  for (int trial = 0; trial < trials(600); ++trial) {
    const Plan plan =
        random.one_in(3) ? Plan({draw_extent(random, 5000)}) : any_layout(random, 2000);
    Route route;
    (random.one_in(2) ? route.from : route.to) = *peer;
    check_plan(plan, draw_conversion(random), random, route);
  }
}

TEST_CASE("layouts that are worth several threads", "[layout][threads]") {
  Random random(1);
  for (const Family family : {runs, transposition, channels, stepped_source, broadcast,
                              stepped_destination, any_layout}) {
    for (int trial = 0; trial < trials(12); ++trial) {
      Plan plan = family(random, 40'000);
      const Conversion conversion = draw_conversion(random);
      enlarge(plan, conversion, random);
      check_plan(plan, conversion, random);
    }
  }
}

TEST_CASE("fill converts as a copy does, into any layout", "[layout][threads]") {
  Random random(2);
  for (const Conversion& pair : all_conversions()) {
    for (const Family family : {runs, stepped_destination, any_layout}) {
      Plan plan = family(random, 2000);
      if (random.one_in(100)) enlarge(plan, pair, random);
      check_fill(lay_out(plan.shape, plan.destination, random), pair, random);
    }
  }
}

TEST_CASE("overlapping views read the whole source first", "[layout][threads]") {
  Random random(3);
  for (int trial = 0; trial < trials(1000); ++trial) {
    Plan plan =
        random.pick<Family>({runs, transposition, stepped_source, any_layout})(random, 2000);
    if (random.one_in(3)) plan.source = plan.destination;
    const Conversion conversion = draw_conversion(random);
    if (random.one_in(100)) enlarge(plan, conversion, random);
    const Layout source = lay_out(plan.shape, plan.source, random);
    const Layout destination = lay_out(plan.shape, plan.destination, random);
    check_overlapping_copy(mixed_samples(conversion, 127, random), source, destination);
  }
}

// Each result is over 40 MiB, which outgrows a cache and so may be written with streaming stores.
TEST_CASE("results that outgrow the cache", "[large][threads]") {
  if (skips_large_case()) return;
  check_large(DType::u8, DType::u8, dense({43'000'001}, 3), 1);
  check_large(DType::bf16, DType::f32, dense({11'000'003}), 5);
  check_large(DType::f32, DType::f32, permuted(dense({3301, 3329}), {1, 0}), 1);
  check_large(DType::f16, DType::f64, permuted(dense({2048, 2688}), {1, 0}));
  check_large(DType::u8, DType::f32, permuted(dense({3'600'001, 3}), {1, 0}));
  check_large(DType::i16, DType::i16, permuted(dense({4, 5'400'001}), {1, 0}));
  check_large(DType::f32, DType::f32, permuted(dense({7, 12'001, 129}), {1, 0, 2}));
  check_large(DType::i8, DType::i64, {{5'400'001}, {-2}, 10'800'000});
  check_large(DType::f64, DType::f64, {{5003, 1077}, {0, 1}}, 1);

  const Samples value({format(DType::f32), format(DType::f16)}, {{0x40490FDB}});
  check_large_copy(value, constant({22'000'001}), 1, fill_route(value));
}

}  // namespace tenon::test
