// The ops that take whole rows: cumsum, topk, softmax and the norms. A backend gets rows of
// neighbours in one of a few dtypes; the copy engine brings any other input to that form.
#include <algorithm>
#include <optional>

#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops/normalize.hpp"
#include "tenon/ops/reduce.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::elements_of;
using detail::fail;
using detail::Operands;
using detail::TensorState;

DType row_dtype_of(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 ? dtype : compute_type_of(dtype);
}

/// Of axes [first, end), if they are evenly spaced.
std::optional<std::int64_t> even_stride(const TensorState& tensor, int first, int end) {
  plugin::LoopNest<1> nest;
  for (int axis = first; axis < end; ++axis) {
    nest.add(tensor.shape[axis], [&](int /*operand*/) { return tensor.strides[axis]; });
  }
  nest.merge();
  return nest.rank == 1 ? std::optional(nest.strides[0][0]) : std::nullopt;
}

/// An input, with its rows along the last axes.
class RowInput {
 public:
  /// A row is `axes` axes. If that is one, it is `axis`; otherwise they are the last.
  RowInput(const Tensor& input, DType dtype, int axis, int axes = 1)
      : axis_(axis), first_(std::max(input.rank() - axes, 0)) {
    moved_ = axis < first_;
    rows_ = moved_ ? input.transpose(axis, -1) : input;
    const TensorState& state = rows_.state();
    for (int each = first_; each < state.rank(); ++each) length_ *= state.shape[each];
    if (state.dtype == dtype && (state.contiguous || has_rows(state))) return;
    const Tensor packed = empty(state.shape, dtype, input.device());
    copy(rows_, packed);
    rows_ = packed;
  }

  const Tensor& tensor() const { return rows_; }

  /// Where a job writes rows that are to end up in `result`.
  Tensor output_for(const Tensor& result, DType dtype) const {
    if (!moved_ && result.dtype() == dtype) return result;
    return empty(turned(result).shape(), dtype, result.device());
  }

  void finish(const Tensor& output, const Tensor& result) const {
    if (&output.state() != &result.state()) copy(output, turned(result));
  }

  /// Of `input`, which is `tensor()` or its twin. `stride` is storage for the result.
  Rows describe(const Tensor& input, const Tensor& output, std::int64_t& stride) const {
    const TensorState& state = input.state();
    stride = state.contiguous ? length_ : even_stride(state, 0, first_).value_or(0);
    Rows rows{state.numel / length_, length_, elements_of(input), elements_of(output)};
    rows.input.strides = &stride;
    rows.output.strides = nullptr;
    return rows;
  }

 private:
  bool has_rows(const TensorState& state) const {
    return even_stride(state, 0, first_) && even_stride(state, first_, state.rank()) == 1;
  }
  Tensor turned(const Tensor& tensor) const {
    return moved_ ? tensor.transpose(axis_, -1) : tensor;
  }

  int axis_;
  int first_;
  bool moved_;
  std::int64_t length_ = 1;
  Tensor rows_;
};

/// A row of its own, or undefined.
Tensor affine_row(const char* operation, const char* name, const Tensor& row, const Shape& shape) {
  if (!row.defined()) return row;
  detail::require_float(operation, row.state());
  if (row.shape() != shape) {
    fail("{}: the {} is {}, and must have the shape {}", operation, name, row.state().text(),
         to_string(shape));
  }
  return row.contiguous();
}

/// A row is `axis`, or else the last axes, which are `row_shape`.
Tensor normalize(const char* operation, Normalization normalization, const Tensor& input,
                 std::optional<std::int64_t> axis, const Shape& row_shape,
                 const NormOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input, &options.weight, &options.bias};
  const Call call(operation, inputs, options.stream);
  detail::require_float(operation, in);
  const int axes = axis ? 1 : static_cast<int>(row_shape.size());
  if (!axis && (axes == 0 || axes > in.rank() ||
                !std::equal(row_shape.begin(), row_shape.end(), in.shape.end() - axes))) {
    fail("{}: {} does not end with the axes {}", operation, in.text(), to_string(row_shape));
  }
  const int along = axis ? static_cast<int>(detail::op_axis(operation, in, *axis)) : in.rank();
  const Tensor weight = affine_row(operation, "weight", options.weight, row_shape);
  const Tensor bias = affine_row(operation, "bias", options.bias, row_shape);
  Tensor result = call.prepare(options.out, in.shape, in.dtype);
  if (in.numel == 0) return Call::deliver(std::move(result), options.out);

  NormalizeJob job;
  job.normalization = normalization;
  job.epsilon = options.eps.value_or(normalization == Normalization::layer_norm ? 1e-5
                                     : in.dtype == DType::f64                   ? 0x1p-52
                                                                                : 0x1p-23);
  const DType dtype = row_dtype_of(in.dtype);
  const RowInput rows(input, dtype, along, axes);
  const Tensor output = rows.output_for(result, dtype);
  const Tensor* const operands[] = {&output, &rows.tensor(), &weight, &bias};
  call.run<INormalize>(
      operands, 1,
      [&](INormalize& family, Operands on, const JobContext& context, Message* message) {
        std::int64_t stride = 0;
        job.context = context;
        job.rows = rows.describe(*on[1], *on[0], stride);
        job.weight = elements_of(*on[2]);
        job.bias = elements_of(*on[3]);
        return family.normalize(&job, message);
      });
  rows.finish(output, result);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

Tensor softmax(const Tensor& input, std::int64_t axis, const OpOptions& options) {
  return normalize("softmax", Normalization::softmax, input, axis, {},
                   {.out = options.out, .stream = options.stream});
}

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const NormOptions& options) {
  return normalize("layer_norm", Normalization::layer_norm, input, {}, normalized_shape, options);
}

Tensor rms_norm(const Tensor& input, const Shape& normalized_shape, const NormOptions& options) {
  return normalize("rms_norm", Normalization::rms_norm, input, {}, normalized_shape, options);
}

Tensor cumsum(const Tensor& input, std::int64_t axis, const OpOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input};
  const Call call("cumsum", inputs, options.stream);
  detail::require_computable("cumsum", in.dtype);
  const int along = static_cast<int>(detail::op_axis("cumsum", in, axis));
  Tensor result =
      call.prepare(options.out, in.shape, is_floating(in.dtype) ? in.dtype : DType::i64);
  if (in.numel == 0) return Call::deliver(std::move(result), options.out);

  const DType dtype = row_dtype_of(result.dtype());
  const RowInput rows(input, dtype, along);
  const Tensor output = rows.output_for(result, dtype);
  const Tensor* const operands[] = {&output, &rows.tensor()};
  call.run<IReduce>(
      operands, 1, [&](IReduce& family, Operands on, const JobContext& context, Message* message) {
        std::int64_t stride = 0;
        const ScanJob job{.context = context, .rows = rows.describe(*on[1], *on[0], stride)};
        return family.scan(&job, message);
      });
  rows.finish(output, result);
  return Call::deliver(std::move(result), options.out);
}

TopK topk(const Tensor& input, std::int64_t k, const TopKOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input};
  const Call call("topk", inputs, options.stream);
  detail::require_computable("topk", in.dtype);
  const int along = static_cast<int>(detail::op_axis("topk", in, options.axis));
  Shape shape = in.shape;
  if (shape.empty() ? k != 1 : k < 0 || k > shape[along]) {
    fail("topk: cannot take {} along axis {} of {}", k, along, in.text());
  }
  if (!shape.empty()) shape[along] = k;
  const TopK& out = options.out;
  if (out.values.defined() && out.indices.defined() &&
      detail::may_overlap(out.values.state(), out.indices.state())) {
    fail("topk: the outputs for the values and the indices overlap");
  }
  if (out.indices.defined() && in.numel != 0) {
    detail::require_positions("topk", out.indices.state(), shape.empty() ? 1 : in.shape[along]);
  }
  const TopK result{call.prepare(out.values, shape, in.dtype),
                    call.prepare(out.indices, shape, DType::i64)};
  if (result.values.numel() != 0) {
    const DType dtype = row_dtype_of(in.dtype);
    const RowInput rows(input, dtype, along);
    const TopK output{rows.output_for(result.values, dtype),
                      rows.output_for(result.indices, DType::i64)};
    const Tensor* const operands[] = {&output.values, &output.indices, &rows.tensor()};
    call.run<IReduce>(
        operands, 2,
        [&](IReduce& family, Operands on, const JobContext& context, Message* message) {
          std::int64_t stride = 0;
          const TopJob job{.context = context,
                           .rows = rows.describe(*on[2], *on[0], stride),
                           .k = k,
                           .largest = options.largest,
                           .positions = elements_of(*on[1])};
          return family.top(&job, message);
        });
    rows.finish(output.values, result.values);
    rows.finish(output.indices, result.indices);
  }
  return {Call::deliver(result.values, out.values), Call::deliver(result.indices, out.indices)};
}

}  // namespace tenon
