// What a `Tensor` handle points to.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "support/recycled.hpp"
#include "tenon/buffer.hpp"
#include "tenon/tensor.hpp"
#include "transfer/job.hpp"

namespace tenon::detail {

/// An intrusive count that starts at one.
class Counted {
 public:
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }

  /// True for the last owner. A sole owner has nobody to race with, and skips the atomic write.
  bool release() noexcept {
    return references_.load(std::memory_order_acquire) == 1 ||
           references_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

 private:
  std::atomic<std::int64_t> references_{1};
};

/// Shared by a tensor and its views.
struct Storage : Counted, Recycled<Storage> {
  template <class... Args>
  explicit Storage(Device owner, Args&&... args)
      : buffer(std::forward<Args>(args)...), device(&owner.state()) {}

  TensorBuffer buffer;
  DeviceState* device;
  std::atomic<std::uint64_t> named_by{0};  ///< The id of the tensor whose name it has.
};

struct TensorState final : ITensor, Counted, Recycled<TensorState> {
  /// Row-major. Throws if the rank is too high or the size overflows. The caller sets `storage`.
  TensorState(const Shape& extents, DType type);

  /// A view with the same layout, for the caller to change.
  explicit TensorState(const TensorState& base);

  TensorState& operator=(const TensorState&) = delete;
  ~TensorState() {
    if (storage != nullptr && storage->release()) delete storage;
  }

  void describe(TensorDescription* description) const noexcept override;

  Location location() const {
    return {storage->device, &storage->buffer.traits(), dtype, storage->buffer.data(), offset};
  }
  int rank() const { return static_cast<int>(shape.size()); }
  bool is_contiguous() const;

  /// As "f32[2, 3]".
  std::string text() const { return tenon::describe(dtype, shape); }

  /// Resolves a negative axis, and throws for one that is out of range. `extra` allows that many
  /// positions past the last axis.
  std::size_t axis(const char* operation, std::int64_t axis, int extra = 0) const {
    const std::int64_t count = rank() + extra;
    if (axis < -count || axis >= count) throw_bad_axis(operation, axis);
    return axis < 0 ? axis + count : axis;
  }

  /// Resolves a negative index along `axis`, and throws for one that is out of range.
  std::int64_t index(const char* operation, std::size_t axis, std::int64_t index) const;

  void require_writable(const char* operation) const {
    if (read_only) throw_read_only(operation);
  }

  Storage* storage = nullptr;
  std::uint64_t id;
  DType dtype;
  bool read_only = false;
  std::int64_t offset = 0;
  std::int64_t numel;
  Shape shape;
  Shape strides;
  std::string name;

 private:
  [[noreturn]] void throw_bad_axis(const char* operation, std::int64_t axis) const;
  [[noreturn]] void throw_read_only(const char* operation) const;
};

/// A new view of `base`, and the state through which to lay it out.
struct View {
  explicit View(const TensorState& base) : state(*new TensorState(base)), tensor(state) {}

  TensorState* operator->() const { return &state; }
  Tensor done() { return std::move(tensor); }

  TensorState& state;
  Tensor tensor;
};

/// The number of elements of a shape that a tensor of `dtype` can have. Throws for any other.
std::int64_t checked_numel(const Shape& shape, DType dtype);

/// Sets `strides`, which has the rank of `shape`, to row-major.
inline void set_row_major(const Shape& shape, Shape& strides) {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis] > 0 ? shape[axis] : 1;
  }
}

}  // namespace tenon::detail
