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

/// How far the `index`th step along those axes lies from the first.
std::int64_t distance(const gpu::Divisor* axes, int rank, const std::int32_t* strides,
                      std::int64_t index) {
  std::int64_t total = 0;
  for (int axis = 0; axis < rank; index /= axes[axis++].extent) {
    total += index % axes[axis].extent * strides[axis];
  }
  return total;
}

/// Lists what launches do, in elements of `copy`, and whether they keep to a kernel's assumptions.
struct Moves {
  void add_element(const gpu::CopyArguments& job, std::int64_t read, std::int64_t write) {
    const int from_bits = bits_of(static_cast<DType>(job.from));
    const int to_bits = bits_of(static_cast<DType>(job.to));
    for (int bit = 0; bit < to_bits; bit += bits_of(copy.to)) {
      list.emplace_back(write * to_bits + bit, read * from_bits + bit);
    }
  }

  void add_packets(const Launch& launch) {
    const auto job = launch.as<gpu::CopyArguments>();
    const int read_lanes = std::max(launch.constant("READ_LANES"), 1);
    const bool spans_rows = launch.constant("SPANS_ROWS") != 0;
    const std::int64_t lanes = std::max(launch.constant("LANES"), is_packed(DType{job.to}) ? 2 : 1);
    const std::int64_t spanned = spans_rows ? lanes : 1;
    const std::int64_t end =
        std::min<std::int64_t>(job.items, (job.first_group + launch.groups) * 256);
    for (std::int64_t item = job.first_group * 256 * spanned; item < end * spanned; ++item) {
      const std::int64_t ahead = distance(job.divisors, job.rank, job.source_strides, item);
      const std::int64_t written =
          spans_rows ? item : distance(job.divisors, job.rank, job.destination_strides, item);
      const std::int64_t read = job.source_offset + ahead;
      const std::int64_t write = job.destination_offset + written;
      is_sound &= write % lanes == item % spanned && read % read_lanes == 0 &&
                  std::abs(ahead) < gpu::max_span && written < gpu::max_span;
      for (std::int64_t lane = 0; lane < lanes / spanned; ++lane) {
        add_element(job, read + lane * job.source_column_stride, write + lane);
      }
    }
  }

  void add_tile(const Launch& launch, std::int64_t item) {
    const auto [first_group, job, columns, rows, limit] = launch.as<gpu::TransposeArguments>();
    const std::int64_t tile = launch.constant("TILE");
    const std::int64_t read_lanes = launch.constant("READ_LANES");
    const std::int64_t lanes = launch.constant("LANES");
    const bool is_shifted = launch.constant("SHIFTED") != 0;
    const bool is_peeled = launch.constant("PEELED") != 0;
    const std::int64_t width = tile - (is_peeled ? lanes : 0);
    const std::int64_t first_row = item / job.divisors[0].extent % job.divisors[1].extent * tile;
    const auto along = [](const gpu::TileSide& side, bool is_read, std::int64_t index) {
      return distance(side.divisors, side.rank,
                      is_read ? side.source_strides : side.destination_strides, index);
    };
    const std::int64_t source =
        job.source_offset + distance(job.divisors, job.rank, job.source_strides, item);
    const std::int64_t destination =
        job.destination_offset + distance(job.divisors, job.rank, job.destination_strides, item);
    for (std::int64_t row = first_row; row < std::min<std::int64_t>(first_row + tile, rows.extent);
         ++row) {
      const std::int64_t start = destination + along(rows, false, row);
      const std::int64_t first =
          item % job.divisors[0].extent * width - (is_peeled ? start % lanes : 0);
      for (std::int64_t column = std::max<std::int64_t>(first, 0);
           column < std::min<std::int64_t>(first + width, columns.extent); ++column) {
        // A packet's lanes follow its first in memory, whatever the axes say.
        const std::int64_t packet =
            source + along(columns, true, column) + along(rows, true, row - row % read_lanes);
        const std::int64_t lane = (column - first) % lanes;
        const std::int64_t write =
            start + (is_peeled ? column : along(columns, false, column - lane) + lane);
        is_sound &= (is_shifted || packet % read_lanes == 0) && write % lanes == lane &&
                    packet + row % read_lanes < limit;
        add_element(job, packet + row % read_lanes, write);
      }
    }
  }

  void add(const Launch& launch) {
    if (launch.constant("TILE") == 0) return add_packets(launch);
    const std::int64_t first = launch.as<gpu::TransposeArguments>().first_group;
    for (std::int64_t item = first; item < first + launch.groups; ++item) add_tile(launch, item);
  }

  const Copy& copy;
  std::vector<Move> list{};
  bool is_sound = true;
};

Copy draw_copy(Random& random) {
  const auto draw_dtype = [&] { return random.pick({DType::u4, DType::u8, DType::f32}); };
  const DType from = draw_dtype();
  const std::size_t rank = random.pick({1, 2, 2, 3, 3, 5});
  Copy copy{from, random.one_in(2) ? from : draw_dtype(), Dims(rank), Dims(rank), Dims(rank)};
  const std::int64_t grain = random.pick({is_packed(copy.to) ? 2 : 1, 2, rank == 5 ? 2 : 8});
  const std::int64_t far = random.one_in(4) ? std::int64_t{1} << 33 : 0;
  std::int64_t pitch = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    copy.extents[axis] =
        (random.between(2, std::array{900, 90, 21, 0, 5}[rank - 1]) / grain + 1) * grain;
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
  for (int trial = 0; trial < 400; ++trial) {
    INFO("trial " << trial);
    const Copy copy = draw_copy(random);
    // The API's own copy takes a plain run.
    if (copy.from == copy.to && copy.reads == Dims{1}) continue;
    FakeDevice fake({random.pick({0, 0, 1 << 30})});
    fake.limits.max_groups = random.pick({1, 3, 1 << 30});
    fake.limits.max_shared_bytes = random.pick({16, 48}) << 10;
    fake.alignment = random.one_in(4) ? 4 : 16;
    std::vector<Move> expected;
    Moves actual{copy};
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
      actual.add(launch);
    }
    std::ranges::sort(actual.list);
    REQUIRE((is_sound && actual.is_sound));
    REQUIRE((actual.list == expected));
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

TEST_CASE("short axes are joined into well-filled tiles") {
  FakeDevice fake({.specialise_after = 0});
  // 24x20x36x44x12 reversed, and 23x19x37x41x29 in the order 1, 4, 0, 3, 2.
  for (const auto& [extents, reads] :
       {std::pair{Dims{12, 44, 36, 20, 24}, Dims{1, 12, 528, 19'008, 380'160}},
        std::pair{Dims{19, 29, 23, 41, 37}, Dims{43'993, 1, 835'867, 29, 1189}}}) {
    Dims writes(5, 1);
    for (int axis = 4; axis > 0; --axis) writes[axis - 1] = writes[axis] * extents[axis];
    const Launch launch = Copy{DType::f32, DType::f32, extents, reads, writes}.plan(fake).at(0);
    CHECK(launch.constant("TILE") == 64);
    CHECK(double(writes[0] * extents[0]) / (launch.groups * 64 * 64) > 0.9);
  }
}

TEST_CASE("a small product spreads over the device in one launch") {
  for (const bool is_linear : {true, false}) {
    for (const auto& [depth, columns] : {std::pair{768, 768}, {768, 2304}, {3072, 768}}) {
      FakeDevice fake({.specialise_after = 0});
      const std::int64_t one = 1;
      const Elements each{DType::bf16, &fake, 0, &one};
      fake.run(&IMatmul::matmul,
               MatmulJob{.context = fake.context(),
                         .batch = {1, &one},
                         .rows = 1,
                         .columns = columns,
                         .depth = depth,
                         .left = {each, depth, 1},
                         .right = {each, is_linear ? 1 : columns, is_linear ? depth : 1},
                         .bias = {},
                         .output = {each, columns, 1}});
      REQUIRE(fake.launches.size() == 1);
      CHECK(fake.launches[0].groups >= (is_linear ? fake.limits.compute_units : 96));
    }
  }
}

TEST_CASE("a decoding loop compiles nothing after its first 300 tokens") {
  FakeDevice fake({});
  const auto normalize = [&](Normalization kind, std::int64_t count, std::int64_t length) {
    const Elements rows{DType::f32, &fake, 0, &length};
    fake.run(&INormalize::normalize,
             NormalizeJob{
                 sizeof(NormalizeJob), fake.context(), kind, {count, length, rows, rows}, {}, {}});
  };
  std::size_t compiled = 0;
  for (std::int64_t token = 0; token < 1200; ++token) {
    if (token == 300) compiled = fake.programs.size();
    normalize(Normalization::rms_norm, 1, 768);
    for (int layer = 0; layer < 12; ++layer) {
      normalize(Normalization::softmax, 12, token + 1);
      Copy{DType::f32, DType::bf16, {12, 64}, {64, 1}, {1 << 17, 1}, 0, token * 64}.plan(fake);
    }
  }
  CHECK(fake.programs.size() == compiled);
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
