// OpenCL 1.2's C API, with owning handles and exceptions.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "gpu/process.hpp"

namespace tenon::opencl {

/// As "`operation`: CL_ERROR_NAME (code)".
std::string describe_error(cl_int code, std::string_view operation);

/// Throws that text, as the exception that fits the code.
[[noreturn]] void fail(cl_int code, std::string_view operation);

inline void check(cl_int code, std::string_view operation) {
  if (code != CL_SUCCESS) fail(code, operation);
}

struct Release {
  template <class Handle>
  void operator()(Handle handle) const {
    if (!gpu::is_forked_child()) release(handle);
  }

 private:
  static void release(cl_command_queue queue) { clReleaseCommandQueue(queue); }
  static void release(cl_context context) { clReleaseContext(context); }
  static void release(cl_event event) { clReleaseEvent(event); }
  static void release(cl_kernel kernel) { clReleaseKernel(kernel); }
  static void release(cl_mem buffer) { clReleaseMemObject(buffer); }
  static void release(cl_program program) { clReleaseProgram(program); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls one of the clCreate functions, whose last parameter takes the error.
template <class Function, class... Arguments>
auto create(const char* operation, Function function, Arguments... arguments) {
  gpu::refuse_forked_child();
  cl_int code = CL_SUCCESS;
  Owned<decltype(function(arguments..., &code))> object(function(arguments..., &code));
  check(code, operation);
  return object;
}

/// Calls one of the clGet...Info functions. `keys` are its parameters before the size.
template <class Value, class Function, class... Keys>
Value query(const char* operation, Function function, Keys... keys) {
  gpu::refuse_forked_child();
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    std::size_t size = 0;
    check(function(keys..., 0, nullptr, &size), operation);
    value.resize(size);
    check(function(keys..., size, value.data(), nullptr), operation);
    value.erase(value.find_last_not_of(std::string_view("\0 \n", 3)) + 1);
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
    check(function(keys..., sizeof value, &value, nullptr), operation);
  }
  return value;
}

}  // namespace tenon::opencl

// These name the function in its errors.
#define TENON_CL_CALL(function, ...) ::tenon::opencl::check(function(__VA_ARGS__), #function)
#define TENON_CL_CREATE(function, ...) ::tenon::opencl::create(#function, function, __VA_ARGS__)
#define TENON_CL_QUERY(Value, function, ...) \
  ::tenon::opencl::query<Value>(#function, function, __VA_ARGS__)
