// The splitting of an op's axes and grids, with no device, so that sizes can be any.
#include <algorithm>
#include <cstdlib>

#include "gpu/fake_device.hpp"
#include "gpu/launcher.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace tenon::test {
namespace {

/// Of a part, as a kernel finds them.
void list_positions(const gpu::IterationSpace& part, std::vector<std::int64_t>& positions) {
  const gpu::Axes axes = part.axes(1);
  const gpu::StridedOperand operand = part.strided(0);
  for (std::uint32_t item = 0; item < axes.items; ++item) {
    std::int64_t distance = 0;
    std::uint32_t rest = item;
    for (int i = 0; i < axes.rank; rest = gpu::quotient(rest, axes.divisors[i++])) {
      distance += std::int64_t{operand.strides[i]} * (rest % axes.divisors[i].extent);
    }
    if (std::abs(distance) >= gpu::max_span) FAIL("a part reaches " << distance);
    positions.push_back(operand.offset + distance);
  }
}

}  // namespace

TEST_CASE("the parts of an iteration space have each element once, and can be indexed in 32 bits") {
  Random random(5);
  for (int round = 0; round < 100; ++round) {
    std::vector<std::int64_t> extents;
    std::vector<std::int64_t> strides;
    std::vector<std::int64_t> expected{0};
    for (auto rank = random.between(1, 6); rank > 0; --rank) {
      const std::int64_t extent = random.between(2, 4);
      const std::int64_t stride = random.between(-3, 3) * (std::int64_t{1} << random.below(36));
      extents.push_back(extent);
      strides.push_back(stride);
      const auto inner = std::ssize(expected);
      for (auto i = inner; i < inner * extent; ++i)
        expected.push_back(expected[i - inner] + stride);
    }
    std::vector<std::int64_t> actual;
    const auto visit = [&](const gpu::IterationSpace& part) {
      if (part.axes(1).rank > 3 || part.count() > 20) FAIL("a part is too large");
      list_positions(part, actual);
    };
    gpu::IterationSpace({static_cast<int>(extents.size()), extents.data()},
                        {{.strides = strides.data()}})
        .for_each_part(visit, {3, 20});
    std::ranges::sort(actual);
    std::ranges::sort(expected);
    REQUIRE(actual == expected);
  }
}

TEST_CASE("a grid of any size is launched in boxes that 32 bits can count") {
  constexpr std::int64_t wide = 5'000'000'001;
  std::int64_t groups = 0;
  std::int64_t farthest = 0;
  std::uint32_t largest = 0;
  FakeDevice fake({});
  gpu::Launcher(fake.kernels, {})
      .for_each_box({3, wide}, [&](const gpu::Grid& box, std::uint32_t count) {
        groups += count;
        largest = std::max(largest, count);
        farthest = std::max(farthest, box.first[1] + box.divisors[1].extent);
      });
  CHECK(groups == 3 * wide);
  CHECK(farthest == wide);
  CHECK(largest <= (1U << 30) / 256);
}

}  // namespace tenon::test
