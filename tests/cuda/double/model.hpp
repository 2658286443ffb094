// The double's state, under one lock, and the checks that every call makes.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "control.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): what a CUcontext points to.
struct CUctx_st {
  int architecture;
  std::size_t used_bytes = 0;
  std::set<CUcontext> peers{};
  CUresult coming_fault = CUDA_SUCCESS;
  CUresult fault = CUDA_SUCCESS;
};

namespace cuda_double {

[[noreturn]] void misuse(const std::string& what);

inline void require(bool holds, const char* what) {
  if (!holds) misuse(what);
}

/// Queued work, and graphs, share those that they use.
struct Allocation {
  enum Kind { device, pinned, managed };

  Kind kind;
  CUcontext context;
  std::size_t bytes;
  std::shared_ptr<void> memory;
};

/// Bytes that a copy or a kernel is given.
struct Reference {
  std::shared_ptr<const Allocation> allocation;  ///< Null for pageable memory.
  void* on_host;
};

/// They must lie in one allocation, or in pageable memory. Device memory must be that of `context`.
Reference resolve(CUdeviceptr address, std::size_t bytes, CUcontext context);

using Work = std::function<void()>;

/// A stream's work, which outlives the stream.
struct Queue {
  void add(Work work);

  /// Returns the context's fault, if it has one.
  CUresult run_through(std::uint64_t position);

  CUcontext context = nullptr;
  std::deque<Work> waiting{};
  std::uint64_t submitted = 0;
  std::unique_ptr<std::vector<Work>> graph{};  ///< While it is being captured.
  std::uint64_t capture_id = 0;
};

/// A live stream of the current context.
const std::shared_ptr<Queue>& queue_of(CUstream stream);

CUcontext current_context();

struct Model {
  std::mutex mutex;
  bool has_started = false;
  bool has_shut_down = false;
  std::array<CUctx_st, 3> contexts{{{90}, {90}, {75}}};
  std::map<CUdeviceptr, std::shared_ptr<const Allocation>> allocations;
  std::map<CUstream, std::shared_ptr<Queue>> streams;
  std::vector<std::shared_ptr<Queue>> queues;  ///< Of destroyed streams too, until they are empty.
  std::size_t events = 0;
  std::size_t descriptors = 0;  ///< cuBLASLt's.
  int captures = 0;
  std::uint64_t pageable_bytes = 0;
  std::map<std::string, int> calls;
  std::map<std::string, CUresult> failures;
  int successes_left = -1;  ///< Before a call returns `any_failure`.
  CUresult any_failure = CUDA_SUCCESS;
};

/// Never destroyed.
Model& model();

/// Each includes those before it. An `unsafe` call is one that cuThreadExchangeStreamCaptureMode's
/// documentation may mean.
enum class Needs { nothing, start, context, unsafe };

/// With the lock held. Returns the error that the call meets before it does anything.
CUresult admit(std::string function, Needs needs);

/// `body` returns a `CUresult`, or nothing for success.
template <class Body>
CUresult call(const char* function, Needs needs, Body body) {
  const std::lock_guard guard(model().mutex);
  if (const CUresult code = admit(function, needs); code != CUDA_SUCCESS) return code;
  if constexpr (std::is_void_v<decltype(body())>) {
    return body(), CUDA_SUCCESS;
  } else {
    return body();
  }
}

}  // namespace cuda_double
