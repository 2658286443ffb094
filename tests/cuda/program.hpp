// The CUDA program that Tenon is a guest in, through the driver's API.
#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>
#include <tenon/tenon.hpp>

namespace tenon::test {

inline void check(CUresult code) {
  if (code != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(code));
}

inline CUcontext current_context() {
  CUcontext context = nullptr;
  check(cuCtxGetCurrent(&context));
  return context;
}

/// Has a device's primary context current, and a stream of its own in it.
class CudaProgram {
 public:
  explicit CudaProgram(int index = 0) : gpu(device("cuda:" + std::to_string(index))) {
    CUdevice id = 0;
    check(cuDeviceGet(&id, index));
    check(cuDevicePrimaryCtxRetain(&context, id));
    check(cuCtxPushCurrent(context));
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  }
  CudaProgram(const CudaProgram&) = delete;
  CudaProgram& operator=(const CudaProgram&) = delete;
  ~CudaProgram() {
    if (graph_ != nullptr) cuGraphExecDestroy(graph_);
    cuStreamDestroy(stream);
    cuCtxPopCurrent(&context);
  }

  Stream borrow() const { return Stream::borrow(gpu, stream); }

  void begin_capture() const { check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); }

  /// Throws if the capture has been ruined.
  void end_capture() {
    CUgraph captured = nullptr;
    check(cuStreamEndCapture(stream, &captured));
    check(cuGraphInstantiateWithFlags(&graph_, captured, 0));
    check(cuGraphDestroy(captured));
  }

  /// Runs the graph, and waits for it.
  void replay() const {
    check(cuGraphLaunch(graph_, stream));
    check(cuStreamSynchronize(stream));
  }

  const Device gpu;
  CUcontext context = nullptr;
  CUstream stream = nullptr;

 private:
  CUgraphExec graph_ = nullptr;
};

}  // namespace tenon::test
