// HIP's runtime, on the double of CUDA's driver. It adds what HIP has of its own: a current device
// and a last error for each thread, and the rules of hip_runtime_api.h.
#include <cstdio>
#include <cstring>
#include <utility>

#include "control.hpp"
#include "cuda/double/model.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): CUDA 13's header no longer has it.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream, CUstreamCaptureStatus*, cuuint64_t*,
                                              CUgraph*, const CUgraphNode**, std::size_t*);

using namespace cuda_double;

namespace {

thread_local int current_device = 0;
thread_local int last_error = 0;

CUcontext context_at(int index) { return &model().contexts.at(index); }

CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

/// Makes CUDA's call on the thread's current device.
template <class Body>
int on_device(Body body) {
  CUcontext context = context_at(current_device);
  CUresult code = cuCtxPushCurrent(context);
  if (code == CUDA_SUCCESS) {
    code = body();
    cuCtxPopCurrent(&context);
  }
  return code == CUDA_SUCCESS || code == CUDA_ERROR_NOT_READY ? code : last_error = code;
}

/// `hipDeviceProp_tR0600`, with each stretch of other fields as an array.
struct Properties {
  char name[256];
  char uuid[16];
  char luid[8 + 4];
  std::size_t memory_bytes, shared_bytes;
  int registers, warp_size;
  std::size_t pitch;
  int max_threads, sizes_and_clock[7];
  std::size_t constant_bytes;
  int release[2];
  std::size_t texture_alignments[2];
  int overlap, compute_units, timeout, is_integrated, modes[2], textures[26], surfaces[14];
  std::size_t surface_alignment;
  int concurrency_and_ecc[2], pci_bus, pci_device, pci_domain, engines_and_caches[11];
  std::size_t shared_bytes_of_unit;
  int registers_of_unit, has_managed_memory, board[2], has_host_atomics, ratio_and_pageable[2];
  int has_concurrent_managed_access, launches[4];
  std::size_t opt_in;
  int access[4];
  std::size_t reserved_shared_bytes;
  int features[13], reserved[63 + 32];
  char target[256];
  std::size_t amd_only[7];
};

}  // namespace

/// The parameters of `cuda` are those of `hip`.
#define FORWARD(hip, cuda, parameters, ...)              \
  int hip parameters {                                   \
    return on_device([&] { return cuda(__VA_ARGS__); }); \
  }

// NOLINTBEGIN(readability-identifier-naming): HIP's names.
extern "C" {

const char* hipGetErrorName(int code) {
  return code == CUDA_ERROR_OUT_OF_MEMORY ? "hipErrorOutOfMemory" : "hipErrorUnknown";
}
const char* hipGetErrorString(int /*code*/) { return "its description"; }
int hipGetLastError() { return std::exchange(last_error, 0); }

int hipRuntimeGetVersion(int* version) { return *version = 70'051'831, 0; }

int hipGetDeviceCount(int* count) {
  const CUresult code = cuInit(0);
  return code != CUDA_SUCCESS ? code : cuDeviceGetCount(count);
}

int hipGetDevice(int* index) {
  return call(__func__, Needs::start, [&] { *index = current_device; });
}

int hipSetDevice(int index) {
  return call(__func__, Needs::start, [&] { context_at(current_device = index); });
}

int hipGetDevicePropertiesR0600(Properties* properties, int index) {
  const bool is_cdna = context_at(index)->architecture == 90;
  std::memset(properties, 0x7F, sizeof *properties);  // A field that is read by mistake shows.
  static_cast<void>(std::snprintf(properties->name, 256, "Test double of HIP"));
  static_cast<void>(
      std::snprintf(properties->target, 256, is_cdna ? "gfx90a:sramecc+:xnack-" : "gfx1100"));
  std::memset(properties->uuid, 'a' + index, sizeof properties->uuid);
  properties->memory_bytes = device_bytes;
  properties->shared_bytes = 64 << 10;
  properties->warp_size = is_cdna ? 64 : 32;
  properties->max_threads = 1024;
  properties->compute_units = 4;
  properties->pci_domain = 1;
  properties->pci_bus = 0x40 + index;
  properties->pci_device = 2;
  properties->is_integrated = properties->has_host_atomics = 0;
  properties->has_managed_memory = properties->has_concurrent_managed_access = is_cdna ? 1 : 0;
  return 0;
}

int hipDeviceCanAccessPeer(int* can, int index, int peer_index) {
  CUdevice device = 0;
  CUdevice peer = 0;
  cuDeviceGet(&device, index);
  cuDeviceGet(&peer, peer_index);
  return cuDeviceCanAccessPeer(can, device, peer);
}

int hipHostMalloc(void** memory, std::size_t bytes, unsigned flags) {
  require((flags & 0x4000'0000) != 0, "host memory that an event's wait may leave stale");
  return on_device([&] { return cuMemHostAlloc(memory, bytes, flags); });
}

int hipMemcpyAsync(void* to, const void* from, std::size_t bytes, int kind, CUstream stream) {
  require(kind == 4, "a kind other than hipMemcpyDefault");
  return on_device([&] { return cuMemcpyAsync(address_of(to), address_of(from), bytes, stream); });
}

int hipStreamGetDevice(CUstream stream, int* index) {
  CUcontext context = nullptr;
  const int code = on_device([&] { return cuStreamGetCtx(stream, &context); });
  if (code == 0) *index = static_cast<int>(context - context_at(0));
  return code;
}

int hipModuleLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                          unsigned threads, unsigned block_y, unsigned block_z, unsigned shared,
                          CUstream stream, void** arguments, void** extra) {
  require(std::uint64_t{blocks} * threads >> 32 == 0, "2^32 threads or more");
  return on_device([&] {
    return cuLaunchKernel(function, blocks, grid_y, grid_z, threads, block_y, block_z, shared,
                          stream, arguments, extra);
  });
}

// clang-format off
FORWARD(hipDeviceSynchronize, cuCtxSynchronize, (), )
FORWARD(hipDeviceEnablePeerAccess, cuCtxEnablePeerAccess, (int peer, unsigned flags), context_at(peer), flags)
FORWARD(hipMemGetInfo, cuMemGetInfo, (std::size_t* free, std::size_t* total), free, total)
FORWARD(hipMalloc, cuMemAlloc, (CUdeviceptr* memory, std::size_t bytes), memory, bytes)
FORWARD(hipMallocManaged, cuMemAllocManaged, (CUdeviceptr* memory, std::size_t bytes, unsigned flags), memory, bytes, flags)
FORWARD(hipFree, cuMemFree, (void* memory), address_of(memory))
FORWARD(hipHostFree, cuMemFreeHost, (void* memory), memory)
FORWARD(hipMemcpyPeerAsync, cuMemcpyPeerAsync,
        (void* to, int to_device, const void* from, int from_device, std::size_t bytes, CUstream stream),
        address_of(to), context_at(to_device), address_of(from), context_at(from_device), bytes, stream)
FORWARD(hipStreamCreateWithFlags, cuStreamCreate, (CUstream* stream, unsigned flags), stream, flags)
FORWARD(hipStreamDestroy, cuStreamDestroy, (CUstream stream), stream)
FORWARD(hipStreamSynchronize, cuStreamSynchronize, (CUstream stream), stream)
FORWARD(hipStreamWaitEvent, cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), stream, event, flags)
FORWARD(hipEventCreateWithFlags, cuEventCreate, (CUevent* event, unsigned flags), event, flags)
FORWARD(hipEventDestroy, cuEventDestroy, (CUevent event), event)
FORWARD(hipEventRecord, cuEventRecord, (CUevent event, CUstream stream), event, stream)
FORWARD(hipEventQuery, cuEventQuery, (CUevent event), event)
FORWARD(hipEventSynchronize, cuEventSynchronize, (CUevent event), event)
FORWARD(hipEventElapsedTime, cuEventElapsedTime, (float* time, CUevent start, CUevent end), time, start, end)
FORWARD(hipModuleLoadData, cuModuleLoadData, (CUmodule* module, const void* image), module, image)
FORWARD(hipModuleGetFunction, cuModuleGetFunction, (CUfunction* function, CUmodule module, const char* name), function, module, name)
FORWARD(hipThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode* mode), mode)
FORWARD(hipStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v2,
        (CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph, const CUgraphNode** nodes, std::size_t* count),
        stream, status, id, graph, nodes, count)
FORWARD(hipStreamBeginCapture, cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode), stream, mode)
FORWARD(hipStreamEndCapture, cuStreamEndCapture, (CUstream stream, CUgraph* graph), stream, graph)
FORWARD(hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, (CUgraphExec* executable, CUgraph graph, unsigned long long flags), executable, graph, flags)
FORWARD(hipGraphLaunch, cuGraphLaunch, (CUgraphExec executable, CUstream stream), executable, stream)
FORWARD(hipGraphDestroy, cuGraphDestroy, (CUgraph graph), graph)
FORWARD(hipGraphExecDestroy, cuGraphExecDestroy, (CUgraphExec executable), executable)
FORWARD(hipUserObjectCreate, cuUserObjectCreate, (CUuserObject* object, void* pointer, CUhostFn destroy, unsigned count, unsigned flags), object, pointer, destroy, count, flags)
FORWARD(hipUserObjectRelease, cuUserObjectRelease, (CUuserObject object, unsigned count), object, count)
FORWARD(hipGraphRetainUserObject, cuGraphRetainUserObject, (CUgraph graph, CUuserObject object, unsigned count, unsigned flags), graph, object, count, flags)
// clang-format on

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
