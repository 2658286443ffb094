// What the ops on whole rows share. A backend gets rows of neighbours in one of a few dtypes; a
// copy brings any other input to that form.
#pragma once

#include <algorithm>
#include <optional>

#include "ops/call.hpp"
#include "ops/maybe_owned.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::detail {

inline DType row_dtype_of(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 ? dtype : compute_type_of(dtype);
}

/// Of axes [first, end), if they are evenly spaced.
inline std::optional<std::int64_t> even_stride(const TensorState& tensor, int first, int end) {
  plugin::LoopNest<1> nest;
  for (int axis = first; axis < end; ++axis) {
    nest.add(tensor.shape[axis], [&](int /*operand*/) { return tensor.strides[axis]; });
  }
  nest.merge();
  return nest.rank == 1 ? std::optional(nest.strides[0][0]) : std::nullopt;
}

/// A norm's weight or bias as a row of its own, or undefined.
inline MaybeOwned affine_row(const char* operation, const char* name, const Tensor& row,
                             const Shape& shape) {
  if (!row.defined()) return row;
  require_float(operation, row.state());
  if (row.shape() != shape) {
    fail("{}: the {} is {}, and must have the shape {}", operation, name, row.state().text(),
         to_string(shape));
  }
  if (row.is_contiguous()) return row;
  return row.clone();
}

struct RowLayout {
  int first_axis;  ///< Of a row.
  std::int64_t length;
};

/// An input, which must outlive this, with its rows along the last axes.
class RowInput {
 public:
  /// A row is `axes` axes. If that is one, it is `axis`; otherwise they are the last.
  RowInput(const Tensor& input, DType dtype, int axis, int axes = 1)
      : axis_(axis), first_(std::max(input.rank() - axes, 0)), moved_(axis < first_), rows_(input) {
    if (moved_) rows_ = input.transpose(axis, -1);
    const TensorState& state = rows_->state();
    for (int each = first_; each < state.rank(); ++each) length_ *= state.shape[each];
    if (state.dtype == dtype && (state.contiguous || has_rows(state))) return;
    Tensor packed = empty_result(state.shape, dtype, input.device());
    copy(*rows_, packed);
    rows_ = std::move(packed);
  }

  const Tensor& tensor() const { return *rows_; }
  RowLayout layout() const { return {first_, length_}; }

  /// Where a job writes rows that are to end up in `result`.
  MaybeOwned output_for(const Tensor& result, DType dtype) const {
    if (!moved_ && result.dtype() == dtype) return result;
    return empty_result(with_rows_last(result).shape(), dtype, result.device());
  }

  void finish(const Tensor& output, const Tensor& result) const {
    if (&output.state() != &result.state()) copy(output, with_rows_last(result));
  }

 private:
  bool has_rows(const TensorState& state) const {
    return even_stride(state, 0, first_) && even_stride(state, first_, state.rank()) == 1;
  }
  Tensor with_rows_last(const Tensor& tensor) const {
    return moved_ ? tensor.transpose(axis_, -1) : tensor;
  }

  int axis_;
  int first_;
  bool moved_;
  std::int64_t length_ = 1;
  MaybeOwned rows_;
};

/// The operands are the outputs, then `RowInput::tensor` or a copy of it, then any others.
template <class Derived, int Capacity, int Outputs = 1>
class RowsCommand : public OpCommand<Derived, Capacity, Outputs> {
 protected:
  RowsCommand(Operands operands, RowLayout layout)
      : OpCommand<Derived, Capacity, Outputs>(operands), length_(layout.length) {
    const TensorState& input = operands[Outputs]->state();
    count_ = input.numel / length_;
    stride_ = input.contiguous ? length_ : even_stride(input, 0, layout.first_axis).value_or(0);
  }

  Rows rows() const {
    return {count_, length_, this->elements(Outputs, &stride_), this->elements(0)};
  }

 private:
  std::int64_t count_;
  std::int64_t length_;
  std::int64_t stride_;
};

}  // namespace tenon::detail
