// Running sums and products, topk and sort.
#include "ops/prefix_steps.hpp"
#include "ops/promotion.hpp"
#include "ops/rows.hpp"
#include "support/errors.hpp"
#include "tenon/ops/elementwise.hpp"
#include "tenon/ops/reduce.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::MaybeOwned;
using detail::Operands;
using detail::row_dtype_of;
using detail::RowInput;
using detail::RowLayout;
using detail::RowsCommand;
using detail::TensorState;

class ScanCommand : public RowsCommand<ScanCommand, 2> {
 public:
  ScanCommand(Operands operands, RowLayout layout) : RowsCommand(operands, layout) {}

  ScanJob job() const { return {.context = {}, .rows = rows()}; }
};

/// The operands are the values, their positions and the rows.
class TopCommand : public RowsCommand<TopCommand, 3, 2> {
 public:
  TopCommand(Operands operands, RowLayout layout, std::int64_t k, bool largest)
      : RowsCommand(operands, layout), k_(k), largest_(largest) {}

  TopJob job() const {
    return {.context = {}, .rows = rows(), .k = k_, .largest = largest_, .positions = elements(1)};
  }

 private:
  std::int64_t k_;
  bool largest_;
};

/// With no `count`, the whole of each row.
TopK take_top(const char* operation, const Tensor& input, std::optional<std::int64_t> count,
              const TopKOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input};
  const Call call(operation, inputs, options.stream);
  detail::require_computable(operation, in.dtype);
  const int along = static_cast<int>(detail::op_axis(operation, in, options.axis));
  Shape shape = in.shape;
  const std::int64_t k = count.value_or(shape.empty() ? 1 : shape[along]);
  if (shape.empty() ? k != 1 : k < 0 || k > shape[along]) {
    fail("topk: cannot take {} along axis {} of {}", k, along, in.text());
  }
  if (!shape.empty()) shape[along] = k;
  const TopK& out = options.out;
  if (out.values.defined() && out.indices.defined() &&
      detail::may_overlap(out.values.state(), out.indices.state())) {
    fail("{}: the outputs for the values and the indices overlap", operation);
  }
  if (out.indices.defined() && in.numel != 0) {
    detail::require_positions(operation, out.indices.state(), shape.empty() ? 1 : in.shape[along]);
  }
  TopK result{call.prepare(out.values, shape, in.dtype),
              call.prepare(out.indices, shape, DType::i64)};
  if (result.values.numel() != 0) {
    const DType dtype = row_dtype_of(in.dtype);
    const RowInput rows(input, dtype, along);
    const MaybeOwned values = rows.output_for(result.values, dtype);
    const MaybeOwned indices = rows.output_for(result.indices, DType::i64);
    const Tensor* const operands[] = {values.get(), indices.get(), &rows.tensor()};
    call.run<TopCommand>(operands, rows.layout(), k, options.largest);
    rows.finish(*values, result.values);
    rows.finish(*indices, result.indices);
  }
  return {Call::deliver(std::move(result.values), out.values),
          Call::deliver(std::move(result.indices), out.indices)};
}

}  // namespace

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
  const MaybeOwned output = rows.output_for(result, dtype);
  const Tensor* const operands[] = {output.get(), &rows.tensor()};
  call.run<ScanCommand>(operands, rows.layout());
  rows.finish(*output, result);
  return Call::deliver(std::move(result), options.out);
}

Tensor cumprod(const Tensor& input, std::int64_t axis, const OpOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input};
  const Call call("cumprod", inputs, options.stream);
  detail::require_computable("cumprod", in.dtype);
  const std::size_t along = detail::op_axis("cumprod", in, axis);
  const DType dtype = is_floating(in.dtype) ? in.dtype : DType::i64;
  Tensor result =
      call.prepare(options.out, in.shape, dtype, {.any_layout = true, .in_place = true});
  // With the axis first, each step multiplies whole runs of neighbours.
  const auto axis_first = [&](const Tensor& tensor) {
    return in.rank() == 0 ? tensor.unsqueeze(0) : tensor.transpose(0, static_cast<int>(along));
  };
  const Tensor rows = axis_first(input);
  const Tensor products = detail::empty_result(rows.shape(), compute_type_of(dtype), call.device());
  copy(rows, products);
  detail::for_each_prefix_step(0, rows.size(0), [&](const detail::PrefixStep& step) {
    step.later(products) *= step.earlier(products);
  });
  copy(products, axis_first(result));
  return Call::deliver(std::move(result), options.out);
}

TopK topk(const Tensor& input, std::int64_t k, const TopKOptions& options) {
  return take_top("topk", input, k, options);
}

TopK sort(const Tensor& input, const SortOptions<TopK>& options) {
  return take_top("sort", input, {},
                  {options.axis, options.descending, options.out, options.stream});
}

Tensor argsort(const Tensor& input, const SortOptions<Tensor>& options) {
  const TopK out{.indices = options.out};
  return take_top("argsort", input, {}, {options.axis, options.descending, out, options.stream})
      .indices;
}

}  // namespace tenon
