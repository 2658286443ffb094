// Several elementwise ops in one pass over memory.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "tenon/ops/options.hpp"

namespace tenon {

/// Stands for a tensor inside one call of `fuse`, on the thread that made the call. Elementwise ops
/// on it are noted, and run later. Anywhere else they throw.
class TENON_API Value {
 public:
  explicit Value(std::uint64_t trace, std::size_t node) noexcept : trace_(trace), node_(node) {}

  /// Converts as a copy does, so it also rounds a float that is being held in a wider type.
  [[nodiscard]] Value to(DType dtype) const;

  std::uint64_t trace() const noexcept { return trace_; }
  std::size_t node() const noexcept { return node_; }

 private:
  // An id, since a shared pointer would add two atomic operations to each op.
  std::uint64_t trace_;
  std::size_t node_;
};

namespace detail {

struct TraceState;

/// While it lives, it notes this thread's ops on the values that have its id.
class TENON_API Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  std::uint64_t id() const noexcept;
  Tensor run(const Value& result, const OpOptions& options) const;

 private:
  TraceState* state_;
};

TENON_API Value trace_input(std::uint64_t trace, const Tensor& tensor);

}  // namespace detail

/// Calls `function` once, with a `Value` for each input, and computes the `Value` that it returns.
/// The function may also use numbers, and tensors that it has captured. Four-bit tensors are read
/// as i8, u8 or bf16.
template <class Function, std::same_as<Tensor>... Inputs>
Tensor fuse(const OpOptions& options, const Function& function, const Inputs&... inputs) {
  const detail::Trace trace;
  return trace.run(function(detail::trace_input(trace.id(), inputs)...), options);
}

template <class Function, std::same_as<Tensor>... Inputs>
[[nodiscard]] Tensor fuse(const Function& function, const Inputs&... inputs) {
  return fuse(OpOptions{}, function, inputs...);
}

}  // namespace tenon
