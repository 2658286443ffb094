// Kernels note a bad index straight in pinned memory, so a wait finds it without a copy.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda_hip/api.hpp"
#include "gpu/arguments.hpp"

namespace tenon::cuda_hip {

/// One device's records. Their memory is never freed, since that would wait for the whole GPU.
class BadIndexPool {
 public:
  explicit BadIndexPool(Context context) : context_(context) {}

  gpu::BadIndex* take();
  void give_back(gpu::BadIndex* record) noexcept;

 private:
  Context context_;
  std::mutex mutex_;
  std::vector<gpu::BadIndex*> free_;  ///< With room for them all.
};

/// One stream's record, which its events share. Thread-safe.
class BadIndexSlot {
 public:
  explicit BadIndexSlot(BadIndexPool& pool) : pool_(pool) {}
  BadIndexSlot(const BadIndexSlot&) = delete;
  BadIndexSlot& operator=(const BadIndexSlot&) = delete;
  ~BadIndexSlot();

  /// A graph may outlive the stream, so what it `is_captured` into is never reused.
  gpu::BadIndex* record(bool is_captured);

  bool is_used() const { return record_ != nullptr; }

  /// After a replay is queued: makes the waits of this stream check its recording's slot too.
  void link(const std::shared_ptr<BadIndexSlot>& slot);

  /// The links that were made before a wait for the whole stream are needless after it.
  std::uint64_t link_count() const { return link_count_; }
  void unlink_through(std::uint64_t count);

  /// After a wait. It throws once for what kernels have noted.
  void throw_if_bad();

 private:
  BadIndexPool& pool_;
  std::once_flag has_taken_;
  std::atomic<gpu::BadIndex*> record_{nullptr};
  std::atomic<bool> is_in_graph_{false};
  std::mutex mutex_;
  std::map<std::shared_ptr<BadIndexSlot>, std::uint64_t> links_;  ///< With their latest numbers.
  std::atomic<std::uint64_t> link_count_{0};
};

}  // namespace tenon::cuda_hip
