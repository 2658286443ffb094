// Repeating, rolling and masking triangles.
#include "tenon/ops/shape.hpp"

#include <algorithm>
#include <limits>

#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::TensorState;

constexpr detail::OutputSupport any_copy{.any_layout = true, .any_dtype = true};

/// One copy from a broadcast view, in which each axis has become two. `counts` has one for each of
/// `extents`, which are those of `input` but for axes of 1.
Tensor repeated(const char* operation, const Tensor& input, const Shape& extents,
                const Shape& counts, bool interleaves, const OpOptions& options) {
  const Tensor* const inputs[] = {&input};
  const Call call(operation, inputs, options.stream);
  Shape shape = extents;
  Shape read;
  Shape written;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (counts[axis] < 0) fail("{}: cannot repeat {} times", operation, counts[axis]);
    shape[axis] = Shape{extents[axis], counts[axis]}.numel();
    for (const bool is_count : {!interleaves, interleaves}) {
      const std::int64_t extent = is_count ? counts[axis] : extents[axis];
      if (extent == 1) continue;
      read.push_back(is_count ? 1 : extent);
      written.push_back(extent);
    }
  }
  Tensor result = call.prepare(options.out, shape, input.dtype(), any_copy);
  if (result.numel() != 0) copy(input.view(read).broadcast_to(written), result.view(written));
  return Call::deliver(std::move(result), options.out);
}

/// For `counts` of 2, 0 and 3, this is 0, 0, 2, 2, 2: the running sum of marks where each ends.
Tensor owners_of(const Tensor& counts) {
  const Tensor ends = cumsum(counts, 0);
  const Tensor least = min(cat({counts.to(DType::i64), ends}));
  const std::vector<std::int64_t> read = stack({least, ends[-1]}).to_vector<std::int64_t>();
  if (read[0] < 0 || read[1] == std::numeric_limits<std::int64_t>::max()) {
    fail("repeat_interleave: a count is negative, or their sum overflows");
  }
  const Tensor marks = zeros({read[1] + 1}, DType::i64, counts.device());
  const Tensor one = ones({1}, DType::i64, counts.device());
  index_add(marks, 0, ends, one.broadcast_to(ends.shape()), {.out = marks});
  return cumsum(marks.slice(0, 0, -1), 0);
}

/// `shifts` has one for each axis, from 0 to less than its extent.
void copy_rolled(const Tensor& from, const Tensor& to, const Shape& shifts, int axis = 0) {
  while (axis < from.rank() && shifts[axis] == 0) ++axis;
  if (axis == from.rank()) return copy(from, to);
  const std::int64_t shift = shifts[axis];
  const std::int64_t extent = from.size(axis);
  copy_rolled(from.slice(axis, 0, -shift), to.slice(axis, shift, extent), shifts, axis + 1);
  copy_rolled(from.slice(axis, -shift, extent), to.slice(axis, 0, shift), shifts, axis + 1);
}

Tensor triangle(const char* operation, bool is_lower, const Tensor& input, std::int64_t diagonal,
                const OpOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input};
  const Call call(operation, inputs, options.stream);
  detail::require_computable(operation, in.dtype);
  if (in.rank() < 2) fail("{}: {} has fewer than two axes", operation, in.text());
  Tensor result = call.prepare(options.out, in.shape, in.dtype,
                               {.any_layout = true, .any_dtype = true, .in_place = true});
  if (in.numel == 0) return Call::deliver(std::move(result), options.out);

  const std::int64_t rows = input.size(-2);
  const std::int64_t columns = input.size(-1);
  // Positions of the elements' own compute type need no conversion in the program.
  const DType type = rows + columns < 1 << 24 ? compute_type_of(in.dtype) : DType::i64;
  const Tensor ramp = arange(-rows, rows + columns, 1, type, call.device());
  const std::int64_t start = rows + std::clamp(diagonal, -rows, columns);
  fuse(
      {.out = result},
      [&](const Value& each, const Value& column, const Value& edge) {
        return where(is_lower ? column <= edge : column >= edge, each, Scalar(0).to(in.dtype));
      },
      input, ramp.slice(0, rows, rows + columns), ramp.slice(0, start, start + rows).unsqueeze(1));
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

Tensor repeat(const Tensor& input, const Shape& repeats, const OpOptions& options) {
  Shape extents = input.shape();
  if (repeats.size() < extents.size()) {
    fail("repeat: {} needs a count for each axis of {}", to_string(repeats), input.state().text());
  }
  while (extents.size() < repeats.size()) extents.insert(0, 1);
  return repeated("repeat", input, extents, repeats, false, options);
}

Tensor repeat_interleave(const Tensor& input, std::int64_t repeats,
                         std::optional<std::int64_t> axis, const OpOptions& options) {
  const StreamScope scope(options.stream);
  const Tensor slices = axis ? input : input.flatten();
  Shape counts = slices.shape();
  std::ranges::fill(counts, 1);
  counts[slices.state().axis("repeat_interleave", axis.value_or(0))] = repeats;
  return repeated("repeat_interleave", slices, slices.shape(), counts, true, options);
}

Tensor repeat_interleave(const Tensor& input, const Tensor& repeats,
                         std::optional<std::int64_t> axis, const OpOptions& options) {
  constexpr const char* operation = "repeat_interleave";
  const Tensor* const inputs[] = {&input, &repeats};
  const Call call(operation, inputs, options.stream);
  const Tensor slices = axis ? input : input.flatten();
  const std::int64_t along = axis.value_or(0);
  const std::int64_t extent = slices.shape()[slices.state().axis(operation, along)];
  detail::require_computable(operation, repeats.dtype());
  if (!is_integer(repeats.dtype()) || repeats.rank() > 1 ||
      (repeats.numel() != 1 && repeats.numel() != extent)) {
    fail("{}: the counts are {}, and must be 1 or {} integers", operation, repeats.state().text(),
         extent);
  }
  if (extent == 0) return repeat_interleave(slices, 0, along, options);
  return index_select(slices, along, owners_of(repeats.broadcast_to({extent})), options);
}

Tensor roll(const Tensor& input, const AxisList& shifts, const AxisList& axes,
            const OpOptions& options) {
  const Tensor* const inputs[] = {&input};
  const Call call("roll", inputs, options.stream);
  const bool is_flat = axes.axes.empty();
  if (shifts.axes.size() != (is_flat ? 1 : axes.axes.size())) {
    fail("roll: the shifts {} must be one for each of the axes {}, or one if there are none",
         to_string(shifts.axes), to_string(axes.axes));
  }
  const Tensor from = is_flat ? input.flatten() : input;
  Shape totals = from.shape();
  std::ranges::fill(totals, 0);
  for (std::size_t i = 0; i < shifts.axes.size(); ++i) {
    const std::size_t axis = is_flat ? 0 : from.state().axis("roll", axes.axes[i]);
    const std::int64_t extent = std::max<std::int64_t>(from.shape()[axis], 1);
    totals[axis] = (totals[axis] + shifts.axes[i] % extent + extent) % extent;
  }
  Tensor result = call.prepare(options.out, input.shape(), input.dtype(),
                               {.any_layout = !is_flat, .any_dtype = true});
  copy_rolled(from, is_flat ? result.flatten() : result, totals);
  return Call::deliver(std::move(result), options.out);
}

Tensor tril(const Tensor& input, std::int64_t diagonal, const OpOptions& options) {
  return triangle("tril", true, input, diagonal, options);
}

Tensor triu(const Tensor& input, std::int64_t diagonal, const OpOptions& options) {
  return triangle("triu", false, input, diagonal, options);
}

}  // namespace tenon
