// The table of calls through which this folder reaches CUDA's driver or HIP's runtime. The two have
// the same model, and mostly the same parameters, so a backend binds most entries to its vendor's
// own functions, and the rest to small adapters.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace tenon::cuda_hip {

using Result = int;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using ExecutableHandle = struct OpaqueExecutable*;
using UserObjectHandle = struct OpaqueUserObject*;

/// What a thread selects to work on a device: CUDA's primary context, or HIP's device number.
enum class Context : std::intptr_t {};

// These have the same values in both APIs.
inline constexpr Result success = 0;
inline constexpr Result out_of_memory = 2;
inline constexpr Result not_ready = 600;
inline constexpr Result peer_access_already_enabled = 704;
inline constexpr Result too_many_peers = 711;
inline constexpr Result capture_invalidated = 901;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr unsigned attach_global = 1;
inline constexpr unsigned no_destructor_sync = 1;
inline constexpr std::uintptr_t stream_per_thread = 2;
enum class CaptureMode : int { relaxed = 2 };
enum class CaptureStatus : int { none = 0, active = 1 };

/// Throws "`operation`: ERROR_NAME (its description)", as the exception that fits the code.
[[noreturn]] void fail(Result code, std::string_view operation);

/// Runs after each call that fails.
void forget_error(Result code) noexcept;

/// Whether C passes the two alike: handles, addresses, enums and integers of one size.
template <class One, class Other>
inline constexpr bool is_passed_alike = sizeof(One) == sizeof(Other) && std::is_scalar_v<Other> &&
                                        !std::is_floating_point_v<Other>;

/// One function of the vendor's, with its name for errors.
template <class... Parameters>
class Call {
 public:
  using Pointer = Result (*)(Parameters...);

  template <class Code, class... Theirs>
  void bind(const char* name, Code (*function)(Theirs...)) {
    static_assert(is_passed_alike<Result, Code> && (is_passed_alike<Parameters, Theirs> && ...));
    name_ = name;
    function_ = reinterpret_cast<Pointer>(reinterpret_cast<void (*)()>(function));
  }

  const char* name() const { return name_; }

  void operator()(Parameters... arguments) const { check(attempt(arguments...)); }

  Result attempt(Parameters... arguments) const noexcept {
    const Result code = function_(arguments...);
    if (code != success) forget_error(code);
    return code;
  }

  void check(Result code) const {
    if (code != success) fail(code, name_);
  }

 private:
  const char* name_ = nullptr;
  Pointer function_ = nullptr;
};

struct Api {
  const char* name;  ///< The backend's, which also starts the names in the vendor's runtime.
  unsigned pinned_flags;
  std::string (*describe)(Result code);
  void (*forget_error)(Result code);     ///< Null if the API keeps no last error for the program.
  void (*push_range)(const char* name);  ///< Null, like the next, if there is no profiler's API.
  void (*pop_range)();

  Call<Context*, int> open_context;
  Call<Context, Context*> enter_context;  ///< It gives what `leave_context` needs.
  Call<Context, Context> leave_context;   ///< It takes both of those.
  Call<> synchronize_context;
  Call<int*, int, int> can_access_peer;
  Call<Context, unsigned> enable_peer_access;

  Call<std::size_t*, std::size_t*> get_memory_info;
  Call<void**, std::size_t> allocate;
  Call<void**, std::size_t, unsigned> allocate_managed;
  Call<void**, std::size_t, unsigned> allocate_pinned;
  Call<void*> free;
  Call<void*> free_pinned;
  Call<void*, const void*, std::size_t, StreamHandle> copy;
  Call<void*, Context, const void*, Context, std::size_t, StreamHandle> copy_from_peer;

  Call<StreamHandle*, unsigned> create_stream;
  Call<StreamHandle> destroy_stream;
  Call<StreamHandle, Context*> get_stream_context;
  Call<StreamHandle> synchronize_stream;
  Call<StreamHandle, EventHandle, unsigned> wait_for_event;
  Call<EventHandle*, unsigned> create_event;
  Call<EventHandle> destroy_event;
  Call<EventHandle, StreamHandle> record_event;
  Call<EventHandle> query_event;
  Call<EventHandle> synchronize_event;
  Call<float*, EventHandle, EventHandle> get_elapsed_time;

  Call<ModuleHandle*, const void*> load_module;
  Call<ModuleHandle> unload_module;
  Call<FunctionHandle*, ModuleHandle, const char*> get_function;
  Call<FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
       StreamHandle, void**, void**>
      launch_kernel;

  Call<CaptureMode*> exchange_capture_mode;
  Call<StreamHandle, CaptureStatus*, std::uint64_t*, GraphHandle*, void*, void*> get_capture_info;
  Call<StreamHandle, CaptureMode> begin_capture;
  Call<StreamHandle, GraphHandle*> end_capture;
  Call<ExecutableHandle*, GraphHandle, std::uint64_t> instantiate_graph;
  Call<ExecutableHandle, StreamHandle> launch_graph;
  Call<GraphHandle> destroy_graph;
  Call<ExecutableHandle> destroy_executable;
  Call<UserObjectHandle*, void*, void (*)(void*), unsigned, unsigned> create_user_object;
  Call<UserObjectHandle, unsigned> release_user_object;
  Call<GraphHandle, UserObjectHandle, unsigned, unsigned> retain_user_object;
};

/// Each plugin has its own. It is valid once `Backend::start_driver` has returned, and until the
/// process ends.
extern Api api;

}  // namespace tenon::cuda_hip
