// Kernels note a bad index straight in pinned memory, so a wait finds it without a copy.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "api.hpp"
#include "gpu/arguments.hpp"

namespace tenon::cuda {

/// One device's records. Their memory is never freed, since that would wait for the whole GPU.
class BadIndexPool {
 public:
  explicit BadIndexPool(CUcontext context) : context_(context) {}

  gpu::BadIndex* take();
  void give_back(gpu::BadIndex* record) noexcept;

 private:
  CUcontext context_;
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

  /// After a wait. It throws once for what kernels have noted.
  void throw_if_bad();

 private:
  BadIndexPool& pool_;
  std::once_flag has_taken_;
  std::atomic<gpu::BadIndex*> record_{nullptr};
  std::atomic<bool> is_in_graph_{false};
};

}  // namespace tenon::cuda
