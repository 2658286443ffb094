// Has cuDNN plan a graph, once for each shape, and runs it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "cuda_hip/hardware.hpp"
#include "dnn_graph.hpp"
#include "gpu/launcher.hpp"

namespace tenon::cuda {

struct DnnProblem {
  const char* name;
  std::vector<DnnOperand> operands;
  std::vector<std::int64_t> settings;  ///< With the name and the operands, these decide the graph.
  /// For a graph that cuDNN compiles, and whose shapes change from call to call. Problems of one
  /// name and settings then share their kernels.
  bool has_dynamic_shapes;
  std::function<void(DnnGraph&)> build;
};

/// One device's handle, which is never destroyed, and its plans. Thread-safe.
class Dnn {
 public:
  Dnn(const cuda_hip::Hardware& hardware, IHost& host);

  /// False, having queued nothing, if cuDNN has no engine that keeps Tenon's error bounds.
  bool try_run(gpu::Launcher& launcher, const DnnProblem& problem);

 private:
  using Key = std::pair<std::string, std::vector<std::int64_t>>;

  struct Plan {
    DnnDescriptor descriptor;     ///< Null if there is none.
    DnnDescriptor configuration;  ///< NVIDIA's front end keeps it as long as the plan.
    std::int64_t workspace_bytes = 0;
    bool is_in_graph = false;  ///< A CUDA graph may go on using its kernels.
  };

  void set_stream(gpu::Stream& stream);
  Plan find_plan(const DnnProblem& problem, gpu::Stream& stream);
  Plan make_plan(const DnnProblem& problem);
  bool keeps_bounds(const DnnDescriptor& configuration, cudnnDataType_t type) const;

  const cuda_hip::Hardware& hardware_;
  IHost& host_;
  DnnApi api_;
  cudnnHandle_t handle_ = nullptr;
  std::mutex mutex_;  ///< For the handle, which is not thread-safe, and the maps.
  std::map<Key, Plan> plans_;
  std::map<Key, DnnDescriptor> kernel_caches_;
};

}  // namespace tenon::cuda
