#include "gpu/planner.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <string_view>
#include <utility>

#include "gpu/piece.hpp"

namespace tenon::gpu {
namespace {

using enum Piece::Side;

/// Builds for higher ranks than this read the rank from their arguments.
constexpr std::size_t most_unrolled_axes = 4;

/// With a shorter side than this, most of a tile's threads would be idle.
constexpr std::int64_t least_tile_side = 16;

/// A row of fewer packets than this is not worth launches for its unaligned ends.
constexpr std::int64_t least_packets_to_trim = 16;

/// With less work than this for each thread, a GPU has too few loads under way to fill its bus.
constexpr int least_store_bits = 64;

/// A store is whole bytes.
int least_write_lanes(const Piece& piece) { return is_packed(piece.to) ? 2 : 1; }

/// Two accesses of aligned memory. In any other, a packet is one element or one byte.
int most_packet_bits(const Piece& piece) {
  return piece.access_bits > 8 ? 2 * piece.access_bits : 8;
}

/// One access on the narrower side, and at most a packet on the wider.
int most_write_lanes(const Piece& piece) {
  const int from = bits_of(piece.from);
  const int to = bits_of(piece.to);
  const int lanes = std::min(piece.access_bits / std::min(from, to),
                             most_packet_bits(piece) / std::max(from, to));
  return std::max(lanes, least_write_lanes(piece));
}

Family strided_kernel(const Piece& piece) { return piece.fills ? Family::fill : Family::copy; }

Variant specialised(Family family, const Piece& piece, int read_lanes, int write_lanes) {
  return {
      .family = family,
      .is_specialised = true,
      .from = piece.from,
      .to = piece.to,
      .clamp = piece.clamp,
      .read_lanes = read_lanes,
      .write_lanes = write_lanes,
      .rank = piece.axes.size() <= most_unrolled_axes ? static_cast<int>(piece.axes.size()) : 0};
}

/// An axis that is walked `step` elements at a time.
Axis axis_of(const Piece::Dimension& dimension, std::int64_t step) {
  const auto extent = static_cast<std::uint32_t>((dimension.extent + step - 1) / step);
  const auto stride = [&](Piece::Side side) {
    return static_cast<std::int32_t>(extent > 1 ? dimension.strides[side] * step : 0);
  };
  return {divisor_of(extent), stride(source), stride(destination)};
}

Launch launch_of(const Variant& variant, const Piece& piece, int column_step, int row_step = 1) {
  Launch launch{variant, {}};
  Arguments& job = launch.arguments;
  job.source_offset = piece.offsets[source];
  job.destination_offset = piece.offsets[destination];
  std::ranges::copy(piece.pattern, job.pattern);
  job.from = static_cast<std::int32_t>(piece.from);
  job.to = static_cast<std::int32_t>(piece.to);
  job.clamp = piece.clamp;
  job.items = 1;
  for (const Piece::Dimension& dimension : piece.axes) {
    const int step = job.rank == 0 ? column_step : job.rank == 1 ? row_step : 1;
    job.axes[job.rank] = axis_of(dimension, step);
    job.items *= job.axes[job.rank++].steps.extent;
  }
  job.columns = static_cast<std::uint32_t>(piece.axes[0].extent);
  job.source_column_stride = piece.axes[0].strides[source];
  if (piece.axes.size() > 1) {
    const Axis rows = axis_of(piece.axes[1], 1);
    job.rows = rows.steps.extent;
    job.source_row_stride = rows.source_stride;
    job.destination_row_stride = rows.destination_stride;
  }
  return launch;
}

/// The axis along which the source runs, if the piece is a transposition into long runs and that
/// axis has at least `least_extent` elements.
std::optional<std::size_t> row_axis_of(const Piece& piece, std::int64_t least_extent) {
  const auto& [columns, strides] = piece.axes[0];
  if (columns < least_tile_side || strides[destination] != 1 || std::abs(strides[source]) <= 1) {
    return std::nullopt;
  }
  for (std::size_t axis = 1; axis < piece.axes.size(); ++axis) {
    const Piece::Dimension& rows = piece.axes[axis];
    if (std::abs(rows.strides[source]) == 1 && rows.extent >= least_extent) return axis;
  }
  return std::nullopt;
}

/// The width of packets that span the destination's rows, or 0 if those would not be of use: they
/// need a destination with no gaps, and each of their lanes finds its own source.
int spanning_lanes(const Piece& piece, int lanes_in_a_row) {
  if (piece.fills || piece.axes.size() == 1 ||
      lanes_in_a_row * bits_of(piece.to) >= least_store_bits)
    return 0;
  std::int64_t count = 1;
  for (const Piece::Dimension& axis : piece.axes) {
    if (axis.strides[destination] != count) return 0;
    count *= axis.extent;
  }
  std::int64_t lanes = std::gcd(most_write_lanes(piece), piece.offsets[destination]);
  if (piece.axes.back().extent < least_packets_to_trim * lanes) lanes = std::gcd(lanes, count);
  return lanes > lanes_in_a_row ? static_cast<int>(lanes) : 0;
}

}  // namespace

PlanLimits limits_from_environment(IHost& host) {
  PlanLimits limits;
  const char* const variable = std::getenv("TENON_SPECIALISE_AFTER");
  const std::string_view text = variable != nullptr ? variable : "";
  std::int64_t elements = -1;
  if (std::from_chars(text.begin(), text.end(), elements).ptr == text.end() && elements >= 0) {
    limits.specialise_after = elements;
  } else if (!text.empty()) {
    host.log(LogLevel::warn, "TENON_SPECIALISE_AFTER is not a number of elements, and is ignored");
  }
  return limits;
}

std::optional<ByteCopy> as_byte_copy(const CopyJob& job) {
  const Elements& from = job.source;
  const Elements& to = job.destination;
  const std::int64_t count = job.shape.extents[0];
  const int bits = bits_of(to.dtype);
  if (from.dtype != to.dtype || job.clamp || job.shape.rank != 1 || from.offset * bits % 8 != 0 ||
      (count > 1 && (from.strides[0] != 1 || to.strides[0] != 1))) {
    return std::nullopt;
  }
  const auto bytes = [&](std::uint64_t elements) { return elements * bits / 8; };
  return ByteCopy{from.memory,      bytes(from.offset), to.memory,
                  bytes(to.offset), bytes(count),       job.stream};
}

std::vector<Launch> Planner::plan(const CopyJob& job, bool is_aligned) {
  Launches launches;
  add(Piece(job, is_aligned), launches);
  return launches;
}

std::vector<Launch> Planner::plan(const FillJob& job, bool is_aligned) {
  Launches launches;
  add(Piece(job, is_aligned), launches);
  return launches;
}

void Planner::add(const Piece& piece, Launches& launches) {
  if (try_cut(piece, launches)) return;
  const std::optional<std::size_t> row_axis = row_axis_of(piece, least_tile_side);
  if (row_axis ? try_tiles(piece, *row_axis, launches) : try_packets(piece, launches)) return;
  launches.push_back(launch_of({strided_kernel(piece)}, piece, least_write_lanes(piece)));
}

bool Planner::try_cut(const Piece& piece, Launches& launches) {
  // The destination's elements are distinct, so the spans bound their number too.
  std::int64_t reach = 1;
  std::optional<std::size_t> widest;
  for (std::size_t axis = 0; axis < piece.axes.size(); ++axis) {
    reach += piece.span(axis);
    const bool can_be_cut = piece.axes[axis].extent > (axis == 0 ? least_write_lanes(piece) : 1);
    if (can_be_cut && (!widest || piece.span(axis) > piece.span(*widest))) widest = axis;
  }
  if (reach <= limits_.launch_elements || !widest) return false;
  // Cutting at a power of two keeps both parts aligned.
  const std::int64_t extent = piece.axes[*widest].extent;
  const auto first = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(extent - 1));
  add(piece.slice(*widest, 0, first), launches);
  add(piece.slice(*widest, first, extent - first), launches);
  return true;
}

bool Planner::try_tiles(const Piece& piece, std::size_t row_axis, Launches& launches) {
  const int bits = bits_of(piece.from);
  Variant variant =
      specialised(Family::transpose, piece,
                  piece.lanes(source, row_axis, std::max(piece.access_bits / bits, 1)),
                  piece.lanes(destination, 0, most_write_lanes(piece)));
  variant.tile = bits <= 32 ? 64 : 32;
  if (!tally_.earns(variant.key(), piece.count())) return false;
  Piece turned = piece;
  std::swap(turned.axes[1], turned.axes[row_axis]);
  launches.push_back(launch_of(variant, turned, variant.tile, variant.tile));
  return true;
}

bool Planner::try_packets(const Piece& piece, Launches& launches) {
  const std::int64_t extent = piece.axes[0].extent;
  const int pitch = piece.pitch(destination, 0, most_write_lanes(piece));
  const bool trims = extent >= least_packets_to_trim * pitch;
  const std::int64_t head = trims ? -piece.offsets[destination] & (pitch - 1) : 0;
  const std::int64_t tail = trims ? (extent - head) % pitch : 0;
  const Piece body = piece.slice(0, head, extent - head - tail);

  const int lanes = body.lanes(destination, 0, pitch);
  const std::optional<std::size_t> channels = row_axis_of(body, 2);
  if (const int wider = channels ? 0 : spanning_lanes(piece, lanes)) {
    return try_spanning_packets(piece, wider, launches);
  }
  const bool fits = lanes * bits_of(piece.from) <= most_packet_bits(piece);
  const int read_lanes = fits && body.lanes(source, 0, lanes) == lanes ? lanes : 1;
  const Variant variant = specialised(strided_kernel(piece), body, read_lanes, lanes);
  if (!tally_.earns(variant.key(), body.count())) return false;
  Axis* const axes = launches.emplace_back(launch_of(variant, body, lanes)).arguments.axes;
  // Neighbouring threads take a pixel's channels, or each plane would read the whole source again.
  if (channels) std::rotate(axes, axes + *channels, axes + *channels + 1);
  if (head != 0) add(piece.slice(0, 0, head), launches);
  if (tail != 0) add(piece.slice(0, extent - tail, tail), launches);
  return true;
}

bool Planner::try_spanning_packets(const Piece& piece, int lanes, Launches& launches) {
  const std::size_t outer = piece.axes.size() - 1;
  const std::int64_t extent = piece.axes[outer].extent;
  const std::int64_t tail = piece.count() % lanes != 0 ? extent % lanes : 0;
  const Piece body = piece.slice(outer, 0, extent - tail);
  Variant variant = specialised(Family::copy, body, 1, lanes);
  variant.spans_rows = true;
  if (!tally_.earns(variant.key(), body.count())) return false;
  launches.emplace_back(launch_of(variant, body, 1)).arguments.items /= lanes;
  if (tail != 0) add(piece.slice(outer, extent - tail, tail), launches);
  return true;
}

}  // namespace tenon::gpu
