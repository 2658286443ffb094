#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tensor/state.hpp"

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
    if (__builtin_add_overflow(total, shape[along], &total)) {
      detail::fail<std::overflow_error>("cat: the joined extent does not fit in 63 bits");
    }
  }
  shape[along] = total;
  Tensor result = empty(shape, first.dtype(), first.device());
  std::int64_t start = 0;
  for (const Tensor& piece : tensors) {
    const std::int64_t stop = start + piece.shape()[along];
    copy(piece, result.slice(axis, start, stop));
    start = stop;
  }
  return result;
}

}  // namespace tenon
