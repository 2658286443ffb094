// Launches are checked against a plain loop, with no device, so that sizes can be any.
#include <algorithm>
#include <cstdlib>

#include "gpu/planner.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace tenon::test {
namespace {

using gpu::Family;
using Dims = std::vector<std::int64_t>;

/// The bit at which an element is written, and that at which it is read.
using Move = std::pair<std::int64_t, std::int64_t>;

struct Copy {
  CopyJob job() const {
    return {.shape = {static_cast<std::int32_t>(extents.size()), extents.data()},
            .source = {from, nullptr, read_offset, reads.data()},
            .destination = {to, nullptr, write_offset, writes.data()}};
  }

  DType from;
  DType to;
  Dims extents;
  Dims reads;
  Dims writes;
  std::int64_t read_offset = 0;
  std::int64_t write_offset = 0;
};

void list_moves(const Copy& copy, std::size_t axis, std::int64_t read, std::int64_t write,
                std::vector<Move>& moves) {
  if (axis == copy.extents.size()) {
    moves.emplace_back(write * bits_of(copy.to), read * bits_of(copy.from));
    return;
  }
  for (std::int64_t i = 0; i < copy.extents[axis]; ++i) {
    list_moves(copy, axis + 1, read + i * copy.reads[axis], write + i * copy.writes[axis], moves);
  }
}

/// Adds what the launch does, in elements of `copy`. False if it breaks a kernel's assumption.
bool list_moves(const gpu::Launch& launch, const Copy& copy, std::int64_t reach,
                std::vector<Move>& moves) {
  const gpu::Arguments& job = launch.arguments;
  const gpu::Variant& variant = launch.variant;
  const int from_bits = bits_of(static_cast<DType>(job.from));
  const int to_bits = bits_of(static_cast<DType>(job.to));
  const std::int64_t write_lanes = std::max(variant.write_lanes, to_bits == 4 ? 2 : 1);
  const std::int64_t spanned = variant.spans_rows ? write_lanes : 1;
  const std::int64_t width = std::max<std::int64_t>(variant.tile, write_lanes / spanned);
  bool is_sound = true;
  for (std::uint32_t item = 0; item < job.items * spanned; ++item) {
    std::int64_t read = job.source_offset;
    std::int64_t write = job.destination_offset;
    std::int64_t steps[gpu::most_axes] = {};
    for (std::int64_t axis = 0, rest = item; axis < job.rank;
         rest /= job.axes[axis++].steps.extent) {
      steps[axis] = rest % job.axes[axis].steps.extent;
      read += steps[axis] * job.axes[axis].source_stride;
      write += steps[axis] * job.axes[axis].destination_stride;
    }
    if (variant.spans_rows) write = job.destination_offset + item;
    is_sound &=
        write % write_lanes == item % spanned && read % std::max(variant.read_lanes, 1) == 0 &&
        std::abs(read - job.source_offset) < reach && write - job.destination_offset < reach;
    const bool is_tile = variant.family == Family::transpose;
    const std::int64_t columns = is_tile ? std::min(width, job.columns - steps[0] * width) : width;
    const std::int64_t rows = is_tile ? std::min(width, job.rows - steps[1] * width) : 1;
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      const std::int64_t row = i / columns;
      const std::int64_t column = i % columns;
      const std::int64_t to = write + row * job.destination_row_stride + column;
      const std::int64_t from =
          read + row * job.source_row_stride + column * job.source_column_stride;
      for (int bit = 0; bit < to_bits; bit += bits_of(copy.to)) {
        moves.emplace_back(to * to_bits + bit, from * from_bits + bit);
      }
    }
  }
  return is_sound;
}

Copy draw_copy(Random& random) {
  const auto draw_dtype = [&] { return random.pick({DType::u4, DType::u8, DType::f32}); };
  const DType from = draw_dtype();
  const std::size_t rank = random.between(1, 3);
  Copy copy{from, random.one_in(2) ? from : draw_dtype(), Dims(rank), Dims(rank), Dims(rank)};
  const std::int64_t grain = random.pick({is_packed(copy.to) ? 2 : 1, 2, 8});
  const std::int64_t far = random.one_in(4) ? std::int64_t{1} << 33 : 0;
  std::int64_t pitch = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    copy.extents[axis] = (random.between(2, rank == 1 ? 900 : 64 / rank) / grain + 1) * grain;
    copy.writes[axis] = pitch;
    pitch = pitch * copy.extents[axis] + random.between(0, 1) * grain + far;
  }
  pitch = random.one_in(8) ? far + 2 : 1;
  copy.read_offset = random.between(0, 3) * grain + far;
  copy.write_offset = random.between(0, 3) * grain + far;
  for (const std::int64_t axis : random.permutation(rank)) {
    copy.reads[axis] = pitch * random.pick({1, 1, 1, 1, 1, -1, 0});
    if (copy.reads[axis] < 0) copy.read_offset += pitch * copy.extents[axis];
    pitch *= copy.extents[axis];
  }
  return copy;
}

}  // namespace

TEST_CASE("launches move each element once, in aligned packets, within their reach") {
  Random random(1);
  for (int trial = 0; trial < 600; ++trial) {
    INFO("trial " << trial);
    const Copy copy = draw_copy(random);
    const gpu::PlanLimits limits{random.pick({0, 0, 1 << 30}), random.pick({64, 1000, 1 << 30})};
    std::vector<Move> expected;
    std::vector<Move> actual;
    list_moves(copy, 0, copy.read_offset, copy.write_offset, expected);
    bool is_sound = true;
    const bool is_aligned = !random.one_in(4);
    for (const gpu::Launch& launch : gpu::Planner(limits).plan(copy.job(), is_aligned)) {
      const auto is_one_element = [](int lanes, DType dtype) {
        return lanes <= (is_packed(dtype) ? 2 : 1);
      };
      const gpu::Variant& variant = launch.variant;
      is_sound &= is_aligned || (is_one_element(variant.read_lanes, variant.from) &&
                                 is_one_element(variant.write_lanes, variant.to));
      is_sound &= list_moves(launch, copy, limits.launch_elements, actual);
    }
    std::ranges::sort(actual);
    REQUIRE(is_sound);
    REQUIRE((actual == expected));
  }
}

TEST_CASE("planes and channels are exchanged in one pass, with whole packets") {
  gpu::Planner planner({.specialise_after = 0});
  const Copy to_channels{DType::u8, DType::u8, {1001, 3}, {1, 1001}, {3, 1}};
  const gpu::Launch spanning = planner.plan(to_channels.job(), true).at(0);
  CHECK((spanning.variant.write_lanes == 16 && spanning.arguments.items == 992 * 3 / 16));
  const Copy to_planes{DType::u8, DType::u8, {3, 1024}, {1, 3}, {1024, 1}};
  const gpu::Launch turned = planner.plan(to_planes.job(), true).at(0);
  CHECK((turned.variant.write_lanes == 16 && turned.arguments.axes[0].source_stride == 1));
}

TEST_CASE("a variant is specialised once its jobs add up") {
  gpu::Planner planner({.specialise_after = 2500});
  const Copy copy{DType::f32, DType::f16, {1000}, {1}, {1}};
  const Copy other{DType::f32, DType::bf16, {1000}, {1}, {1}};
  std::vector<int> lanes;
  for (const Copy* next : {&copy, &other, &copy, &copy, &other, &copy}) {
    lanes.push_back(planner.plan(next->job(), true).at(0).variant.write_lanes);
  }
  CHECK(lanes == std::vector<int>{0, 0, 0, 8, 0, 8});
}

TEST_CASE("a job of 40 axes and 2^40 elements is cut to fit the kernels' arguments") {
  Copy copy{DType::u8, DType::u8, Dims(40, 2), {}, {}};
  for (int axis = 0; axis < 40; ++axis) {
    copy.reads.push_back(axis % 2);
    copy.writes.push_back(std::int64_t{1} << (39 - axis));
  }
  std::int64_t elements = 0;
  std::int32_t rank = 0;
  for (const gpu::Launch& launch : gpu::Planner({}).plan(copy.job(), true)) {
    elements += std::int64_t{launch.arguments.items} * launch.variant.write_lanes;
    rank = std::max(rank, launch.arguments.rank);
  }
  CHECK(elements == std::int64_t{1} << 40);
  CHECK(rank <= gpu::most_axes);
}

}  // namespace tenon::test
