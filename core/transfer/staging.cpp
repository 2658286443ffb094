// A chunk is fetched from the source's device into a ring, converted and laid out by the host, and
// sent from another ring to the destination's device. An end that the host can reach skips its
// step.
#include "transfer/staging.hpp"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <optional>
#include <utility>

#include "tenon/dtype.hpp"
#include "transfer/nibbles.hpp"
#include "transfer/staging_ring.hpp"
#include "transfer/steps.hpp"

namespace tenon::detail {
namespace {

/// Below this, converting on the host is quicker than launching a kernel.
constexpr std::int64_t min_kernel_bytes = 256 << 10;

/// Fetching this many unwanted bytes costs about as much as one more call.
constexpr std::int64_t bytes_per_call = 2048;

/// One end of the copy.
struct Endpoint {
  explicit Endpoint(const Side& side)
      : device(side.storage->device),
        is_remote(!side.storage->traits->host_accessible),
        has_kernels(handles(side.dtype) && handles(unpacked(side.dtype))),
        bus_dtype(side.dtype),
        ring(device) {}

  bool handles(DType dtype) const {
    return (device.properties.native_dtypes & dtype_bit(dtype)) != 0;
  }

  /// Counted once for the whole copy.
  void fall_back(const char* direction, DType dtype) {
    if (!std::exchange(has_fallen_back, true)) {
      device.fall_back(
          Fallback::strided_transfer, "copy",
          std::string(direction) + " of " + std::string(name_of(dtype)) + " with gaps");
    }
  }

  DeviceState& device;
  const bool is_remote;
  bool has_kernels;
  bool has_fallen_back = false;
  DType bus_dtype;  ///< What crosses the bus.
  StagingRing ring;
  Storage::Ptr scratch;
  std::int64_t scratch_bytes = 0;
};

Storage& device_scratch(Endpoint& end, std::int64_t bytes) {
  if (end.scratch_bytes < bytes) {
    end.scratch = nullptr;
    end.scratch = Storage::scratch(end.device, bytes);
    end.scratch_bytes = bytes;
  }
  return *end.scratch;
}

/// Where `side` lies in a slot that mirrors the bytes of `span`.
Location mirrored(const Side& side, ByteRange span, Storage& slot) {
  const std::int64_t skipped =
      is_packed(side.dtype) ? 2 * span.begin : span.begin / byte_of(side.dtype, 1);
  return {&slot, side.dtype, side.offset - skipped};
}

/// The axis along which `side` steps farthest, or else the outermost.
int widest_axis(const CopyCommand& copy, const Side& side) {
  int widest = 0;
  for (int axis = 1; axis < copy.rank; ++axis) {
    if (std::abs(side.strides[axis]) > std::abs(side.strides[widest])) widest = axis;
  }
  return widest;
}

/// Along the axis on which `side` steps farthest, at an even item where there is one.
std::pair<CopyCommand, CopyCommand> halves(const CopyCommand& copy, const Side& side) {
  const int axis = widest_axis(copy, side);
  const std::int64_t extent = copy.extents[axis];
  const std::int64_t half = extent > 2 ? (extent / 2 + 1) & ~std::int64_t{1} : 1;
  return {copy.slice(axis, 0, half), copy.slice(axis, half, extent - half)};
}

/// The distinct elements of a part's source, with no gaps.
struct Gathered {
  DType dtype;
  Compact layout;
  std::int64_t bytes;

  /// `part`, reading them from the start of `storage`.
  CopyCommand as_source_of(const CopyCommand& part, Storage& storage) const {
    return part.from({&storage, dtype, layout.offset}, layout.strides);
  }
};

class StagedCopy {
 public:
  explicit StagedCopy(const CopyCommand& copy) : from_(copy.source), to_(copy.destination) {
    const DType source = copy.source.dtype;
    const DType destination = copy.destination.dtype;
    // The narrower dtype crosses the bus, if the device can convert it.
    if (copy.count() * bits_of(source) / 8 >= min_kernel_bytes) {
      if (bits_of(destination) < bits_of(source) && from_.handles(destination))
        from_.bus_dtype = destination;
      if (bits_of(source) < bits_of(destination) && to_.handles(source)) to_.bus_dtype = source;
    }
    chunk_count_ =
        StagingRing::slot_bytes * 8 / std::max({bits_of(source), bits_of(destination), 8});
  }

  void run(const CopyCommand& copy) {
    move(copy);
    while (!fetched_.empty()) deliver_oldest();
  }

  /// Gathers each chunk on one device, sends it as bytes, and spreads it on the other.
  bool relay(const CopyCommand& part) {
    if (!from_.has_kernels || !to_.has_kernels || !part.writes_whole_bytes()) return false;
    if (part.count() > chunk_count_) {
      const auto [first, second] = halves(part, part.destination);
      return relay(first) && relay(second);
    }
    const std::optional<Gathered> chunk = gather(part);
    if (!chunk) return false;
    Storage& arrived = device_scratch(to_, chunk->bytes);
    const CopyCommand bytes(chunk->bytes, {from_.scratch.get(), DType::u8, 0},
                            {&arrived, DType::u8, 0}, false);
    return try_peer_copy(bytes) && try_copy(to_.device, chunk->as_source_of(part, arrived));
  }

 private:
  /// Halves `part` until it fits a slot.
  void move(const CopyCommand& part) {
    const Side* too_large = nullptr;
    if (part.count() > chunk_count_) too_large = to_.is_remote ? &part.destination : &part.source;
    if (too_large == nullptr && from_.is_remote && !from_.has_kernels &&
        is_packed(part.source.dtype) && !is_worth_mirroring(part.reading_source())) {
      too_large = &part.source;
    }
    if (too_large == nullptr && to_.is_remote && !part.writes_whole_bytes() &&
        !is_worth_mirroring(part)) {
      too_large = &part.destination;
    }
    if (too_large != nullptr) {
      const auto [first, second] = halves(part, *too_large);
      move(first);
      return move(second);
    }
    if (!from_.is_remote) return deliver(part);
    if (fetched_.size() + 1 >= StagingRing::slot_count) deliver_oldest();
    if (!fetch(part)) move(part);
  }

  /// Whether the span of the copy's destination fits a slot, and is not mostly gaps.
  static bool is_worth_mirroring(const CopyCommand& copy) {
    const std::int64_t span = copy.bytes(copy.destination).size();
    const std::int64_t payload = storage_bytes(copy.destination.dtype, copy.count());
    const std::int64_t runs = copy.count() / copy.run_length();
    return span <= StagingRing::slot_bytes && span - payload <= runs * bytes_per_call;
  }

  /// Queues the download. False if the device declined a kernel, and the part must be cut again.
  bool fetch(const CopyCommand& part) {
    const CopyCommand read = part.reading_source();
    const Side& source = part.source;
    const bool is_dense = read.is_dense(read.destination);
    if (from_.has_kernels && (!is_dense || from_.bus_dtype != source.dtype))
      return fetch_packed(part);
    if (!is_dense) from_.fall_back("a download", source.dtype);

    if (is_dense || is_worth_mirroring(read)) {
      const ByteRange span = part.bytes(source);
      Storage& slot = from_.ring.next(span.size());
      transfer({Direction::download, source.storage, span, &slot, 0});
      fetched_.push_back(part.from(mirrored(source, span, slot), source.strides));
      return true;
    }
    Storage& slot = from_.ring.next(storage_bytes(source.dtype, read.count()));
    read.for_each_run([&](std::int64_t local, std::int64_t remote, std::int64_t count) {
      transfer({Direction::download, source.storage,
                bytes_of(source.dtype, remote, remote + count - 1), &slot,
                byte_of(source.dtype, local)});
    });
    const Compact layout = part.compact_source();
    fetched_.push_back(part.from({&slot, source.dtype, layout.offset}, layout.strides));
    return true;
  }

  /// Has the device close the gaps, and perhaps narrow the dtype, in its scratch memory. Nothing if
  /// it declines.
  std::optional<Gathered> gather(const CopyCommand& part) {
    const Compact layout = part.compact_source();
    DType bus_dtype = from_.bus_dtype;
    if (!part.compacting_source({nullptr, bus_dtype, 0}, layout).writes_whole_bytes()) {
      bus_dtype = unpacked(part.source.dtype);
    }
    const std::int64_t bytes = storage_bytes(bus_dtype, layout.count);
    CopyCommand pack =
        part.compacting_source({&device_scratch(from_, bytes), bus_dtype, 0}, layout);
    pack.clamp = part.clamp && bus_dtype == part.destination.dtype;
    if (!try_copy(from_.device, pack)) return std::nullopt;
    return Gathered{bus_dtype, layout, bytes};
  }

  bool fetch_packed(const CopyCommand& part) {
    const std::optional<Gathered> chunk = gather(part);
    if (!chunk) return from_.has_kernels = false;
    Storage& slot = from_.ring.next(chunk->bytes);
    transfer({Direction::download, from_.scratch.get(), {0, chunk->bytes}, &slot, 0});
    fetched_.push_back(chunk->as_source_of(part, slot));
    return true;
  }

  void deliver_oldest() {
    from_.ring.wait_for(*fetched_.front().source.storage);
    deliver(fetched_.front());
    fetched_.pop_front();
  }

  /// The host can reach the source of `part`.
  void deliver(const CopyCommand& part) {
    if (!to_.is_remote) return write_on_host(part);
    if (!part.writes_whole_bytes()) return send_merged(part);
    const Side& destination = part.destination;
    // Only the source's layout may have kept the axes from merging.
    const bool is_dense =
        std::equal(destination.strides.begin(), destination.strides.begin() + part.rank,
                   part.dense_strides().begin());
    const bool is_narrower =
        to_.bus_dtype != destination.dtype && !(is_packed(to_.bus_dtype) && part.count() % 2 != 0);
    if (to_.has_kernels && (!is_dense || is_narrower)) {
      if (send_packed(part, is_narrower ? to_.bus_dtype : destination.dtype)) return;
      to_.has_kernels = false;
    }
    if (!is_dense) to_.fall_back("an upload", destination.dtype);
    Storage& slot = to_.ring.next(storage_bytes(destination.dtype, part.count()));
    const Location packed{&slot, destination.dtype, 0};
    write_on_host(part.to(packed, part.dense_strides()));
    send_runs(part.from(packed, part.dense_strides()));
  }

  /// Only the bytes that hold destination elements: others may be writing to the rest.
  static void send_runs(const CopyCommand& part) {
    const DType dtype = part.destination.dtype;
    part.for_each_run([&](std::int64_t local, std::int64_t remote, std::int64_t count) {
      transfer({Direction::upload, part.destination.storage,
                bytes_of(dtype, remote, remote + count - 1), part.source.storage,
                byte_of(dtype, local)});
    });
  }

  /// Has the device spread the elements, and perhaps widen them. False if it declines.
  bool send_packed(const CopyCommand& part, DType bus_dtype) {
    const std::int64_t bytes = storage_bytes(bus_dtype, part.count());
    Storage& slot = to_.ring.next(bytes);
    CopyCommand pack = part.to({&slot, bus_dtype, 0}, part.dense_strides());
    pack.clamp = part.clamp && bus_dtype == part.destination.dtype;
    write_on_host(pack);
    Storage& scratch = device_scratch(to_, bytes);
    transfer({Direction::upload, &scratch, {0, bytes}, &slot, 0});
    return try_copy(to_.device, part.from({&scratch, bus_dtype, 0}, part.dense_strides()));
  }

  /// Reads the bytes that the elements share with others, and writes them back.
  void send_merged(const CopyCommand& part) {
    const Side& destination = part.destination;
    const ByteRange span = part.bytes(destination);
    Storage& slot = to_.ring.next(span.size());
    transfer({Direction::download, destination.storage, span, &slot, 0});
    const Location mirror = mirrored(destination, span, slot);
    write_on_host(part.to(mirror, destination.strides));
    send_runs(part.from(mirror, destination.strides));
  }

  Endpoint from_;
  Endpoint to_;
  std::int64_t chunk_count_;
  std::deque<CopyCommand>
      fetched_;  ///< Their sources are slots, whose downloads may still be queued.
};

}  // namespace

void copy_in_stages(const CopyCommand& copy) { StagedCopy(copy).run(copy); }
bool try_relay(const CopyCommand& copy) { return StagedCopy(copy).relay(copy); }

}  // namespace tenon::detail
