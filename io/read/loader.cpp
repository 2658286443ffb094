#include "read/loader.hpp"

#include <array>

#include "read/reader.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon::io {
namespace {

/// One thread's part of a load.
class Loader {
 public:
  Loader(const Catalog& catalog, std::span<const Delivery> deliveries, ResourcePtr pinned)
      : deliveries_(deliveries), reader_(catalog), pinned_(std::move(pinned)) {}

  void load(const Batch& batch) {
    reader_.read_ahead(*deliveries_[batch.pieces.front().index].record,
                       *deliveries_[batch.pieces.back().index].record);
    for (const Piece& piece : batch.pieces) load(deliveries_[piece.index], piece);
  }

 private:
  void load(const Delivery& delivery, const Piece& piece) {
    const Tensor& to = delivery.destination;
    const DType stored = delivery.record->carrier();
    const std::size_t bytes = piece.bytes(stored);
    if (to.dtype() == stored && is_plain_memory(to)) {
      read(delivery, piece, to.mutable_bytes().subspan(piece.start_byte(stored), bytes));
    } else if (to.dtype() == stored && pinned_ && bytes > host_piece_bytes && is_flat(to)) {
      upload(delivery, piece);
    } else {
      const std::span<std::byte> room = scratch_.get(bytes);
      read(delivery, piece, room);
      copy_to_piece(room, stored, to, piece);
    }
  }

  /// Reads into one pinned buffer while the other is on the bus.
  void upload(const Delivery& delivery, const Piece& piece) {
    const DType dtype = delivery.destination.dtype();
    std::swap(stages_[0], stages_[1]);
    if (!stages_[0].defined()) stages_[0] = empty({large_piece_bytes}, DType::u8, {}, pinned_);
    const Tensor stage = stages_[0].slice(0, 0, static_cast<std::int64_t>(piece.bytes(dtype)));
    read(delivery, piece, stage.mutable_bytes());  // Waits for the buffer's last upload.
    copy_async(stage.bitcast(dtype),
               delivery.destination.view({-1}).slice(0, piece.first, piece.first + piece.count));
  }

  void read(const Delivery& delivery, const Piece& piece, std::span<std::byte> room) {
    if (!delivery.selection.defined()) return reader_.read(*delivery.record, piece, room);
    reader_.read(*delivery.record, delivery.selection, piece, room);
  }

  std::span<const Delivery> deliveries_;
  Reader reader_;
  Scratch scratch_;
  ResourcePtr pinned_;
  std::array<Tensor, 2> stages_;
};

}  // namespace

Delivery::Delivery(const Record& from, Tensor to, Tensor chosen)
    : record(&from), destination(std::move(to)), selection(std::move(chosen)) {
  for (int axis = 0; selection.defined() && axis < selection.rank(); ++axis) {
    if (selection.strides()[axis] >= 0) continue;
    selection = selection.flip({axis});
    destination = destination.flip({axis});
  }
  if (!from.encoding->column_major) return;
  destination = reverse_axes(destination);
  if (selection.defined()) selection = reverse_axes(selection);
}

void deliver(const Catalog& catalog, std::span<const Delivery> deliveries, Device device,
             const ProgressCallback& progress) {
  const auto extent_at = [&](std::size_t index) {
    const Record& record = *deliveries[index].record;
    const Tensor& to = deliveries[index].destination;
    // Two threads must not write the halves of one byte.
    const bool shares_bytes = is_packed(to.dtype()) && !is_flat(to);
    return Extent{index, to.numel(), record.carrier(), to.dtype(),
                  record.is_zipped() || shares_bytes};
  };
  std::uint64_t total_bytes = 0;
  bool is_plain = true;
  for (const Delivery& delivery : deliveries) {
    total_bytes += storage_bytes(delivery.record->carrier(), delivery.destination.numel());
    is_plain = is_plain && is_plain_memory(delivery.destination);
  }

  const Stream stream = Stream::current(device);
  const ResourcePtr pinned = device.memory_resource(MemoryKind::pinned);
  const Pace pace = pace_for(catalog, is_plain ? host_piece_bytes : large_piece_bytes);
  Meter meter(catalog.label, progress, total_bytes);
  run_batches(deliveries.size(), extent_at, pace, meter, [&](IBatches& batches) {
    const StreamScope scope(stream);
    Loader loader(catalog, deliveries, pinned);
    while (const Batch* batch = batches.next()) loader.load(*batch);
  });
  meter.finish();
}

}  // namespace tenon::io
