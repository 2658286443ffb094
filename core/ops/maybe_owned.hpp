#pragma once

#include <utility>

#include "tenon/tensor.hpp"

namespace tenon::detail {

/// One of the caller's tensors, or a temporary in its place. A copy of the caller's handle would
/// cost two atomic operations, which is a tenth of a small op.
class MaybeOwned {
 public:
  MaybeOwned(const Tensor& borrowed) : borrowed_(&borrowed) {}
  MaybeOwned(Tensor&& owned) : owned_(std::move(owned)) {}
  MaybeOwned(const Tensor&&) = delete;

  const Tensor* get() const { return borrowed_ != nullptr ? borrowed_ : &owned_; }
  const Tensor& operator*() const { return *get(); }
  const Tensor* operator->() const { return get(); }

 private:
  const Tensor* borrowed_ = nullptr;
  Tensor owned_;
};

}  // namespace tenon::detail
