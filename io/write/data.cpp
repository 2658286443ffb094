#include <algorithm>

#include "transfer/parts.hpp"
#include "write/formats.hpp"

namespace tenon::io {

void write_data(const WriteJob& job, const AtomicFile& file, std::uint64_t start,
                std::span<const std::uint32_t> order) {
  const IContents& contents = job.contents;
  const auto extent_at = [&](std::size_t position) {
    return contents.item(order[position]).extent;
  };
  run_batches(order.size(), extent_at, contents.pace(), job.meter, [&](IBatches& batches) {
    const std::unique_ptr<Producer> producer = contents.producer();
    Scratch scratch;
    while (const Batch* batch = batches.next()) {
      producer->expect(*batch);
      const std::span<std::byte> whole = scratch.get(batch->bytes);
      if (batch->pieces.size() == 1) {
        file.write(start + batch->position, producer->produce(batch->pieces.front(), whole));
        continue;
      }
      std::size_t filled = 0;
      for (const Piece& piece : batch->pieces) {
        const auto room = whole.subspan(filled, contents.item(piece.index).bytes());
        const std::span<const std::byte> bytes = producer->produce(piece, room);
        if (bytes.data() != room.data()) std::copy(bytes.begin(), bytes.end(), room.begin());
        filled += room.size();
      }
      file.write(start + batch->position, whole);
    }
  });
}

}  // namespace tenon::io
