#include "transfer/batches.hpp"

#include <algorithm>
#include <mutex>

#include "errors.hpp"
#include "tenon/parallel.hpp"

namespace tenon::io {
namespace {

constexpr std::size_t buffer_budget = 96 << 20;

/// What a thread takes at a time. Much less, and threads would fault in the same huge pages.
constexpr std::size_t claim_bytes = 4 << 20;

/// Above this, a system call of its own is cheaper than a second pass over the bytes.
constexpr std::size_t small_tensor_bytes = 32 << 10;

/// A piece has a cost however few its bytes are.
constexpr std::size_t max_batch_pieces = 256;

constexpr std::uint64_t report_bytes = 4 << 20;

/// A batch of small tensors, or a stretch of a large one that its thread cuts into pieces.
struct Claim {
  std::size_t number = 0;
  Batch batch;
  DType counted = DType::u8;
  std::int64_t piece_count = 0;
  std::int64_t end = 0;  ///< Of the stretch. 0 for small tensors.
};

/// Hands the work out in order, so that the disk sees one stream rather than one per thread. It
/// keeps no list, whose memory would grow with the job.
class Schedule {
 public:
  Schedule(std::size_t count, const std::function<Extent(std::size_t)>& extent_at, const Pace& pace)
      : count_(count), extent_at_(extent_at), pace_(pace) {}

  /// False when no work is left.
  bool take(Claim& claim) {
    const std::scoped_lock lock(mutex_);
    claim.number = claims_++;
    claim.end = 0;
    Batch& batch = claim.batch;
    batch.pieces.clear();
    batch.position = position_;
    batch.bytes = 0;
    for (std::size_t filled = 0; tensor_ < count_; ++tensor_) {
      const Extent extent = extent_at_(tensor_);
      const std::size_t bytes = storage_bytes(extent.widest(), extent.count);
      if (bytes > small_tensor_bytes) {
        if (batch.pieces.empty()) take_stretch(extent, claim);
        break;
      }
      filled += bytes;
      if (filled > host_piece_bytes || batch.pieces.size() == max_batch_pieces) break;
      if (bytes == 0) continue;
      batch.pieces.push_back({extent.index, 0, extent.count});
      batch.bytes += batch.pieces.back().bytes(extent.counted);
    }
    if (claim.end == 0) position_ += batch.bytes;
    return !batch.pieces.empty();
  }

  bool is_abandoned(const Claim& claim) const { return claim.number > first_failed_; }

  /// Keeps the earliest failure, so that the error does not depend on the timing of threads.
  void record_failure(const Claim& claim) {
    const std::scoped_lock lock(mutex_);
    if (claim.number >= first_failed_) return;
    first_failed_ = claim.number;
    error_ = std::current_exception();
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void take_stretch(const Extent& extent, Claim& claim) {
    claim.counted = extent.counted;
    claim.piece_count = extent.piece_count(pace_);
    const std::int64_t most = extent.piece_count({std::max(pace_.piece_bytes, claim_bytes)});
    claim.end = extent.is_serial ? extent.count : std::min(extent.count, element_ + most);
    claim.batch.pieces.push_back({extent.index, element_, 0});
    position_ += storage_bytes(extent.counted, claim.end - element_);
    element_ = claim.end == extent.count ? 0 : claim.end;
    if (element_ == 0) ++tensor_;
  }

  std::size_t count_;
  const std::function<Extent(std::size_t)>& extent_at_;
  Pace pace_;
  std::mutex mutex_;
  std::size_t claims_ = 0;
  std::size_t tensor_ = 0;
  std::int64_t element_ = 0;
  std::uint64_t position_ = 0;
  std::atomic<std::size_t> first_failed_ = SIZE_MAX;
  std::exception_ptr error_;
};

class ThreadBatches final : public IBatches {
 public:
  ThreadBatches(Schedule& schedule, Meter& meter) : schedule_(schedule), meter_(meter) {}

  const Claim& claim() const { return claim_; }

  const Batch* next() override {
    Batch& batch = claim_.batch;
    meter_.add(batch.bytes);
    if (!has_piece_left() && !schedule_.take(claim_)) return nullptr;
    if (schedule_.is_abandoned(claim_)) return nullptr;
    if (has_piece_left()) {
      Piece& piece = batch.pieces.front();
      piece.first += piece.count;
      piece.count = std::min(claim_.piece_count, claim_.end - piece.first);
      batch.position += std::exchange(batch.bytes, piece.bytes(claim_.counted));
    }
    return &batch;
  }

 private:
  bool has_piece_left() const {
    const std::vector<Piece>& pieces = claim_.batch.pieces;
    return claim_.end != 0 && pieces.front().first + pieces.front().count < claim_.end;
  }

  Schedule& schedule_;
  Meter& meter_;
  Claim claim_;
};

}  // namespace

Meter::Meter(const std::string& label, const ProgressCallback& callback, std::uint64_t total_bytes)
    : label_(label), callback_(callback), total_bytes_(total_bytes) {
  report(0);
}

void Meter::report(std::uint64_t done_bytes) const {
  if (callback_ && !callback_({done_bytes, total_bytes_})) fail<Cancelled>(label_, "cancelled");
}

void Meter::add(std::uint64_t bytes) {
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

void run_batches(std::size_t count, const std::function<Extent(std::size_t)>& extent_at,
                 const Pace& pace, Meter& meter, const std::function<void(IBatches&)>& work) {
  std::size_t threads = std::min(pace.max_threads, buffer_budget / (3 * pace.piece_bytes));
  std::size_t shares = 1 + count / max_batch_pieces;
  for (std::size_t tensor = 0, bytes = 0; tensor < count && shares < threads; ++tensor) {
    const Extent extent = extent_at(tensor);
    bytes += storage_bytes(extent.widest(), extent.count);
    shares = std::max(shares, 1 + bytes / claim_bytes);
  }
  threads = std::min(threads, shares);

  Schedule schedule(count, extent_at, pace);
  parallel_for(static_cast<std::int64_t>(threads), 1, [&](std::int64_t, std::int64_t) {
    ThreadBatches batches(schedule, meter);
    try {
      work(batches);
    } catch (...) {
      schedule.record_failure(batches.claim());
    }
  });
  schedule.rethrow();
}

}  // namespace tenon::io
