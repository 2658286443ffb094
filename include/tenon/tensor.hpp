// The tensor handle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tenon/device.hpp"
#include "tenon/dtype.hpp"
#include "tenon/export.hpp"
#include "tenon/plugin/tensor.hpp"
#include "tenon/scalar.hpp"
#include "tenon/shape.hpp"
#include "tenon/stream.hpp"

namespace tenon {

namespace detail {
struct TensorState;
}

struct CopyOptions {
  /// A value that is too large becomes the largest finite one: no infinity, and no wrapping.
  bool clamp = false;
};

/// A shared handle to elements of one dtype on one device. Copying the handle copies no data, and
/// `const` protects the handle, not the elements. Negative axes and indices count from the end.
/// Handles may be used from any thread; a write that meets another access to an element is a race.
class TENON_API Tensor {
 public:
  /// No tensor: using it throws.
  Tensor() noexcept = default;

  /// Adopts one reference.
  explicit Tensor(detail::TensorState& state) noexcept : state_(&state) {}

  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  /// Rebinds the handle, so a temporary such as `m.select(0, 1)` is refused: `copy` writes
  /// elements.
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Tensor() {
    if (state_ != nullptr) release();
  }

  bool defined() const noexcept { return state_ != nullptr; }

  /// Unique in the process. Handles to one tensor share it; a view has its own.
  std::uint64_t id() const;

  /// Empty unless set. Setting it while another thread reads it is a race.
  const std::string& name() const;
  void set_name(std::string_view name) const;

  DType dtype() const;
  Device device() const;
  const Shape& shape() const;
  int rank() const;
  std::int64_t size(std::int64_t axis) const;
  std::int64_t numel() const;

  /// What a contiguous tensor of this shape takes.
  std::size_t storage_bytes() const;

  /// In elements.
  const Shape& strides() const;
  std::int64_t offset() const;

  /// Row-major, with no gaps.
  bool is_contiguous() const;
  bool is_read_only() const;
  bool shares_storage_with(const Tensor& other) const;
  const MemoryTraits& memory_traits() const;

  /// Valid while any handle to this tensor is.
  const ITensor& as_interface() const;

  /// For a kernel of your own, to be queued on `stream` before Tenon next uses this storage. It
  /// orders that stream after earlier uses, and later uses, and the release, after that stream.
  Elements native(const Stream& stream, Access access) const;

  // Views. They share the elements, and never copy.

  /// As Python's `start:stop:step`: bounds are clamped, and a negative step walks backwards.
  [[nodiscard]] Tensor slice(std::int64_t axis, std::int64_t start, std::int64_t stop,
                             std::int64_t step = 1) const;
  /// Drops `axis`.
  [[nodiscard]] Tensor select(std::int64_t axis, std::int64_t index) const;
  /// `select(0, index)`.
  [[nodiscard]] Tensor operator[](std::int64_t index) const { return select(0, index); }
  /// Axis `i` of the result is `axes[i]`.
  [[nodiscard]] Tensor permute(const Shape& axes) const;
  [[nodiscard]] Tensor transpose(std::int64_t first = -2, std::int64_t second = -1) const;
  /// One extent may be -1. Throws if no strides give this shape; `reshape` copies then.
  [[nodiscard]] Tensor view(const Shape& shape) const;
  /// Drops every axis of extent 1.
  [[nodiscard]] Tensor squeeze() const;
  /// Throws unless the extent of `axis` is 1.
  [[nodiscard]] Tensor squeeze(std::int64_t axis) const;
  [[nodiscard]] Tensor unsqueeze(std::int64_t axis) const;
  [[nodiscard]] Tensor broadcast_to(const Shape& shape) const;
  [[nodiscard]] Tensor flip(const Shape& axes) const;
  /// The same bits as `dtype`. If the widths differ, the last axis must be contiguous and changes.
  [[nodiscard]] Tensor bitcast(DType dtype) const;
  [[nodiscard]] Tensor read_only() const;
  /// Pieces of `size`; the last may be shorter.
  [[nodiscard]] std::vector<Tensor> split(std::int64_t size, std::int64_t axis = 0) const;
  /// `sizes` must add up to the extent.
  [[nodiscard]] std::vector<Tensor> split_with_sizes(const Shape& sizes,
                                                     std::int64_t axis = 0) const;

  // These copy only if they must, except `clone`, which always does. Copies are contiguous.

  [[nodiscard]] Tensor reshape(const Shape& shape) const;
  /// Makes one axis of those from `first` to `last`.
  [[nodiscard]] Tensor flatten(std::int64_t first = 0, std::int64_t last = -1) const;
  [[nodiscard]] Tensor contiguous() const;
  [[nodiscard]] Tensor clone() const;
  [[nodiscard]] Tensor to(Device device) const;
  [[nodiscard]] Tensor to(DType dtype, CopyOptions options = {}) const;
  [[nodiscard]] Tensor to(Device device, DType dtype, CopyOptions options = {}) const;

  /// From any device: waits, converts, row-major.
  template <Element T>
  std::vector<T> to_vector() const {
    // std::vector<bool> has no array to copy into.
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(static_cast<std::size_t>(numel()));
    read_into(values.data(), dtype_of<T>);
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// The only element, converted. From any device: it waits.
  template <Element T>
  T item() const {
    return item().template to<T>();
  }
  Scalar item() const;

  // Direct access, which refuses memory that the host cannot read. `T` must be the dtype's own
  // type, and const for a read-only tensor. See also `HostTensor`.

  template <Element T>
  T& at(const Shape& index) const {
    T* const first = data<T>();
    return first[position_of(index)];
  }

  /// Of a contiguous tensor.
  template <Element T>
  std::span<T> span() const {
    require_contiguous();
    return {data<T>(), static_cast<std::size_t>(numel())};
  }

  /// The element whose index is all zeros.
  template <Element T>
  T* data() const {
    return static_cast<T*>(host_address(dtype_of<T>, !std::is_const_v<T>));
  }

  /// The storage of a contiguous tensor of any dtype. A four-bit one must start on a whole byte.
  std::span<const std::byte> bytes() const;
  std::span<std::byte> mutable_bytes() const;

  detail::TensorState& state() const {
    if (state_ == nullptr) throw_undefined();
    return *state_;
  }

 private:
  [[noreturn]] static void throw_undefined();
  void release() noexcept;
  void read_into(void* values, DType dtype) const;
  void* host_address(DType dtype, bool writable) const;
  std::int64_t position_of(const Shape& index) const;
  void require_contiguous() const;

  detail::TensorState* state_ = nullptr;
};

namespace detail {
/// Another library is getting the tensor's memory, and may queue work on it that Tenon
/// does not see.
TENON_API void mark_exported(const Tensor& tensor);

/// Whether the tensor is on the cpu and no stream has used it, so that an op waits for nothing.
TENON_API bool never_waits(const Tensor& tensor);
}  // namespace detail

/// As "f32[2, 3]".
TENON_API std::string describe(DType dtype, const Shape& shape);

/// The values, laid out as NumPy does. Above 1000 elements, each axis shows three at either end.
TENON_API std::string to_string(const Tensor& tensor);
TENON_API std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace tenon
