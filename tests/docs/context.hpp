// What the listings of docs/ take as given. A page's own names are in a namespace named after it.
#pragma once

#include <iostream>
#include <tenon/io.hpp>
#include <tenon/ops.hpp>
#include <tenon/tenon.hpp>

namespace docs {
extern tenon::Device device, gpu;
extern tenon::Stream stream;
extern tenon::Tensor bias, destination, gate, host, ids, matrix, mine, result, source, tensor,
    weight, x;
extern const tenon::ITensorBlob& message;
}  // namespace docs

#ifdef WITH_collectives
#include <tenon/collectives.hpp>
#endif

#ifdef WITH_cuda
#include <cuda_runtime_api.h>
namespace docs::cuda {
extern cudaStream_t own_stream;
extern cudaGraph_t graph;
}  // namespace docs::cuda
#endif

#ifdef WITH_dlpack
#include <tenon/dlpack.hpp>
namespace docs::dlpack {
extern DLManagedTensorVersioned* managed;
}
#endif

#ifdef WITH_gpu_kernels
#include "gpu/launcher.hpp"
namespace docs::gpu_kernels {
namespace gpu = tenon::gpu;
extern gpu::KernelCache& kernels;
extern tenon::JobContext context;
extern tenon::Elements values;
extern std::int64_t count;
struct ScaleArguments {
  std::int64_t first_group;
};
extern ScaleArguments arguments;
}  // namespace docs::gpu_kernels
#endif

#ifdef WITH_opencl
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <tenon/plugin/opencl.hpp>
namespace docs::opencl {
extern cl_kernel kernel;
extern std::size_t count;
}  // namespace docs::opencl
#endif

#ifdef WITH_vulkan
#include <vulkan/vulkan_core.h>

#include <tenon/plugin/vulkan.hpp>
#endif
