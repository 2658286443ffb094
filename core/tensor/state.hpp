// What a `Tensor` handle points to.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "storage/location.hpp"
#include "support/recycled.hpp"
#include "tenon/tensor.hpp"

namespace tenon::detail {

struct TensorState final : ITensor, Counted, Recycled<TensorState> {
  /// Row-major. Throws if the rank is too high or the size overflows. The caller sets `storage`.
  TensorState(const Shape& extents, DType type);

  /// A view of the same storage, for the caller to finish.
  TensorState(const TensorState& base, const Shape& extents, const Shape& steps);

  /// A view with the same layout, for the caller to change.
  explicit TensorState(const TensorState& base) : TensorState(base, base.shape, base.strides) {}

  TensorState& operator=(const TensorState&) = delete;
  ~TensorState() {
    if (storage != nullptr) storage->release();
  }

  void describe(TensorDescription* description) const noexcept override;

  Location location() const { return {storage, dtype, offset}; }
  Elements elements() const { return {dtype, storage->handle, offset, strides.data()}; }
  int rank() const { return static_cast<int>(shape.size()); }

  /// Call this once the layout is final.
  void note_layout();

  /// As "f32[2, 3]".
  std::string text() const { return tenon::describe(dtype, shape); }

  /// Resolves a negative axis, and throws for one that is out of range. `extra` allows that many
  /// positions past the last axis.
  std::size_t axis(const char* operation, std::int64_t axis, int extra = 0) const {
    const std::int64_t count = rank() + extra;
    if (axis < -count || axis >= count) throw_bad_axis(operation, axis);
    return axis < 0 ? axis + count : axis;
  }

  /// As `axis`, for one of `named`. Adds it to the bits of `seen`, and throws if it was there.
  std::size_t distinct_axis(const char* operation, const Shape& named, std::size_t position,
                            std::uint64_t& seen, int extra = 0) const;

  /// Resolves a negative index along `axis`, and throws for one that is out of range.
  std::int64_t index(const char* operation, std::size_t axis, std::int64_t index) const;

  void require_writable(const char* operation) const {
    if (read_only) throw_read_only(operation);
  }

  Storage* storage = nullptr;
  std::atomic<std::uint64_t> id{0};  ///< 0 until it is asked for.
  DType dtype;
  bool read_only = false;
  bool contiguous = true;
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

  /// With a new shape, and strides for the caller to set.
  View(const TensorState& base, const Shape& shape)
      : state(*new TensorState(base, shape, shape)), tensor(state) {}

  TensorState* operator->() const { return &state; }
  Tensor done() {
    state.note_layout();
    return std::move(tensor);
  }

  TensorState& state;
  Tensor tensor;
};

/// As `empty`, for a tensor that the next commands write whole. In a recording, it may be memory
/// that an earlier temporary has left.
Tensor empty_result(const Shape& shape, DType dtype, Device device);

/// A copy on `device` of memory that is about to go away. A recording keeps the values that it has
/// now.
Tensor snapshot(const Tensor& source, Device device);

/// Unique in the process, and not 0.
std::uint64_t next_id() noexcept;

/// The number of elements of a shape that a tensor of `dtype` can have. Throws for any other.
std::int64_t checked_numel(const Shape& shape, DType dtype);

inline void TensorState::note_layout() {
  std::int64_t expected = 1;
  bool has_gaps = false;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    has_gaps |= shape[axis] != 1 && strides[axis] != expected;
    expected *= shape[axis];
  }
  contiguous = !has_gaps || numel == 0;
}

/// Sets `strides`, which has the rank of `shape`, to row-major.
inline void set_row_major(const Shape& shape, Shape& strides) {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis] > 0 ? shape[axis] : 1;
  }
}

}  // namespace tenon::detail
