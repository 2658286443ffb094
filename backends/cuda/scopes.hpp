// State of the calling thread that is set for a call, and then put back.
#pragma once

#include "api.hpp"
#include "gpu/process.hpp"

namespace tenon::cuda {

/// Makes a context current. It never throws, so that releases can use it: after a failure,
/// `require` does.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) noexcept {
    if (gpu::is_forked_child()) return;
    CUcontext current = nullptr;
    if (api.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context) return;
    result_ = api.cuCtxPushCurrent(context);
    has_pushed_ = result_ == CUDA_SUCCESS;
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    CUcontext popped = nullptr;
    if (has_pushed_) api.cuCtxPopCurrent(&popped);
  }

  bool has_failed() const noexcept { return result_ != CUDA_SUCCESS || gpu::is_forked_child(); }
  void require() const {
    gpu::refuse_forked_child();
    check(result_, "cuCtxPushCurrent");
  }

 private:
  CUresult result_ = CUDA_SUCCESS;
  bool has_pushed_ = false;
};

/// A `ContextScope` that throws.
class InContext : ContextScope {
 public:
  explicit InContext(CUcontext context) : ContextScope(context) { require(); }
};

/// For calls that allocate, free, load or wait. By default, any of them on any thread ruins a graph
/// capture that the program has under way, even if it concerns another stream.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept
      : has_changed_(api.cuThreadExchangeStreamCaptureMode(&mode_) == CUDA_SUCCESS) {}
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    if (has_changed_) api.cuThreadExchangeStreamCaptureMode(&mode_);
  }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool has_changed_;
};

/// A range in NVTX's domain "tenon". Without a profiler, it costs two tests of a pointer.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name) noexcept;
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange();
};

}  // namespace tenon::cuda
