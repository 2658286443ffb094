#include "platform/compiler.hpp"
#include "support/errors.hpp"
#include "tenon/create.hpp"
#include "tensor/state.hpp"
#include "transfer/router.hpp"

namespace tenon {

Tensor cat(const std::vector<Tensor>& tensors, std::int64_t axis) {
  if (tensors.empty()) detail::fail("cat: there are no tensors");
  const Tensor& first = tensors.front();
  const std::size_t along = first.state().axis("cat", axis);
  Shape shape = first.shape();
  std::int64_t total = 0;
  for (const Tensor& piece : tensors) {
    if (piece.rank() == first.rank()) shape[along] = piece.shape()[along];
    if (piece.shape() != shape || piece.dtype() != first.dtype() ||
        piece.device() != first.device()) {
      detail::fail("cat: cannot join {} on {} with {} on {}: only axis {} may differ",
                   first.state().text(), first.device().name(), piece.state().text(),
                   piece.device().name(), along);
    }
    if (platform::add_overflows(total, shape[along], total)) {
      detail::fail<std::overflow_error>("cat: the joined extent does not fit in 63 bits");
    }
  }
  shape[along] = total;
  Tensor result = detail::empty_result(shape, first.dtype(), first.device());
  const detail::TensorState& joined = result.state();
  detail::Location place = joined.location();
  for (const Tensor& piece : tensors) {
    const detail::TensorState& from = piece.state();
    if (from.numel == 0) continue;
    detail::route_copy(
        {from.shape, from.location(), from.strides.data(), place, joined.strides.data(), false},
        detail::HostMemory::released_on_return);
    place.offset += from.shape[along] * joined.strides[along];
  }
  return result;
}

}  // namespace tenon
