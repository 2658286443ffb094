#include <algorithm>

#include "transfer/parts.hpp"
#include "write/formats.hpp"

namespace tenon::io {

void write_data(const WriteJob& job, const AtomicFile& file, const DataLayout& layout) {
  const IContents& contents = job.contents;
  const auto transfer_at = [&](std::size_t position) {
    return contents.item(layout.order[position]).transfer;
  };
  const auto work = [&](IBatches& batches) {
    const std::unique_ptr<Producer> producer = contents.producer();
    Scratch scratch;
    while (const Batch* batch = batches.next()) {
      producer->expect(*batch);
      const std::span<std::byte> whole = scratch.get(batch->bytes);
      // Neighbours share a write, as long as their elements are aligned in the buffer.
      std::uint64_t start = 0;
      std::size_t filled = 0;
      for (const Chunk& chunk : batch->chunks) {
        const DType dtype = contents.item(chunk.index).transfer.dtype;
        const std::uint64_t offset = layout.offset_of(chunk.index) + chunk.start_byte(dtype);
        if (offset != start + filled || filled % storage_bytes(dtype, 1) != 0) {
          file.write(std::exchange(start, offset), whole.first(std::exchange(filled, 0)));
        }
        const std::span<std::byte> buffer = whole.subspan(filled, chunk.bytes(dtype));
        const std::span<const std::byte> bytes = producer->produce(chunk, buffer);
        if (batch->chunks.size() == 1) {
          file.write(offset, bytes);
          continue;
        }
        if (bytes.data() != buffer.data()) std::ranges::copy(bytes, buffer.begin());
        filled += buffer.size();
      }
      file.write(start, whole.first(filled));
    }
  };
  run_batches(layout.order.size(), transfer_at, contents.chunk_policy(), job.reporter, work);
}

}  // namespace tenon::io
