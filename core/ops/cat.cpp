// cat and stack.
#include <algorithm>

#include "ops/call.hpp"
#include "platform/compiler.hpp"
#include "support/errors.hpp"
#include "tenon/ops/shape.hpp"
#include "transfer/router.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::CopyCommand;
using detail::fail;
using detail::TensorState;

/// The pieces of a join. With `stacks`, each lacks the axis along which they are joined.
class Pieces {
 public:
  Pieces(bool stacks, const std::vector<Tensor>& tensors, std::int64_t axis)
      : operation_(stacks ? "stack" : "cat"), stacks_(stacks), tensors_(tensors) {
    if (tensors.empty()) fail("{}: there are no tensors", operation_);
    axis_ = tensors.front().state().axis(operation_, axis, stacks ? 1 : 0);
  }

  Tensor join(const OpOptions& options) const {
    const Tensor& first = tensors_.front();
    const Shape shape = joined_shape();
    if (!options.out.defined() && !options.stream.defined()) {
      return copy_to(detail::empty_result(shape, first.dtype(), first.device()));
    }
    std::vector<const Tensor*> inputs;
    inputs.reserve(tensors_.size());
    for (const Tensor& piece : tensors_) inputs.push_back(&piece);
    const Call call(operation_, inputs, options.stream);
    const Tensor result =
        call.prepare(options.out, shape, first.dtype(), {.any_layout = true, .any_dtype = true});
    return Call::deliver(copy_to(result), options.out);
  }

 private:
  std::string rule_broken_by(const Tensor& piece) const {
    const Tensor& first = tensors_.front();
    if (piece.dtype() != first.dtype() || piece.device() != first.device()) {
      return "they must have one dtype and device; convert one with `to`";
    }
    return stacks_ ? "they must be alike" : fmt::format("only axis {} may differ", axis_);
  }

  Shape joined_shape() const {
    const Tensor& first = tensors_.front();
    Shape shape = first.shape();
    std::int64_t total = 0;
    for (const Tensor& piece : tensors_) {
      if (!stacks_ && piece.rank() == first.rank()) shape[axis_] = piece.shape()[axis_];
      if (piece.shape() != shape || piece.dtype() != first.dtype() ||
          piece.device() != first.device()) {
        fail("{}: cannot join {} on {} with {} on {}: {}", operation_, first.state().text(),
             first.device().name(), piece.state().text(), piece.device().name(),
             rule_broken_by(piece));
      }
      if (platform::add_overflows(total, extent_of(piece), total)) {
        fail<std::overflow_error>("cat: the joined extent does not fit in 63 bits");
      }
    }
    if (stacks_) shape.insert(axis_, 0);
    shape[axis_] = total;
    return shape;
  }

  std::int64_t extent_of(const Tensor& piece) const { return stacks_ ? 1 : piece.shape()[axis_]; }

  Tensor copy_to(Tensor result) const {
    const TensorState& joined = result.state();
    Shape strides = joined.strides;
    if (stacks_) strides.erase(axis_);
    detail::Location place = joined.location();
    const bool parts_are_runs =
        joined.contiguous && std::all_of(joined.shape.begin(), joined.shape.begin() + axis_,
                                         [](std::int64_t extent) { return extent == 1; });
    for (const Tensor& piece : tensors_) {
      const TensorState& from = piece.state();
      if (from.numel == 0) continue;
      detail::route_copy(parts_are_runs && from.contiguous
                             ? CopyCommand(from.numel, from.location(), place, false)
                             : CopyCommand(from.shape, from.location(), from.strides.data(), place,
                                           strides.data(), false),
                         detail::HostMemory::released_on_return);
      place.offset += extent_of(piece) * joined.strides[axis_];
    }
    return result;
  }

  const char* operation_;
  bool stacks_;
  const std::vector<Tensor>& tensors_;
  std::size_t axis_ = 0;
};

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, std::int64_t axis) {
  return cat(tensors, axis, OpOptions{});
}

Tensor cat(const std::vector<Tensor>& tensors, std::int64_t axis, const OpOptions& options) {
  return Pieces(false, tensors, axis).join(options);
}

Tensor stack(const std::vector<Tensor>& tensors, std::int64_t axis, const OpOptions& options) {
  return Pieces(true, tensors, axis).join(options);
}

}  // namespace tenon
