// `pad` and `unfold`, which are fills and copies of views.
#include <algorithm>

#include "ops/spatial.hpp"
#include "tenon/copy.hpp"
#include "tenon/ops/image.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;

/// Writes `to`, which is `from` with the amounts from `pair` on. Each axis splits into what lies
/// before the input, in it and after it, so every element is written once and only the input is
/// read.
void pad_axes(const Tensor& from, const Tensor& to, const Shape& amounts, std::size_t pair,
              const PadOptions& options) {
  if (2 * pair == amounts.size()) return copy(from, to);
  const std::int64_t axis = -1 - static_cast<std::int64_t>(pair);
  const std::int64_t extent = from.size(axis);
  const std::int64_t before = amounts[2 * pair];
  const std::int64_t length = to.size(axis);
  const bool wraps = options.mode == PadMode::circular;
  // As in PyTorch, a circle is cropped first.
  const std::int64_t low = wraps ? std::max<std::int64_t>(-before, 0) : 0;
  const std::int64_t high = wraps ? std::min(extent, length - before) : extent;
  const std::int64_t bounds[] = {-before, 0, extent, length - before};  // In the input's positions.
  for (const int side : {-1, 0, 1}) {
    const std::int64_t first = std::max(bounds[side + 1], bounds[0]);
    const std::int64_t end = std::min(bounds[side + 2], bounds[3]);
    if (first >= end) continue;
    const Tensor part = to.slice(axis, first + before, end + before);
    if (side != 0 && options.mode == PadMode::constant) {
      fill(part, options.value);
      continue;
    }
    const std::int64_t edge = side < 0 ? 0 : extent - 1;
    const std::int64_t shift = side * (high - low);
    Tensor source;
    if (side == 0 || wraps) {
      source = from.slice(axis, first - shift, end - shift);
    } else if (options.mode == PadMode::reflect) {
      source = from.slice(axis, 2 * edge - end + 1, 2 * edge - first + 1).flip({axis});
    } else {
      Shape shape = from.shape();
      shape[shape.size() + axis] = end - first;
      source = from.slice(axis, edge, edge + 1).broadcast_to(shape);
    }
    pad_axes(source, part, amounts, pair + 1, options);
  }
}

std::int64_t padded_extent(const detail::TensorState& input, std::size_t axis, std::int64_t before,
                           std::int64_t after, PadMode mode) {
  constexpr std::int64_t max_amount = std::int64_t{1} << 60;
  const auto [least, most] = std::minmax(before, after);
  const auto refuse = [&](const char* reason) {
    fail("pad: cannot pad axis {} of {} by {} and {}: {}", axis, input.text(), before, after,
         reason);
  };
  const std::int64_t extent = input.shape[axis];
  if (least < -max_amount || std::max(most, extent) > max_amount) refuse("it is too large");
  const std::int64_t kept = extent + std::min<std::int64_t>(least, 0);
  if (extent + before + after < 0 || (kept < 0 && mode != PadMode::constant)) {
    refuse("that crops more than there is");
  }
  if (most > 0 && mode == PadMode::reflect && most >= extent) {
    refuse("a reflection must be shorter than the axis");
  }
  if (most > 0 && mode == PadMode::circular && most > kept) refuse("it would wrap more than once");
  if (most > 0 && mode == PadMode::replicate && extent == 0) refuse("there is no edge to repeat");
  return extent + before + after;
}

}  // namespace

Tensor pad(const Tensor& input, const Shape& amounts, const PadOptions& options) {
  const Tensor* const inputs[] = {&input};
  const Call call("pad", inputs, options.stream);
  const detail::TensorState& in = input.state();
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * in.shape.size()) {
    fail("pad: the amounts are {}, and must be a pair for each of the last axes of {}",
         to_string(amounts), in.text());
  }
  if (options.mode == PadMode::constant) {
    options.value.checked_to(in.dtype, "pad");
  } else if (options.value.to<bool>()) {
    fail("pad: only the constant mode takes a value");
  }
  Shape shape = in.shape;
  for (std::size_t i = 0, axis = shape.size(); i < amounts.size(); i += 2) {
    --axis;
    shape[axis] = padded_extent(in, axis, amounts[i], amounts[i + 1], options.mode);
  }
  const detail::OutputSupport support{.any_layout = true};
  Tensor result = in.rank() == 4 ? detail::ChannelOrder(in, 1).prepare(call, options.out, shape,
                                                                       in.dtype, support)
                                 : call.prepare(options.out, shape, in.dtype, support);
  if (result.numel() != 0) pad_axes(input, result, amounts, 0, options);
  return Call::deliver(std::move(result), options.out);
}

Tensor unfold(const Tensor& input, const PerAxis& kernel_size, const UnfoldOptions& options) {
  const Tensor* const inputs[] = {&input};
  const Call call("unfold", inputs, options.stream);
  const detail::TensorState& in = input.state();
  detail::require_spatial("unfold", in, 2);
  const auto window_of = [&](int axis) {
    return detail::SlidingWindow::of("unfold", kernel_size, options.stride, options.padding,
                                     options.dilation, axis, 2);
  };
  const detail::SlidingWindow down = window_of(0);
  const detail::SlidingWindow across = window_of(1);
  const Tensor images = in.rank() == 4 ? input : input.unsqueeze(0);
  const Shape patches{images.size(0),
                      images.size(1),
                      down.taps,
                      across.taps,
                      down.count("unfold", in, -2),
                      across.count("unfold", in, -1)};
  Shape shape{patches[0], Shape{patches[1], patches[2], patches[3]}.numel(),
              Shape{patches[4], patches[5]}.numel()};
  if (in.rank() == 3) shape.erase(0);
  Tensor result = call.prepare(options.out, shape, in.dtype);
  if (result.numel() == 0) return Call::deliver(std::move(result), options.out);

  // Each pixel is read several times, so it pays to bring the rows together first.
  Tensor padded = images;
  if (down.padding != 0 || across.padding != 0 || !images.is_contiguous()) {
    padded = detail::empty_result({patches[0], patches[1], images.size(2) + 2 * down.padding,
                                   images.size(3) + 2 * across.padding},
                                  in.dtype, call.device());
    pad_axes(images, padded, {across.padding, across.padding, down.padding, down.padding}, 0, {});
  }
  const std::int64_t width = padded.size(3);
  const std::int64_t plane = padded.size(2) * width;
  // An axis with one position may have any step, which must not overflow.
  const auto step = [&](int axis, std::int64_t rows) {
    return patches[axis] > 1 ? rows * width : 0;
  };
  detail::View windows(padded.state(), patches);
  windows->numel = result.numel();
  windows->strides = {patches[1] * plane,   plane,        step(2, down.dilation), across.dilation,
                      step(4, down.stride), across.stride};
  copy(windows.done(), result.view(patches));
  return Call::deliver(std::move(result), options.out);
}

}  // namespace tenon
