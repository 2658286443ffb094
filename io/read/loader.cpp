#include "read/loader.hpp"

#include <array>

#include "read/prefaulter.hpp"
#include "read/reader.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon::io {
namespace {

/// One thread's part of a load.
class Loader {
 public:
  Loader(const Catalog& catalog, std::span<const TensorRead> reads, const RangeCheck* range,
         Prefaulter& prefaulter, ResourcePtr pinned)
      : reads_(reads),
        range_(range),
        prefaulter_(prefaulter),
        reader_(catalog),
        pinned_(std::move(pinned)) {}

  void load(const Batch& batch) {
    reader_.read_ahead(*reads_[batch.chunks.front().index].record,
                       *reads_[batch.chunks.back().index].record);
    for (const Chunk& chunk : batch.chunks) load(reads_[chunk.index], chunk);
  }

 private:
  void load(const TensorRead& job, const Chunk& chunk) {
    const Tensor& to = job.destination;
    const DType stored = job.record->storage_dtype();
    const std::size_t bytes = chunk.bytes(stored);
    prefaulter_.populate(to, chunk);
    if (to.dtype() == stored && is_plain_memory(to)) {
      read(job, chunk, to.mutable_bytes().subspan(chunk.start_byte(stored), bytes));
    } else if (to.dtype() == stored && pinned_ && bytes > host_chunk_bytes && is_flat(to)) {
      upload(job, chunk);
    } else {
      const std::span<std::byte> buffer = scratch_.get(bytes);
      read(job, chunk, buffer);
      if (range_ != nullptr && to.dtype() != stored) {
        range_->check(*job.record, buffer, storage_bytes(stored, to.numel()));
      }
      copy_to_chunk(buffer, stored, to, chunk);
    }
  }

  /// Reads into one pinned buffer while the other is on the bus.
  void upload(const TensorRead& job, const Chunk& chunk) {
    const DType dtype = job.destination.dtype();
    std::swap(stages_[0], stages_[1]);
    if (!stages_[0].defined()) stages_[0] = empty({large_chunk_bytes}, DType::u8, {}, pinned_);
    const Tensor stage = stages_[0].slice(0, 0, static_cast<std::int64_t>(chunk.bytes(dtype)));
    read(job, chunk, stage.mutable_bytes());  // Waits for the buffer's last upload.
    copy_async(stage.bitcast(dtype),
               job.destination.view({-1}).slice(0, chunk.first, chunk.first + chunk.count));
  }

  void read(const TensorRead& job, const Chunk& chunk, std::span<std::byte> buffer) {
    if (!job.selection.defined()) return reader_.read(*job.record, chunk, buffer);
    reader_.read(*job.record, job.selection, chunk, buffer);
  }

  std::span<const TensorRead> reads_;
  const RangeCheck* range_;
  Prefaulter& prefaulter_;
  Reader reader_;
  Scratch scratch_;
  ResourcePtr pinned_;
  std::array<Tensor, 2> stages_;
};

}  // namespace

TensorRead::TensorRead(const Record& from, Tensor to, Tensor chosen)
    : record(&from), destination(std::move(to)), selection(std::move(chosen)) {
  for (int axis = 0; selection.defined() && axis < selection.rank(); ++axis) {
    if (selection.strides()[axis] >= 0) continue;
    selection = selection.flip({axis});
    destination = destination.flip({axis});
  }
  if (!from.is_strided()) return;
  const bool is_whole = !selection.defined();
  if (is_whole) selection = layout_view_of(from);
  const Shape order = file_order_of(selection);
  destination = destination.permute(order);
  selection = selection.permute(order);
  if (is_whole && selection.is_contiguous()) selection = Tensor();
}

void read_tensors(const Catalog& catalog, std::span<const TensorRead> reads,
                  Destinations destinations, Device device, const RangeCheck* range,
                  const ProgressCallback& progress) {
  const auto transfer_at = [&](std::size_t index) {
    const Record& record = *reads[index].record;
    const Tensor& to = reads[index].destination;
    // Two threads must not write the halves of one byte.
    const bool shares_bytes = is_packed(to.dtype()) && !is_flat(to);
    return Transfer{index, to.numel(), record.storage_dtype(), to.dtype(),
                    record.is_zipped() || shares_bytes};
  };
  std::uint64_t total_bytes = 0;
  bool is_plain = true;
  for (const TensorRead& job : reads) {
    total_bytes += storage_bytes(job.record->storage_dtype(), job.destination.numel());
    is_plain = is_plain && is_plain_memory(job.destination);
  }

  const Stream stream = Stream::current(device);
  const ResourcePtr pinned = device.memory_resource(MemoryKind::pinned);
  const ChunkPolicy policy =
      chunk_policy_for(catalog, is_plain ? host_chunk_bytes : large_chunk_bytes);
  ProgressReporter reporter(catalog.label, progress, total_bytes);
  Prefaulter prefaulter(destinations == Destinations::newly_allocated ? reads : reads.first(0));
  run_batches(reads.size(), transfer_at, policy, reporter, [&](IBatches& batches) {
    const StreamScope scope(stream);
    Loader loader(catalog, reads, range, prefaulter, pinned);
    while (const Batch* batch = batches.next()) loader.load(*batch);
  });
  reporter.finish();
}

}  // namespace tenon::io
