// Launches are checked against a plain loop, with no device, so that sizes can be any.
#include <algorithm>
#include <cstdlib>

#include "gpu/fake_device.hpp"
#include "gpu/iteration_space.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace tenon::test {
namespace {

using Launch = FakeDevice::Launch;
using Dims = std::vector<std::int64_t>;

/// The bit at which an element is written, and that at which it is read.
using Move = std::pair<std::int64_t, std::int64_t>;

struct Copy {
  std::vector<Launch> plan(FakeDevice& fake) const {
    const CopyJob job{.shape = {static_cast<std::int32_t>(extents.size()), extents.data()},
                      .source = {from, &fake, read_offset, reads.data()},
                      .destination = {to, &fake, write_offset, writes.data()},
                      .stream = &fake};
    fake.run(&ITransferOps::copy, job);
    return std::exchange(fake.launches, {});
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
bool list_moves(const Launch& launch, const Copy& copy, std::vector<Move>& moves) {
  const auto job = launch.as<gpu::CopyArguments>();
  const int from_bits = bits_of(static_cast<DType>(job.from));
  const int to_bits = bits_of(static_cast<DType>(job.to));
  const int tile = launch.constant("TILE");
  const int read_lanes = std::max(launch.constant("READ_LANES"), 1);
  const bool spans_rows = launch.constant("SPANS_ROWS") != 0;
  const std::int64_t lanes = std::max(launch.constant("LANES"), to_bits == 4 ? 2 : 1);
  const std::int64_t spanned = spans_rows ? lanes : 1;
  const std::int64_t width = std::max<std::int64_t>(tile, lanes / spanned);
  const std::int64_t in_group = tile != 0 ? 1 : 256;
  const std::int64_t end =
      std::min<std::int64_t>(job.items, (job.first_group + launch.groups) * in_group);
  bool is_sound = true;
  for (std::int64_t item = job.first_group * in_group * spanned; item < end * spanned; ++item) {
    std::int64_t read = job.source_offset;
    std::int64_t write = job.destination_offset;
    std::int64_t steps[gpu::max_copy_rank] = {};
    for (std::int64_t axis = 0, rest = item; axis < job.rank; rest /= job.divisors[axis++].extent) {
      steps[axis] = rest % job.divisors[axis].extent;
      read += steps[axis] * job.source_strides[axis];
      write += steps[axis] * job.destination_strides[axis];
    }
    if (spans_rows) write = job.destination_offset + item;
    is_sound &= write % lanes == item % spanned && read % read_lanes == 0 &&
                std::abs(read - job.source_offset) < gpu::max_span &&
                write - job.destination_offset < gpu::max_span;
    const std::int64_t columns =
        tile != 0 ? std::min(width, job.columns - steps[0] * width) : width;
    const std::int64_t rows = tile != 0 ? std::min(width, job.rows - steps[1] * width) : 1;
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

TEST_CASE("launches move each element once, in aligned packets, within the device's limits") {
  Random random(1);
  for (int trial = 0; trial < 600; ++trial) {
    INFO("trial " << trial);
    const Copy copy = draw_copy(random);
    // The API's own copy takes a plain run.
    if (copy.from == copy.to && copy.reads == Dims{1}) continue;
    FakeDevice fake({random.pick({0, 0, 1 << 30})});
    fake.limits.max_groups = random.pick({1, 3, 1 << 30});
    fake.limits.max_shared_bytes = random.pick({16, 48}) << 10;
    fake.alignment = random.one_in(4) ? 4 : 16;
    std::vector<Move> expected;
    std::vector<Move> actual;
    list_moves(copy, 0, copy.read_offset, copy.write_offset, expected);
    bool is_sound = true;
    for (const Launch& launch : copy.plan(fake)) {
      const auto is_one_element = [&](const char* lanes, DType dtype) {
        return launch.constant(lanes) <= (is_packed(dtype) ? 2 : 1);
      };
      const std::uint64_t tile = launch.constant("TILE");
      is_sound &= fake.alignment == 16 ||
                  (is_one_element("READ_LANES", copy.from) && is_one_element("LANES", copy.to));
      is_sound &= launch.groups <= fake.limits.max_groups &&
                  4 * tile * (tile + 1) <= fake.limits.max_shared_bytes;
      is_sound &= list_moves(launch, copy, actual);
    }
    std::ranges::sort(actual);
    REQUIRE(is_sound);
    REQUIRE((actual == expected));
  }
}

TEST_CASE("planes and channels are exchanged in one pass, with whole packets") {
  FakeDevice fake({.specialise_after = 0});
  const Launch spanning = Copy{DType::u8, DType::u8, {1001, 3}, {1, 1001}, {3, 1}}.plan(fake).at(0);
  CHECK(spanning.constant("LANES") == 16);
  CHECK(spanning.as<gpu::CopyArguments>().items == 992 * 3 / 16);
  const Launch turned = Copy{DType::u8, DType::u8, {3, 1024}, {1, 3}, {1024, 1}}.plan(fake).at(0);
  CHECK(turned.constant("LANES") == 16);
  CHECK(turned.as<gpu::CopyArguments>().source_strides[0] == 1);
}

TEST_CASE("a kernel is specialised once its jobs add up") {
  FakeDevice fake({.specialise_after = 2500});
  const Copy copy{DType::f32, DType::f16, {1000}, {1}, {1}};
  const Copy other{DType::f32, DType::bf16, {1000}, {1}, {1}};
  std::vector<int> lanes;
  for (const Copy* next : {&copy, &other, &copy, &copy, &other, &copy}) {
    lanes.push_back(next->plan(fake).at(0).constant("LANES"));
  }
  CHECK(lanes == std::vector<int>{0, 0, 0, 8, 0, 8});
}

TEST_CASE("a full cache of kernels drops the least recently used") {
  FakeDevice fake({.specialise_after = 0, .max_specs = 2});
  using enum DType;
  for (const DType to : {f16, bf16, f16, i8, f16, bf16}) Copy{f32, to, {64}, {1}, {1}}.plan(fake);
  CHECK(fake.programs.size() == 4);
  CHECK(fake.live_kernels == 2);
}

TEST_CASE("a job of 40 axes and 2^40 elements is split to fit the kernels' arguments") {
  Copy copy{DType::u8, DType::u8, Dims(40, 2), {}, {}};
  for (int axis = 0; axis < 40; ++axis) {
    copy.reads.push_back(axis % 2);
    copy.writes.push_back(std::int64_t{1} << (39 - axis));
  }
  FakeDevice fake({});
  std::int64_t elements = 0;
  std::int32_t rank = 0;
  for (const Launch& launch : copy.plan(fake)) {
    const auto job = launch.as<gpu::CopyArguments>();
    elements += std::int64_t{job.items} * launch.constant("LANES") * bits_of(DType{job.to}) / 8;
    rank = std::max(rank, job.rank);
  }
  CHECK(elements == std::int64_t{1} << 40);
  CHECK(rank <= gpu::max_copy_rank);
}

TEST_CASE("a program's numbers fit any device's arguments, and new ones compile nothing") {
  FakeDevice fake({});
  fake.limits.max_argument_bytes = gpu::min_argument_bytes;
  const std::int64_t one = 1;
  for (std::uint64_t round = 0; round < 3; ++round) {
    std::vector<Instruction> program{{Opcode::constant, DType::i64, {}, DType::i64, round}};
    for (int last = 0; last < 200; last += 2) {
      program.push_back({Opcode::constant, DType::i64, {}, DType::i64, round + last});
      program.push_back({Opcode::add, DType::i64, {last, last + 1}, DType::i64, 0});
    }
    fake.run(&IElementwise::map, MapJob{.context = fake.context(),
                                        .shape = {1, &one},
                                        .output = {DType::i64, &fake, 0, &one},
                                        .instruction_count = 201,
                                        .instructions = program.data()});
  }
  CHECK(std::ranges::count(fake.programs, "tenon_map", &gpu::Program::entry) == 1);
  CHECK(std::ranges::all_of(fake.launches, [&](const Launch& launch) {
    return 8 * launch.buffers + launch.arguments.size() <= fake.limits.max_argument_bytes;
  }));
}

TEST_CASE("a quantised product of many rows covers its weights in slabs, in bounded scratch") {
  constexpr std::int64_t depth = 1 << 14;
  constexpr std::int64_t columns = 20'001;
  constexpr std::int64_t rows = 17;
  const std::int64_t row_bytes = row_bytes_of(QuantFormat::q4_0, depth);
  const std::int64_t input_strides[] = {rows * depth, depth};
  const std::int64_t output_strides[] = {rows * columns, columns};
  FakeDevice fake({});
  fake.run(&IQuantized::quantized_linear,
           QuantizedLinearJob{.context = fake.context(),
                              .experts = 8,
                              .rows = rows,
                              .weight = {QuantFormat::q4_0, &fake, 0, row_bytes, columns, depth},
                              .expert_stride = columns * row_bytes,
                              .input = {DType::bf16, &fake, 0, input_strides},
                              .bias = {DType::bf16, &fake, 0, &columns},
                              .output = {DType::bf16, &fake, 0, output_strides}});
  std::int64_t decoded = 0;
  std::int64_t stored = 0;
  for (const Launch& launch : fake.launches) {
    const std::int64_t expert = stored / columns;
    if (launch.kernel.starts_with("tenon_dequantize")) {
      const gpu::RowLayout slab = launch.as<gpu::DequantizeArguments>().rows;
      REQUIRE(slab.input_offset == decoded * row_bytes);
      decoded += slab.count;
    } else if (launch.kernel.starts_with("tenon_tiles")) {
      const auto product = launch.as<gpu::MatmulArguments>();
      REQUIRE(product.left.batch.offset == expert * rows * depth);
      REQUIRE(product.bias.offset == stored);
    } else {
      const std::int64_t start = launch.as<gpu::ReduceArguments>().output.offset;
      REQUIRE(start == expert * rows * columns + stored % columns);
      stored = decoded;
    }
  }
  CHECK(stored == 8 * columns);
  CHECK(fake.scratch_bytes < 72 << 20);
}

}  // namespace tenon::test
