// CUDA's driver API, loaded at run time, with exceptions.
#pragma once

#include <cudaTypedefs.h>

#include <string_view>

namespace tenon::cuda {

// Each function, with the release that gave it the form used here. None is later than 12.0, so the
// plugin runs on that driver whichever toolkit built it.
#define TENON_CUDA_FUNCTIONS(X)         \
  X(cuGetErrorName, 6000)               \
  X(cuGetErrorString, 6000)             \
  X(cuInit, 2000)                       \
  X(cuDriverGetVersion, 2020)           \
  X(cuDeviceGetCount, 2000)             \
  X(cuDeviceGet, 2000)                  \
  X(cuDeviceGetName, 2000)              \
  X(cuDeviceGetAttribute, 2000)         \
  X(cuDeviceTotalMem, 3020)             \
  X(cuDeviceCanAccessPeer, 4000)        \
  X(cuDevicePrimaryCtxRetain, 7000)     \
  X(cuCtxGetCurrent, 4000)              \
  X(cuCtxPushCurrent, 4000)             \
  X(cuCtxPopCurrent, 4000)              \
  X(cuCtxSynchronize, 2000)             \
  X(cuCtxEnablePeerAccess, 4000)        \
  X(cuMemGetInfo, 3020)                 \
  X(cuMemAlloc, 3020)                   \
  X(cuMemAllocManaged, 6000)            \
  X(cuMemFree, 3020)                    \
  X(cuMemHostAlloc, 2020)               \
  X(cuMemFreeHost, 2000)                \
  X(cuMemcpyAsync, 4000)                \
  X(cuMemcpyPeerAsync, 4000)            \
  X(cuStreamCreate, 2000)               \
  X(cuStreamDestroy, 4000)              \
  X(cuStreamGetCtx, 9020)               \
  X(cuStreamGetCaptureInfo, 11030)      \
  X(cuStreamBeginCapture, 10010)        \
  X(cuStreamEndCapture, 10000)          \
  X(cuGraphInstantiateWithFlags, 11040) \
  X(cuGraphLaunch, 10000)               \
  X(cuGraphDestroy, 10000)              \
  X(cuGraphExecDestroy, 10000)          \
  X(cuStreamSynchronize, 2000)          \
  X(cuStreamWaitEvent, 3020)            \
  X(cuEventCreate, 2000)                \
  X(cuEventDestroy, 4000)               \
  X(cuEventRecord, 2000)                \
  X(cuEventQuery, 2000)                 \
  X(cuEventSynchronize, 2000)           \
  X(cuEventElapsedTime, 2000)           \
  X(cuModuleLoadData, 2000)             \
  X(cuModuleUnload, 2000)               \
  X(cuUserObjectCreate, 11030)          \
  X(cuUserObjectRelease, 11030)         \
  X(cuGraphRetainUserObject, 11030)     \
  X(cuModuleGetFunction, 2000)          \
  X(cuLaunchKernel, 4000)               \
  X(cuThreadExchangeStreamCaptureMode, 10010)

struct Api {
#define TENON_MEMBER(name, version) PFN_##name##_v##version name;
  TENON_CUDA_FUNCTIONS(TENON_MEMBER)
#undef TENON_MEMBER
};

/// Valid once `load_api` has returned, and until the process ends.
extern Api api;

/// Loads and initialises the driver, or throws the reason that it cannot.
void load_api();

/// Throws "`operation`: CUDA_ERROR_NAME (its description)", as the exception that fits the code.
[[noreturn]] void fail(CUresult code, std::string_view operation);

inline void check(CUresult code, std::string_view operation) {
  if (code != CUDA_SUCCESS) fail(code, operation);
}

inline CUdeviceptr address_of(const void* handle) { return reinterpret_cast<CUdeviceptr>(handle); }

}  // namespace tenon::cuda

// This names the function in its errors.
#define TENON_CU(function, ...) \
  ::tenon::cuda::check(::tenon::cuda::api.function(__VA_ARGS__), #function)
