#include "ops/resample.hpp"

#include <algorithm>
#include <array>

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

/// A `WindowTable` on the device of `input`.
struct DeviceWindows {
  DeviceWindows(const WindowTable& table, const Tensor& input) : counts{1, table.step} {
    const std::int64_t outputs = std::ssize(table.ranges) / 2;
    for (std::int64_t i = 0; i < outputs; ++i) {
      counts.max_taps = std::max(counts.max_taps, table.ranges[2 * i + 1]);
    }
    ranges = tenon::from_values(table.ranges, {outputs, 2}, input.device());
    if (table.weights.empty()) return;
    const Shape shape{outputs, std::ssize(table.weights) / outputs};
    weights =
        input.dtype() == DType::f64
            ? tenon::from_values(table.weights, shape, input.device())
            : tenon::from_values(std::vector<float>(table.weights.begin(), table.weights.end()),
                                 shape, input.device());
    if (shape[1] == 1) weights = weights.broadcast_to({outputs, counts.max_taps});
    counts.max_taps = weights.size(1);
  }

  TapCounts counts;
  Tensor ranges;
  Tensor weights;
};

}  // namespace

Tensor resample(const Call& call, const Tensor& input, const Shape& size, const Tensor& out,
                const WindowsOf& windows_of) {
  const int axes = static_cast<int>(size.size());
  const int channel_axis = input.rank() - axes - 1;
  Shape shape = input.shape();
  std::ranges::copy(size, shape.end() - axes);
  const ChannelOrder order(input.state(), channel_axis);
  Tensor result = order.prepare(call, out, shape, input.dtype());
  if (result.numel() == 0) return Call::deliver(std::move(result), out);

  const WindowTable last = windows_of(axes - 1, input.size(-1), size.back());
  const DeviceWindows columns(last, input);
  // A signal is an image of one row.
  const DeviceWindows rows(axes == 2 ? windows_of(0, input.size(-2), size[0])
                                     : adaptive_windows(1, 1, !last.weights.empty()),
                           input);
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
    call.run<ResampleCommand>(operands, rows.counts, columns.counts);
  } else {
    ResampleCommand::decompose(operands, rows.counts, columns.counts);
  }
  return Call::deliver(std::move(result), out);
}

WindowTable adaptive_windows(std::int64_t inputs, std::int64_t outputs, bool averages) {
  WindowTable table;
  table.ranges.reserve(2 * outputs);
  // `first + excess / outputs` is `i * inputs / outputs`, with no product that could overflow.
  for (std::int64_t i = 0, first = 0, excess = 0; i < outputs; ++i) {
    const std::int64_t whole = (excess + inputs) / outputs;
    excess = (excess + inputs) % outputs;
    const std::int64_t taps = whole + (excess != 0 ? 1 : 0);
    table.add(first, taps);
    if (averages) table.weights.push_back(1 / static_cast<double>(taps));
    first += whole;
  }
  return table;
}

}  // namespace tenon::detail
