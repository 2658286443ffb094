// Making tensors. A null `resource` means the device's.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "tenon/buffer.hpp"
#include "tenon/tensor.hpp"

namespace tenon {

/// Not initialised.
[[nodiscard]] TENON_API Tensor empty(const Shape& shape, DType dtype = DType::f32,
                                     Device device = {}, const ResourcePtr& resource = nullptr);

/// Every element is 0, as converted: 2^-127 in f8_e8m0.
[[nodiscard]] TENON_API Tensor zeros(const Shape& shape, DType dtype = DType::f32,
                                     Device device = {}, const ResourcePtr& resource = nullptr);

/// The dtype defaults to that of `value`, such as i32 for 1. As in PyTorch, a `double` gives f32.
/// A value that does not fit the dtype is a `std::overflow_error`.
[[nodiscard]] TENON_API Tensor full(const Shape& shape, Scalar value,
                                    std::optional<DType> dtype = {}, Device device = {},
                                    const ResourcePtr& resource = nullptr);

[[nodiscard]] inline Tensor ones(const Shape& shape, DType dtype = DType::f32, Device device = {}) {
  return full(shape, 1, dtype, device);
}

// In f32.
[[nodiscard]] inline Tensor empty(const Shape& shape, Device device) {
  return empty(shape, DType::f32, device);
}
[[nodiscard]] inline Tensor zeros(const Shape& shape, Device device) {
  return zeros(shape, DType::f32, device);
}
[[nodiscard]] inline Tensor ones(const Shape& shape, Device device) {
  return ones(shape, DType::f32, device);
}

/// With the dtype of `value`. As a template, it leaves a third argument of `{}` to mean a dtype.
[[nodiscard]] Tensor full(const Shape& shape, Scalar value, std::same_as<Device> auto device) {
  return full(shape, value, std::nullopt, device);
}

// Row-major, with the shape of `like`, and by default its dtype and device.
[[nodiscard]] inline Tensor empty_like(const Tensor& like, std::optional<DType> dtype = {},
                                       std::optional<Device> device = {}) {
  return empty(like.shape(), dtype.value_or(like.dtype()), device.value_or(like.device()));
}
[[nodiscard]] inline Tensor zeros_like(const Tensor& like, std::optional<DType> dtype = {},
                                       std::optional<Device> device = {}) {
  return zeros(like.shape(), dtype.value_or(like.dtype()), device.value_or(like.device()));
}
[[nodiscard]] inline Tensor full_like(const Tensor& like, Scalar value,
                                      std::optional<DType> dtype = {},
                                      std::optional<Device> device = {}) {
  return full(like.shape(), value, dtype.value_or(like.dtype()), device.value_or(like.device()));
}
[[nodiscard]] inline Tensor ones_like(const Tensor& like, std::optional<DType> dtype = {},
                                      std::optional<Device> device = {}) {
  return full_like(like, 1, dtype, device);
}

// With the dtype of `like`.
[[nodiscard]] Tensor empty_like(const Tensor& like, std::same_as<Device> auto device) {
  return empty_like(like, std::nullopt, device);
}
[[nodiscard]] Tensor zeros_like(const Tensor& like, std::same_as<Device> auto device) {
  return zeros_like(like, std::nullopt, device);
}
[[nodiscard]] Tensor ones_like(const Tensor& like, std::same_as<Device> auto device) {
  return ones_like(like, std::nullopt, device);
}
[[nodiscard]] Tensor full_like(const Tensor& like, Scalar value, std::same_as<Device> auto device) {
  return full_like(like, value, std::nullopt, device);
}

namespace detail {
[[nodiscard]] TENON_API Tensor from_values(const void* values, std::size_t count, DType dtype,
                                           const Shape& shape, Device device);
}

/// Copies `values`, which are in row-major order.
template <Element T>
[[nodiscard]] Tensor from_values(std::span<const T> values, const Shape& shape,
                                 Device device = {}) {
  return detail::from_values(values.data(), values.size(), dtype_of<T>, shape, device);
}

template <Element T>
[[nodiscard]] Tensor from_values(std::initializer_list<T> values, const Shape& shape,
                                 Device device = {}) {
  return detail::from_values(values.begin(), values.size(), dtype_of<T>, shape, device);
}

template <Element T>
[[nodiscard]] Tensor from_values(const std::vector<T>& values, const Shape& shape,
                                 Device device = {}) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return detail::from_values(bytes.data(), bytes.size(), DType::boolean, shape, device);
  } else {
    return from_values(std::span<const T>(values), shape, device);
  }
}

/// With one axis, on the cpu.
template <Element T>
[[nodiscard]] Tensor from_values(std::initializer_list<T> values) {
  return from_values(values, {static_cast<std::int64_t>(values.size())});
}

template <Element T>
[[nodiscard]] Tensor from_values(const std::vector<T>& values) {
  return from_values(values, {static_cast<std::int64_t>(values.size())});
}

struct WrapOptions {
  std::optional<Shape> strides{};  ///< In elements; row-major if absent.
  std::int64_t offset = 0;         ///< In elements, to the one whose index is all zeros.
  Device device{};                 ///< Whose memory `data` is a handle to.
  Deleter deleter{};               ///< Without one, keep the memory alive yourself.
  bool read_only = false;
};

/// Uses foreign memory in place. If this throws, the memory is still the caller's.
[[nodiscard]] TENON_API Tensor wrap(void* data, const Shape& shape, DType dtype,
                                    WrapOptions options = {});

/// The result is read-only.
[[nodiscard]] TENON_API Tensor wrap(const void* data, const Shape& shape, DType dtype,
                                    WrapOptions options = {});

/// Whether the memory was wrapped from a pointer to const, as a mapped file's is. A library that
/// ignores a read-only flag may end the process by writing to it.
TENON_API bool is_write_protected(const Tensor& tensor);

/// Uses the memory of your own container in place, and keeps the container alive.
[[nodiscard]] TENON_API Tensor wrap(std::shared_ptr<const ITensor> container, Device device = {});

/// Takes over a buffer that has as many elements as `shape`.
[[nodiscard]] TENON_API Tensor wrap(TensorBuffer&& buffer, const Shape& shape);

/// Joins tensors of one dtype and device whose other extents agree. ops/shape.hpp has a form
/// with options.
[[nodiscard]] TENON_API Tensor cat(const std::vector<Tensor>& tensors, std::int64_t axis = 0);

}  // namespace tenon
