#include <algorithm>

#include "transfer/parts.hpp"
#include "write/formats.hpp"

namespace tenon::io {

void write_data(const WriteJob& job, const AtomicFile& file, std::uint64_t start,
                std::span<const std::uint32_t> order) {
  const IContents& contents = job.contents;
  const auto transfer_at = [&](std::size_t position) {
    return contents.item(order[position]).transfer;
  };
  run_batches(
      order.size(), transfer_at, contents.chunk_policy(), job.reporter, [&](IBatches& batches) {
        const std::unique_ptr<Producer> producer = contents.producer();
        Scratch scratch;
        while (const Batch* batch = batches.next()) {
          producer->expect(*batch);
          const std::span<std::byte> whole = scratch.get(batch->bytes);
          if (batch->chunks.size() == 1) {
            file.write(start + batch->position, producer->produce(batch->chunks.front(), whole));
            continue;
          }
          std::size_t filled = 0;
          for (const Chunk& chunk : batch->chunks) {
            const auto buffer = whole.subspan(filled, contents.item(chunk.index).bytes());
            const std::span<const std::byte> bytes = producer->produce(chunk, buffer);
            if (bytes.data() != buffer.data())
              std::copy(bytes.begin(), bytes.end(), buffer.begin());
            filled += buffer.size();
          }
          file.write(start + batch->position, whole);
        }
      });
}

}  // namespace tenon::io
