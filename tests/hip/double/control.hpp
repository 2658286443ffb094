// The double of HIP's runtime is a thin layer over that of CUDA's driver, whose controls apply,
// with CUDA's names for the calls. Devices 0 and 1 are gfx90a, with wavefronts of 64, and 2 is
// gfx1100, with 32. These are the calls that a test makes as a HIP program.
#pragma once

#include "cuda/double/control.hpp"

// NOLINTBEGIN(readability-identifier-naming): HIP's names.
extern "C" {
int hipGetDevice(int* index);
int hipSetDevice(int index);
int hipGetLastError();
int hipMalloc(CUdeviceptr* memory, std::size_t bytes);
int hipStreamCreateWithFlags(CUstream* stream, unsigned flags);
int hipStreamSynchronize(CUstream stream);
int hipStreamDestroy(CUstream stream);
int hipStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode);
int hipStreamEndCapture(CUstream stream, CUgraph* graph);
int hipGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags);
int hipGraphLaunch(CUgraphExec executable, CUstream stream);
int hipGraphDestroy(CUgraph graph);
int hipGraphExecDestroy(CUgraphExec executable);
}
// NOLINTEND(readability-identifier-naming)
