#pragma once

#include "tensor/state.hpp"

namespace tenon::detail {

/// A tensor's layout with no reference to its storage, so that a recording can tell when the
/// program has dropped a temporary. The recording itself keeps the storage alive.
class RecordedTensor {
 public:
  explicit RecordedTensor(const Tensor& tensor) {
    if (!tensor.defined()) return;
    location_ = tensor.state().location();
    shape_ = tensor.shape();
    strides_ = tensor.strides();
  }

  Tensor tensor() const {
    if (location_.storage == nullptr) return {};
    TensorState& state = *new TensorState(shape_, location_.dtype);
    Tensor result(state);
    state.strides = strides_;
    state.offset = location_.offset;
    state.storage = location_.storage->share().release();
    state.note_layout();
    return result;
  }

 private:
  Location location_{};
  Shape shape_;
  Shape strides_;
};

}  // namespace tenon::detail
