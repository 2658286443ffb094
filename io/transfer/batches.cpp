#include "transfer/batches.hpp"

#include <algorithm>
#include <mutex>

#include "errors.hpp"
#include "tenon/parallel.hpp"

namespace tenon::io {
namespace {

constexpr std::size_t buffer_budget = 96 << 20;

/// What a thread takes at a time. Much less, and threads would fault in the same huge pages.
constexpr std::size_t task_bytes = 4 << 20;

/// Above this, a system call of its own is cheaper than a second pass over the bytes.
constexpr std::size_t small_tensor_bytes = 32 << 10;

/// A chunk has a cost however few its bytes are.
constexpr std::size_t max_batch_chunks = 256;

constexpr std::uint64_t report_bytes = 4 << 20;

/// A batch of small tensors, or a range of a large one that its thread cuts into chunks.
struct Task {
  std::size_t number = 0;
  Batch batch;
  DType dtype = DType::u8;
  std::int64_t chunk_elements = 0;
  std::int64_t end = 0;  ///< Of the range. 0 for small tensors.
};

/// Hands the work out in order, so that the disk sees one stream rather than one per thread. It
/// keeps no list, whose memory would grow with the job.
class TaskQueue {
 public:
  TaskQueue(std::size_t count, const std::function<Transfer(std::size_t)>& transfer_at,
            const ChunkPolicy& policy)
      : count_(count), transfer_at_(transfer_at), policy_(policy) {}

  /// False when no work is left.
  bool take(Task& task) {
    const std::scoped_lock lock(mutex_);
    task.number = tasks_++;
    task.end = 0;
    Batch& batch = task.batch;
    batch.chunks.clear();
    batch.bytes = 0;
    for (std::size_t filled = 0; tensor_ < count_; ++tensor_) {
      const Transfer transfer = transfer_at_(tensor_);
      const std::size_t bytes = storage_bytes(transfer.widest(), transfer.count);
      if (bytes > small_tensor_bytes) {
        if (batch.chunks.empty()) take_range(transfer, task);
        break;
      }
      filled += bytes;
      if (filled > host_chunk_bytes || batch.chunks.size() == max_batch_chunks) break;
      if (bytes == 0) continue;
      batch.chunks.push_back({transfer.index, 0, transfer.count});
      batch.bytes += batch.chunks.back().bytes(transfer.dtype);
    }
    return !batch.chunks.empty();
  }

  bool is_abandoned(const Task& task) const { return task.number > first_failed_; }

  /// Keeps the earliest failure, so that the error does not depend on the timing of threads.
  void record_failure(const Task& task) {
    const std::scoped_lock lock(mutex_);
    if (task.number >= first_failed_) return;
    first_failed_ = task.number;
    error_ = std::current_exception();
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void take_range(const Transfer& transfer, Task& task) {
    task.dtype = transfer.dtype;
    task.chunk_elements = transfer.chunk_elements(policy_);
    const std::int64_t max_elements =
        transfer.chunk_elements({std::max(policy_.chunk_bytes, task_bytes)});
    task.end =
        transfer.is_serial ? transfer.count : std::min(transfer.count, element_ + max_elements);
    task.batch.chunks.push_back({transfer.index, element_, 0});
    element_ = task.end == transfer.count ? 0 : task.end;
    if (element_ == 0) ++tensor_;
  }

  std::size_t count_;
  const std::function<Transfer(std::size_t)>& transfer_at_;
  ChunkPolicy policy_;
  std::mutex mutex_;
  std::size_t tasks_ = 0;
  std::size_t tensor_ = 0;
  std::int64_t element_ = 0;
  std::atomic<std::size_t> first_failed_ = SIZE_MAX;
  std::exception_ptr error_;
};

class ThreadBatches final : public IBatches {
 public:
  ThreadBatches(TaskQueue& queue, ProgressReporter& reporter)
      : queue_(queue), reporter_(reporter) {}

  const Task& task() const { return task_; }

  const Batch* next() override {
    Batch& batch = task_.batch;
    reporter_.add(batch.bytes);
    if (!has_chunk_left() && !queue_.take(task_)) return nullptr;
    if (queue_.is_abandoned(task_)) return nullptr;
    if (has_chunk_left()) {
      Chunk& chunk = batch.chunks.front();
      chunk.first += chunk.count;
      chunk.count = std::min(task_.chunk_elements, task_.end - chunk.first);
      batch.bytes = chunk.bytes(task_.dtype);
    }
    return &batch;
  }

 private:
  bool has_chunk_left() const {
    const std::vector<Chunk>& chunks = task_.batch.chunks;
    return task_.end != 0 && chunks.front().first + chunks.front().count < task_.end;
  }

  TaskQueue& queue_;
  ProgressReporter& reporter_;
  Task task_;
};

}  // namespace

ProgressReporter::ProgressReporter(const std::string& label, const ProgressCallback& callback,
                                   std::uint64_t total_bytes)
    : label_(label), callback_(callback), total_bytes_(total_bytes) {
  report(0);
}

void ProgressReporter::report(std::uint64_t done_bytes) const {
  if (callback_ && !callback_({done_bytes, total_bytes_})) fail<Cancelled>(label_, "cancelled");
}

void ProgressReporter::add(std::uint64_t bytes) {
  if (!callback_) return;
  if (is_stopped_) std::rethrow_exception(error_);
  done_bytes_ += bytes;
  // No thread waits for the callback, which may itself be waiting for the pool.
  if (is_reporting_.exchange(true)) return;
  const std::uint64_t done = done_bytes_;
  if (done - reported_bytes_ >= report_bytes && done < total_bytes_) {
    reported_bytes_ = done;
    try {
      report(done);
    } catch (...) {
      error_ = std::current_exception();
      is_stopped_ = true;
      throw;
    }
  }
  is_reporting_ = false;
}

void run_batches(std::size_t count, const std::function<Transfer(std::size_t)>& transfer_at,
                 const ChunkPolicy& policy, ProgressReporter& reporter,
                 const std::function<void(IBatches&)>& work) {
  std::size_t threads = std::min(policy.max_threads, buffer_budget / (3 * policy.chunk_bytes));
  std::size_t useful_threads = 1 + count / max_batch_chunks;
  for (std::size_t tensor = 0, bytes = 0; tensor < count && useful_threads < threads; ++tensor) {
    const Transfer transfer = transfer_at(tensor);
    bytes += storage_bytes(transfer.widest(), transfer.count);
    useful_threads = std::max(useful_threads, 1 + bytes / task_bytes);
  }
  threads = std::min(threads, useful_threads);

  TaskQueue queue(count, transfer_at, policy);
  parallel_for(static_cast<std::int64_t>(threads), 1, [&](std::int64_t, std::int64_t) {
    ThreadBatches batches(queue, reporter);
    try {
      work(batches);
    } catch (...) {
      queue.record_failure(batches.task());
    }
  });
  queue.rethrow();
}

}  // namespace tenon::io
