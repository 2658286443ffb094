// cumsum and topk.
#include "ops/promotion.hpp"
#include "ops/rows.hpp"
#include "support/errors.hpp"
#include "tenon/ops/reduce.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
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
  const Tensor output = rows.output_for(result, dtype);
  const Tensor* const operands[] = {&output, &rows.tensor()};
  call.run<ScanCommand>(operands, rows.layout());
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
    call.run<TopCommand>(operands, rows.layout(), k, options.largest);
    rows.finish(output.values, result.values);
    rows.finish(output.indices, result.indices);
  }
  return {Call::deliver(result.values, out.values), Call::deliver(result.indices, out.indices)};
}

}  // namespace tenon
