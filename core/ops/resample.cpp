#include "ops/resample.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "device/recording_scope.hpp"
#include "ops/spatial.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"

namespace tenon::detail {
namespace {

/// The numbers of `AxisWindows` that no operand's shape gives.
struct TapCounts {
  std::int64_t max_taps;
  std::int64_t step;
};

/// Resamples axis 1 or 2 of four. It gathers several taps at once, as long as they take no more
/// room than a few times the input.
Tensor resample_axis(const Tensor& input, int axis, const Tensor& ranges, const Tensor& weights,
                     TapCounts counts) {
  if (counts.max_taps == 1 && !weights.defined()) {
    return index_select(input, axis, ranges.select(1, 0));
  }
  const std::int64_t per_tap = input.numel() / input.size(axis) * ranges.size(0);
  const std::int64_t batch = std::max<std::int64_t>(4 * input.numel(), 1 << 20) / per_tap + 1;
  const Tensor first = ranges.slice(1, 0, 1);
  const Tensor count = ranges.slice(1, 1, 2);
  const auto lined_up = [&](const Tensor& table) {
    return axis == 1 ? table.unsqueeze(-1).unsqueeze(-1) : table.unsqueeze(-1);
  };
  Tensor result;
  for (std::int64_t done = 0; done < counts.max_taps; done += batch) {
    const std::int64_t end = std::min(done + batch, counts.max_taps);
    const Tensor taps = arange(done, end, 1, DType::i64, input.device());
    // A short window repeats its last tap.
    const Tensor positions =
        fuse([&](const Value& tap,
                 const Value& own) { return first + minimum(tap, own - 1) * counts.step; },
             taps, count);
    const Tensor picked = index_select(input, axis, positions);
    if (weights.defined()) {
      const Tensor terms = fuse(
          [&](const Value& value, const Value& tap) {
            const Tensor factors = lined_up(weights.slice(1, done, end));
            return where(tap < lined_up(count), value.to(weights.dtype()) * factors, 0);
          },
          picked, lined_up(taps));
      result = result.defined() ? result + sum(terms, axis + 1) : sum(terms, axis + 1);
    } else {
      result = result.defined() ? maximum(result, max(picked, axis + 1)) : max(picked, axis + 1);
    }
  }
  return result;
}

class ResampleCommand : public OpCommand<ResampleCommand, 6> {
 public:
  enum Operand { output, input, row_ranges, row_weights, column_ranges, column_weights };

  ResampleCommand(Operands operands, TapCounts rows, TapCounts columns)
      : OpCommand(operands),
        from_(operands[input]->shape()),
        to_(operands[output]->shape()),
        counts_{rows, columns} {
    if (!operands[row_weights]->defined()) return;
    weight_strides_ = {operands[row_weights]->strides(), operands[column_weights]->strides()};
  }

  ResampleJob job() const {
    const auto windows = [&](int axis) {
      return AxisWindows{from_[1 + axis],
                         to_[1 + axis],
                         counts_[axis].max_taps,
                         counts_[axis].step,
                         elements(row_ranges + 2 * axis),
                         elements(row_weights + 2 * axis, weight_strides_[axis].data())};
    };
    return {.planes = from_[0],
            .depth = from_[3],
            .rows = windows(0),
            .columns = windows(1),
            .input = elements(input),
            .output = elements(output)};
  }

  static void decompose(Operands operands, TapCounts rows, TapCounts columns) {
    const Tensor& result = *operands[output];
    Tensor x = *operands[input];
    x = resample_axis(x, 1, *operands[row_ranges], *operands[row_weights], rows);
    x = resample_axis(x, 2, *operands[column_ranges], *operands[column_weights], columns);
    if (result.dtype() == DType::u8 && x.dtype() != DType::u8) {
      fuse(
          {.out = result}, [](const Value& sum) { return clamp(sum + 0.5, 0, 255).to(DType::u8); },
          x);
    } else {
      copy(x, result);
    }
  }

 private:
  Shape from_;
  Shape to_;
  std::array<TapCounts, 2> counts_;
  std::array<Shape, 2> weight_strides_;
};

}  // namespace

std::tuple<std::int64_t*, float*, double*> WindowTable::allocate(std::int64_t count) {
  const RecordingScope at_once(nullptr);
  const bool is_wide = input.dtype() == DType::f64;
  ranges = empty({outputs, 2}, DType::i64);
  if (count != 0) weights = empty({outputs, count}, is_wide ? DType::f64 : DType::f32);
  return {ranges.data<std::int64_t>(), count != 0 && !is_wide ? weights.data<float>() : nullptr,
          count != 0 && is_wide ? weights.data<double>() : nullptr};
}

void WindowTable::finish() {
  const RecordingScope at_once(nullptr);
  ranges = ranges.to(input.device());
  if (!weights.defined()) return;
  weights = weights.to(input.device());
  if (weights.size(1) == 1) weights = weights.broadcast_to({outputs, max_taps});
  max_taps = weights.size(1);
}

Tensor resample(const Call& call, const Tensor& input, const Shape& size, const Tensor& out,
                const AddWindows& add_windows) {
  const int axes = static_cast<int>(size.size());
  const int channel_axis = input.rank() - axes - 1;
  Shape shape = input.shape();
  std::ranges::copy(size, shape.end() - axes);
  const ChannelOrder order(input.state(), channel_axis);
  Tensor result = order.prepare(call, out, shape, input.dtype());
  if (result.numel() == 0) return Call::deliver(std::move(result), out);

  WindowTable columns{input, input.size(-1), size.back()};
  add_windows(axes - 1, columns);
  // A signal is an image of one row.
  WindowTable rows{input, axes == 2 ? input.size(-2) : 1, axes == 2 ? size[0] : 1};
  axes == 2 ? add_windows(0, rows) : add_adaptive_windows(rows, columns.weights.defined());
  const TapCounts down{rows.max_taps, rows.step};
  const TapCounts across{columns.max_taps, columns.step};
  const auto as_planes = [&](const Tensor& tensor) {
    return order.arranged(tensor).contiguous().view({-1, axes == 2 ? tensor.size(-2) : 1,
                                                     tensor.size(-1),
                                                     order.is_last() ? shape[channel_axis] : 1});
  };
  const Tensor from = as_planes(input);
  const Tensor to = as_planes(result);
  const Tensor* const operands[] = {&to,           &from,           &rows.ranges,
                                    &rows.weights, &columns.ranges, &columns.weights};
  if (is_image_dtype(input.dtype()) || input.dtype() == DType::u8) {
    call.run<ResampleCommand>(operands, down, across);
  } else {
    ResampleCommand::decompose(operands, down, across);
  }
  return Call::deliver(std::move(result), out);
}

void add_adaptive_windows(WindowTable& table, bool averages) {
  const std::int64_t inputs = table.inputs;
  const std::int64_t outputs = table.outputs;
  // `first + excess / outputs` is `i * inputs / outputs`, with no product that could overflow.
  std::int64_t first = 0;
  std::int64_t excess = 0;
  table.fill(averages ? 1 : 0, [&](std::int64_t /*output*/) {
    const std::int64_t whole = (excess + inputs) / outputs;
    excess = (excess + inputs) % outputs;
    const std::int64_t taps = whole + (excess != 0 ? 1 : 0);
    return Window{std::exchange(first, first + whole), taps,
                  std::array{1 / static_cast<double>(taps)}};
  });
}

}  // namespace tenon::detail
