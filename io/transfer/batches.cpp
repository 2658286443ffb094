#include "transfer/batches.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <vector>

#include "tenon/buffer.hpp"
#include "tenon/parallel.hpp"

namespace tenon::io {
namespace {

constexpr std::size_t buffer_budget = 128 << 20;

/// What a thread takes at a time. Much less, and threads would fault in the same huge pages.
constexpr std::size_t claim_bytes = 4 << 20;

/// Above this, a system call of its own is cheaper than a second pass over the bytes.
constexpr std::size_t small_tensor_bytes = 32 << 10;

/// A piece has a cost however few its bytes are.
constexpr std::size_t max_batch_pieces = 256;

class Plan {
 public:
  Plan(std::span<const Extent> extents, std::size_t batch_bytes) {
    std::size_t filled = 0;
    bool takes_more = false;
    for (const Extent& extent : extents) {
      const bool is_small = storage_bytes(extent.widest, extent.count) <= small_tensor_bytes;
      const auto step = static_cast<std::int64_t>(batch_bytes * 8 / bits_of(extent.widest));
      for (std::int64_t first = 0; first < extent.count; first += step) {
        const Piece piece{extent.index, first, std::min(step, extent.count - first)};
        const std::size_t bytes = piece.bytes(extent.widest);
        const bool joins = takes_more && is_small && filled + bytes <= batch_bytes &&
                           pieces_.size() - starts_.back() < max_batch_pieces;
        if (!joins) starts_.push_back(pieces_.size());
        pieces_.push_back(piece);
        filled = joins ? filled + bytes : bytes;
        largest_batch_ = std::max(largest_batch_, filled);
        takes_more = is_small;
      }
    }
    starts_.push_back(pieces_.size());
  }

  std::size_t size() const { return starts_.size() - 1; }
  std::size_t largest_batch() const { return largest_batch_; }

  Batch operator[](std::size_t batch) const {
    return Batch(pieces_).subspan(starts_[batch], starts_[batch + 1] - starts_[batch]);
  }

 private:
  std::vector<Piece> pieces_;
  std::vector<std::size_t> starts_;
  std::size_t largest_batch_ = 0;
};

/// Keeps the earliest failure, so that the error does not depend on the timing of threads.
class FirstFailure {
 public:
  explicit FirstFailure(std::size_t batches) : limit_(batches) {}

  /// Batches from this one on need not run.
  std::size_t limit() const { return limit_; }

  void record(std::size_t batch) {
    const std::scoped_lock lock(mutex_);
    if (batch >= limit_) return;
    limit_ = batch;
    error_ = std::current_exception();
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::mutex mutex_;
  std::atomic<std::size_t> limit_;
  std::exception_ptr error_;
};

}  // namespace

Extent extent_of(std::size_t index, const TensorEntry& entry, DType target) {
  const DType stored = carrier_of(entry);
  return {index, entry.dtype ? entry.shape.numel() : static_cast<std::int64_t>(entry.bytes),
          bits_of(target) > bits_of(stored) ? target : stored};
}

Tensor Piece::of(const Tensor& tensor) const {
  return tensor.view({tensor.numel()}).slice(0, first, first + count);
}

bool is_plain_memory(const Tensor& tensor) {
  return tensor.memory_traits().host_accessible && tensor.memory_traits().concurrent_access;
}

std::size_t batch_bytes_for(bool on_host) { return on_host ? 256 << 10 : claim_bytes; }

void for_each_batch(std::span<const Extent> extents, std::size_t batch_bytes,
                    const std::function<void(Batch, const Buffers&)>& body) {
  const Plan plan(extents, batch_bytes);
  const std::size_t claim = claim_bytes / batch_bytes;
  const std::size_t buffer_bytes = (plan.largest_batch() + 63) / 64 * 64;
  std::atomic<std::size_t> next = 0;
  FirstFailure failure(plan.size());

  // Workers claim batches in order, so that the disk sees one stream rather than one per thread.
  const auto work = [&](std::int64_t /*first_worker*/, std::int64_t /*end_worker*/) {
    std::size_t batch = next.fetch_add(claim);
    if (batch >= failure.limit()) return;
    try {
      TensorBuffer memory(TensorBuffer::Uninitialized(), 2 * buffer_bytes, DType::u8);
      const std::span both(static_cast<std::byte*>(memory.data()), memory.size());
      const Buffers buffers{both.first(buffer_bytes), both.last(buffer_bytes)};
      while (batch < failure.limit()) {
        body(plan[batch], buffers);
        if (++batch % claim == 0) batch = next.fetch_add(claim);
      }
    } catch (...) {
      failure.record(batch);
    }
  };
  const std::size_t claims = (plan.size() + claim - 1) / claim;
  const std::size_t workers = std::min(claims, buffer_budget / (2 * batch_bytes));
  parallel_for(static_cast<std::int64_t>(workers), 1, work);
  failure.rethrow();
}

}  // namespace tenon::io
