// Several elementwise ops in one pass over memory.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>

#include "tenon/ops/options.hpp"

namespace tenon {

namespace detail {
class Trace;
}

/// Stands for a tensor inside `fuse`. Elementwise ops on it are noted, and run later.
class TENON_API Value {
 public:
  Value(std::shared_ptr<detail::Trace> trace, std::size_t node) noexcept
      : trace_(std::move(trace)), node_(node) {}

  /// Converts as a copy does, so it also rounds a float that is being held in a wider type.
  [[nodiscard]] Value to(DType dtype) const;

  const std::shared_ptr<detail::Trace>& trace() const noexcept { return trace_; }
  std::size_t node() const noexcept { return node_; }

 private:
  std::shared_ptr<detail::Trace> trace_;
  std::size_t node_;
};

namespace detail {
TENON_API std::shared_ptr<Trace> start_trace();
TENON_API Value trace_input(const std::shared_ptr<Trace>& trace, const Tensor& tensor);
TENON_API Tensor run_trace(const Trace& trace, const Value& result, const OpOptions& options);
}  // namespace detail

/// Calls `function` once, with a `Value` for each input, and computes the `Value` that it returns.
/// The function may also use numbers, and tensors that it has captured. Four-bit tensors are read
/// as i8, u8 or bf16.
template <class Function, std::same_as<Tensor>... Inputs>
Tensor fuse(const OpOptions& options, const Function& function, const Inputs&... inputs) {
  const std::shared_ptr<detail::Trace> trace = detail::start_trace();
  return detail::run_trace(*trace, function(detail::trace_input(trace, inputs)...), options);
}

template <class Function, std::same_as<Tensor>... Inputs>
[[nodiscard]] Tensor fuse(const Function& function, const Inputs&... inputs) {
  return fuse(OpOptions{}, function, inputs...);
}

}  // namespace tenon
