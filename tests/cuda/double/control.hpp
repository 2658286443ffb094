// What tests can ask of the double of CUDA's driver, beyond the driver's own API.
//
// It has three devices. 0 and 1 are sm_90, and peers. 2 is sm_75, with no peer and no concurrent
// access to managed memory. Work runs only when something waits for it. The host cannot read
// through a device address. A call that NVIDIA's documentation forbids or leaves undefined ends the
// process.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>
#include <vector>

namespace cuda_double {

inline constexpr std::size_t device_bytes = std::size_t{3} << 30;

/// The next call of `function`, as "cuMemAlloc", does nothing and returns `code`. For one of
/// cuBLASLt's, that stands for the status with its number, and for cuDNN's, for the one with its
/// meaning. "cudnnPlan" is the finalizing of a plan.
void fail_next(const std::string& function, CUresult code);

/// As `fail_next`, for any call that makes or queues something, after so many such calls. Those
/// that wait, release, or concern the thread's state fail only with a ruined context.
void fail_after(int successes, CUresult code);

/// Returns whether a call has failed since `fail_after`.
bool stop_failing();

/// The device's next piece of work ruins its context, when it runs.
void fault_next_work(int device, CUresult code);

/// Before the device is opened.
void set_architecture(int device, int architecture);

/// As at exit: every later call returns CUDA_ERROR_DEINITIALIZED.
void shut_down();

int calls_of(const std::string& function);

/// Of all the driver's own functions together.
int driver_calls();

/// Copied from or to memory that the driver did not allocate.
std::uint64_t pageable_bytes();

/// Streams, events, allocations and cuBLASLt's descriptors.
std::size_t live_objects();

/// The NVTX ranges that have ended since this was last called, as "domain: name". It needs
/// NVTX_INJECTION64_PATH to name the double.
std::vector<std::string> take_ranges();

}  // namespace cuda_double
