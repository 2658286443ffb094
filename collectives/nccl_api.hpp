// The calls of NCCL 2.10 and later, and of the CUDA driver, found at run time. They are declared
// here, so that building needs neither's headers.
#pragma once

#include <cstddef>
#include <thread>

#include "platform/library.hpp"

namespace tenon::detail::nccl {

using Result = int;  ///< 0 is success, for the driver too.
/// With NCCL_COMM_BLOCKING=0, a call may return this, and go on in another thread.
inline constexpr Result in_progress = 7;

using Comm = struct CommState*;

struct UniqueId {
  char bytes[128];
};

enum class Type : int {
  u8 = 1,
  i32 = 2,
  u32 = 3,
  i64 = 4,
  u64 = 5,
  f16 = 6,
  f32 = 7,
  f64 = 8,
  bf16 = 9
};
enum class Op : int { sum = 0, max = 2, min = 3 };

/// Throws if a library or a function is missing.
struct Api {
  platform::Library library = platform::Library::find({"libnccl.so.2"});
  platform::Library driver = platform::Library::find({"libcuda.so.1"});

#define TENON_FIND(where, Return, name, ...) \
  Return (*name)(__VA_ARGS__) = (where).function<Return (*)(__VA_ARGS__)>(#name)

  TENON_FIND(library, Result, ncclGetVersion, int*);
  TENON_FIND(library, const char*, ncclGetErrorString, Result);
  TENON_FIND(library, Result, ncclGetUniqueId, UniqueId*);
  TENON_FIND(library, Result, ncclCommInitRank, Comm*, int, UniqueId, int);
  TENON_FIND(library, Result, ncclCommDestroy, Comm);
  TENON_FIND(library, Result, ncclCommAbort, Comm);
  TENON_FIND(library, Result, ncclCommGetAsyncError, Comm, Result*);
  TENON_FIND(library, Result, ncclAllReduce, const void*, void*, std::size_t, Type, Op, Comm,
             void*);
  TENON_FIND(library, Result, ncclAllGather, const void*, void*, std::size_t, Type, Comm, void*);
  TENON_FIND(library, Result, ncclReduceScatter, const void*, void*, std::size_t, Type, Op, Comm,
             void*);
  TENON_FIND(library, Result, ncclBroadcast, const void*, void*, std::size_t, Type, int, Comm,
             void*);
  TENON_FIND(library, Result, ncclSend, const void*, std::size_t, Type, int, Comm, void*);
  TENON_FIND(library, Result, ncclRecv, void*, std::size_t, Type, int, Comm, void*);

  TENON_FIND(driver, Result, cuStreamGetCtx, void*, void**);
  TENON_FIND(driver, Result, cuCtxPushCurrent_v2, void*);
  TENON_FIND(driver, Result, cuCtxPopCurrent_v2, void**);

#undef TENON_FIND

  /// NCCL takes its GPU from the thread's context, and the program's own must stay as it is.
  template <class... Parameters>
  Result in_context(Result (*function)(Parameters...), auto... arguments) const {
    constexpr Result unhandled_cuda_error = 1;
    if (cuCtxPushCurrent_v2(context) != 0) return unhandled_cuda_error;
    const Result result = function(static_cast<Parameters>(arguments)...);
    void* popped = nullptr;
    cuCtxPopCurrent_v2(&popped);
    return result;
  }

  /// The error that a communicator's work has met, `in_progress`, or 0.
  Result state_of(Comm comm) const {
    Result state = 0;
    const Result result = ncclCommGetAsyncError(comm, &state);
    return result != 0 ? result : state;
  }

  /// Nothing else may use the communicator or its stream while a call is `in_progress`.
  Result wait_for_call(Comm comm) const {
    Result state = 0;
    while ((state = state_of(comm)) == in_progress) std::this_thread::yield();
    return state;
  }

  void* context = nullptr;
};

}  // namespace tenon::detail::nccl
