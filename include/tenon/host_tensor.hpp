// Typed element access for loops over indices.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "tenon/tensor.hpp"

namespace tenon {

/// Checks the dtype and the memory once, as `Tensor::data` does, and then only bounds. It keeps the
/// tensor alive. Use a const `T` to read.
template <Element T>
class HostTensor {
 public:
  explicit HostTensor(Tensor tensor)
      : tensor_(std::move(tensor)),
        first_(tensor_.data<T>()),
        shape_(tensor_.shape()),
        strides_(tensor_.strides()) {}

  const Tensor& tensor() const noexcept { return tensor_; }
  const Shape& shape() const noexcept { return shape_; }

  template <std::integral... Index>
  T& operator()(Index... index) const {
    [[maybe_unused]] std::size_t axis = 0;
    std::int64_t position = 0;
    if (sizeof...(index) == shape_.size() &&
        (advance(axis++, static_cast<std::int64_t>(index), position) && ...)) {
      return first_[position];
    }
    return tensor_.at<T>({static_cast<std::int64_t>(index)...});  // Negative, or an error.
  }

 private:
  bool advance(std::size_t axis, std::int64_t index, std::int64_t& position) const noexcept {
    if (index < 0 || index >= shape_[axis]) return false;
    position += index * strides_[axis];
    return true;
  }

  Tensor tensor_;
  T* first_;
  Shape shape_;
  Shape strides_;
};

}  // namespace tenon
