// Copies, transpositions and fills: which kernel, and how wide its accesses are.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <optional>
#include <tuple>

#include "gpu/families/tiling.hpp"
#include "gpu/launcher.hpp"
#include "gpu/transfer.hpp"

namespace tenon::gpu {
namespace {

/// Planes that are shorter gain nothing from being read together.
constexpr std::int64_t min_plane_length = 16;

/// A row of fewer packets than this is not worth launches for its unaligned ends.
constexpr std::int64_t min_packets_to_trim = 16;

/// With less work than this for each thread, a GPU has too few loads under way to fill its bus.
constexpr int min_store_bits = 64;

DType unit_of(int bits) {
  switch (bits) {
    case 4: return DType::u4;
    case 8: return DType::u8;
    case 16: return DType::u16;
    case 32: return DType::u32;
    case 64: return DType::u64;
    default: return DType::c128;
  }
}

/// The axis along which the source runs, if this turns channels into planes.
std::optional<int> channel_axis_of(const IterationSpace& space) {
  if (space.row_length() < min_plane_length || space.row_stride(destination_side) != 1 ||
      std::abs(space.row_stride(source_side)) <= 1) {
    return std::nullopt;
  }
  for (int axis = space.row_axis(); axis-- > 0;) {
    if (std::abs(space.operands[source_side].strides[axis]) == 1) return axis;
  }
  return std::nullopt;
}

class CopyPlanner {
 public:
  /// A fill is planned as a copy onto itself, whose source then limits nothing.
  CopyPlanner(KernelCache& kernels, const CopyJob& job, const FillJob* fill = nullptr)
      : launcher_(kernels, {job.stream}),
        job_(job),
        fill_(fill),
        from_(job.source.dtype),
        to_(job.destination.dtype) {}

  bool run() {
    if (!launcher_.can_run(DType::i32, {job_.source, job_.destination})) return false;
    const bool is_aligned =
        launcher_.is_aligned(job_.source) && launcher_.is_aligned(job_.destination);
    access_bits_ = is_aligned ? 8 * access_bytes : 8;
    packet_bits_ = is_aligned ? 8 * packet_bytes : 8;
    IterationSpace space(job_.shape, {job_.source, job_.destination});
    if (from_ == to_ && !job_.clamp) widen_unit(space);
    space.for_each_part([&](const IterationSpace& part) { plan(part); },
                        {.rank = max_copy_rank, .whole_row = min_lanes()});
    return true;
  }

 private:
  /// Where bits are only moved, the dtype becomes the widest unit that the layout allows, so that
  /// many jobs share one kernel.
  void widen_unit(IterationSpace& space) {
    const int max_lanes = std::max(access_bits_ / bits_of(from_), 1);
    const int factor = space.lanes(source_side, space.lanes(destination_side, max_lanes));
    from_ = to_ = unit_of(bits_of(from_) * factor);
    space.extents[space.row_axis()] /= factor;
    for (auto& [offset, strides] : space.operands) {
      offset /= factor;
      for (int axis = 0; axis < space.row_axis(); ++axis) strides[axis] /= factor;
    }
  }

  /// A store is whole bytes.
  int min_lanes() const { return is_packed(to_) ? 2 : 1; }

  /// One access on the narrower side, and at most a packet on the wider.
  int max_lanes() const {
    const int lanes = std::min(access_bits_ / std::min(bits_of(from_), bits_of(to_)),
                               packet_bits_ / std::max(bits_of(from_), bits_of(to_)));
    return std::max(lanes, min_lanes());
  }

  const char* strided_kernel() const { return fill_ != nullptr ? "fill" : "copy"; }

  void plan(const IterationSpace& part) {
    const IterationSpace space = part.squeezed();
    if (launcher_.is_worth_counting(space.count())) {
      const std::optional<Tiling> tiling = tiling_of(space, tile(), bits_of(from_), bits_of(to_));
      if (tiling ? try_tiles(space, *tiling) : try_packets(space)) return;
    }
    CopyArguments arguments = arguments_for(space, min_lanes(), space.row_axis());
    launch(*launcher_.cache().get({strided_kernel(), KernelSpec::generic, {}}), arguments);
  }

  /// A cell of a tile has at least 32 bits, and each row has a spare one. Tiles of more than 17 KiB
  /// would leave room for too few groups on a compute unit.
  int tile() const {
    const std::uint64_t room =
        std::min<std::uint64_t>(launcher_.cache().abilities().max_shared_bytes, 17 << 10);
    int side = 64;
    while (std::uint64_t{1} * side * (side + 1) * std::max(bytes_of(from_), 4) > room) side /= 2;
    return side;
  }

  /// Elements of 32 bits make accesses that are wide enough, even one by one.
  static Access tile_access(const TileAxes& axes, DType dtype, int max_lanes) {
    const bool may_shift = axes.is_dense() && (bits_of(dtype) == 8 || bits_of(dtype) == 16);
    return access_for(axes.lanes(max_lanes), max_lanes, may_shift ? axes.extent() : 0);
  }

  bool try_tiles(const IterationSpace& space, const Tiling& tiling) {
    const int side = tile();
    const int bits = bits_of(from_);
    const Access read = tile_access(tiling.rows, from_, std::clamp(access_bits_ / bits, 1, side));
    Access write = tile_access(tiling.columns, to_, std::min(max_lanes(), side));
    // Tiles then overlap by a packet.
    if (write.is_shifted) write.lanes = std::min(write.lanes, side / 8);

    IterationSpace tiles = space;
    for (int axis = 0; axis < space.rank; ++axis) {
      if (tiling.columns.has(axis) || tiling.rows.has(axis)) tiles.extents[axis] = 1;
    }
    tiles = tiles.squeezed();
    if (tiles.count() == 1) tiles.rank = 0;
    const int overlap = write.is_shifted ? write.lanes : 0;
    tiles.add_axis(divide_up(tiling.rows.extent(), side));
    tiles.add_axis(divide_up(tiling.columns.extent() + std::max(overlap - 1, 0), side - overlap));

    const KernelPtr kernel =
        specialised("transpose", space.count(), tiles.rank, read.lanes, write.lanes,
                    {{"TILE", side},
                     {"SOURCE_BITS", bits},
                     {"COLUMN_RANK", tiling.columns.rank()},
                     {"ROW_RANK", tiling.rows.rank()},
                     {"SHIFTED", read.is_shifted},
                     {"PEELED", write.is_shifted}});
    if (!kernel) return false;
    TransposeArguments arguments{0, arguments_for(tiles, 1, tiles.row_axis()),
                                 tiling.columns.arguments(), tiling.rows.arguments(),
                                 space.last_position(source_side) + 1};
    void* const buffers[] = {job_.source.memory, job_.destination.memory};
    launcher_.launch_threads(*kernel, tiles.count() * kernel->group_size(), buffers, arguments);
    return true;
  }

  bool try_packets(const IterationSpace& space) {
    const int row = space.row_axis();
    const auto [begin, end] =
        space.aligned_range(destination_side, max_lanes(), min_packets_to_trim);
    IterationSpace body = space.slice(row, {begin, end});
    const int lanes = body.lanes(destination_side, max_lanes());
    const std::optional<int> channels = channel_axis_of(body);
    if (const int wider = channels ? 0 : spanning_lanes(space, lanes)) {
      return try_spanning_packets(space, wider);
    }
    const bool reads_packets =
        lanes * bits_of(from_) <= packet_bits_ && body.lanes(source_side, lanes) == lanes;
    const KernelPtr kernel = specialised(strided_kernel(), body.count(), body.rank,
                                         reads_packets ? lanes : 1, lanes, {{"SPANS_ROWS", 0}});
    if (!kernel) return false;
    // Neighbouring threads take a pixel's channels, or each plane would read the whole source
    // again.
    if (channels) body.move_axis(*channels, row);
    CopyArguments arguments = arguments_for(body, lanes, channels ? row - 1 : row);
    launch(*kernel, arguments);
    if (begin != 0) plan(space.slice(row, {0, begin}));
    if (end != space.row_length()) plan(space.slice(row, {end, space.row_length()}));
    return true;
  }

  /// The width of packets that span the destination's rows, or 0 if those would not be of use: they
  /// need a destination with no gaps, and each of their lanes finds its own source.
  int spanning_lanes(const IterationSpace& space, int lanes_in_a_row) const {
    if (fill_ != nullptr || space.rank == 1 || lanes_in_a_row * bits_of(to_) >= min_store_bits) {
      return 0;
    }
    const auto& [offset, strides] = space.operands[destination_side];
    std::int64_t count = 1;
    for (int axis = space.rank; axis-- > 0; count *= space.extents[axis]) {
      if (strides[axis] != count) return 0;
    }
    std::int64_t lanes = std::gcd(max_lanes(), offset);
    if (space.extents[0] < min_packets_to_trim * lanes) lanes = std::gcd(lanes, count);
    return lanes > lanes_in_a_row ? static_cast<int>(lanes) : 0;
  }

  bool try_spanning_packets(const IterationSpace& space, int lanes) {
    const std::int64_t extent = space.extents[0];
    const std::int64_t end = extent - (space.count() % lanes != 0 ? extent % lanes : 0);
    const IterationSpace body = space.slice(0, {0, end});
    const KernelPtr kernel =
        specialised("copy", body.count(), body.rank, 1, lanes, {{"SPANS_ROWS", 1}});
    if (!kernel) return false;
    CopyArguments arguments = arguments_for(body, 1, body.row_axis());
    arguments.items /= lanes;
    launch(*kernel, arguments);
    if (end != extent) plan(space.slice(0, {end, extent}));
    return true;
  }

  /// Null until it is worth compiling. Copies are exact, so any kernel gives the same bits.
  KernelPtr specialised(const char* name, std::int64_t count, int rank, int read_lanes, int lanes,
                        std::initializer_list<Constant> more) const {
    KernelSpec spec{name,
                    KernelSpec::specialised,
                    {{"FROM", from_},
                     {"TO", to_},
                     {"CLAMP", job_.clamp},
                     {"READ_LANES", read_lanes},
                     {"LANES", lanes},
                     {"RANK", rank}}};
    spec.constants.insert(spec.constants.end(), more);
    return launcher_.should_specialise(spec, count) ? launcher_.cache().get(spec) : nullptr;
  }

  /// An item is `columns` elements along `column_axis`.
  CopyArguments arguments_for(const IterationSpace& space, int columns, int column_axis) const {
    const auto& [source, destination] =
        std::tie(space.operands[source_side], space.operands[destination_side]);
    CopyArguments arguments{};
    arguments.source_offset = source.offset;
    arguments.destination_offset = destination.offset;
    arguments.source_column_stride = source.strides[column_axis];
    arguments.from = static_cast<std::int32_t>(from_);
    arguments.to = static_cast<std::int32_t>(to_);
    arguments.clamp = job_.clamp ? 1 : 0;
    arguments.lanes = columns;
    arguments.items = 1;
    for (int axis = space.rank; axis-- > 0; ++arguments.rank) {
      const int step = axis == column_axis ? columns : 1;
      const std::int64_t steps = divide_up(space.extents[axis], step);
      const auto stride = [&](const IterationSpace::Operand& side) {
        return static_cast<std::int32_t>(steps > 1 ? side.strides[axis] * step : 0);
      };
      arguments.divisors[arguments.rank] = divisor_of(steps);
      arguments.source_strides[arguments.rank] = stride(source);
      arguments.destination_strides[arguments.rank] = stride(destination);
      arguments.items *= static_cast<std::uint32_t>(steps);
    }
    return arguments;
  }

  void launch(Kernel& kernel, CopyArguments& arguments) const {
    const int bytes = std::max(bytes_of(job_.destination.dtype), 1);
    for (int i = 0; fill_ != nullptr && i < 16; ++i) {
      arguments.pattern[i / 8] |= std::uint64_t{fill_->value[i % bytes]} << i % 8 * 8;
    }
    void* const buffers[] = {job_.source.memory, job_.destination.memory};
    launcher_.launch_threads(kernel, arguments.items,
                             std::span(buffers).last(fill_ != nullptr ? 1 : 2), arguments);
  }

  Launcher launcher_;
  const CopyJob& job_;
  const FillJob* fill_;
  DType from_;
  DType to_;
  int access_bits_ = 0;  ///< In unaligned memory, an access or a packet is one element or byte.
  int packet_bits_ = 0;
};

bool run_fill(KernelCache& kernels, const FillJob& job) {
  const CopyJob copy{.shape = job.shape,
                     .source = job.destination,
                     .destination = job.destination,
                     .stream = job.stream};
  return CopyPlanner(kernels, copy, &job).run();
}

}  // namespace

bool Transfer::try_copy(const CopyJob& job) {
  const Elements& from = job.source;
  const Elements& to = job.destination;
  const std::int64_t count = job.shape.extents[0];
  const int bits = bits_of(to.dtype);
  if (from.dtype != to.dtype || job.clamp || job.shape.rank != 1 || from.offset * bits % 8 != 0 ||
      (count > 1 && (from.strides[0] != 1 || to.strides[0] != 1))) {
    return CopyPlanner(kernels_, job).run();
  }
  const auto bytes = [&](std::uint64_t elements) { return elements * bits / 8; };
  copy_bytes(
      {from.memory, bytes(from.offset), to.memory, bytes(to.offset), bytes(count), job.stream});
  return true;
}

bool Transfer::try_fill(const FillJob& job) { return run_fill(kernels_, job); }

bool try_fill_run(KernelCache& kernels, IStream* stream, const Elements& start, std::int64_t count,
                  std::span<const std::byte> value) {
  constexpr std::int64_t stride = 1;
  FillJob job{.shape = {1, &count},
              .destination = {start.dtype, start.memory, start.offset, &stride},
              .stream = stream};
  std::memcpy(job.value, value.data(), std::min(value.size(), sizeof job.value));
  return run_fill(kernels, job);
}

}  // namespace tenon::gpu
