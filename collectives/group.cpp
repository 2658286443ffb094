#include "group.hpp"

#include <algorithm>

#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "wire.hpp"

namespace tenon::detail {
namespace {

std::unique_ptr<Transport> choose_transport(const Peers& peers, Device device,
                                            const CommunicatorOptions& options) {
  const std::vector<CommunicatorOptions> all = peers.gather(options);
  for (int rank = 0; rank < peers.size; ++rank) {
    if (all[rank] == options) continue;
    refuse("Communicator: ranks {} and {} have different options", peers.rank, rank);
  }
  if (options.max_message_bytes < 1 || options.max_message_bytes > 1 << 30) {
    refuse("Communicator: max_message_bytes is {}, and not from 1 to 2^30",
           options.max_message_bytes);
  }
  std::unique_ptr<Transport> nccl = options.use_nccl ? try_nccl_transport(peers, device) : nullptr;
  return nccl ? std::move(nccl) : make_mpi_transport(peers, device);
}

/// A complex sum is that of the parts. `tensor` is contiguous.
Tensor as_real(const Tensor& tensor) {
  if (!is_complex(tensor.dtype())) return tensor;
  return tensor.view({-1}).bitcast(tensor.dtype() == DType::c64 ? DType::f32 : DType::f64);
}

}  // namespace

Group::Group(MPI_Comm ranks, Device own_device, const CommunicatorOptions& options)
    : peers(ranks),
      device(own_device),
      max_message_bytes(options.max_message_bytes),
      transport(choose_transport(peers, device, options)),
      checks(options.check.value_or(transport->name() == "mpi")) {}

/// Calls `move(in, out)` for each piece, in the wire's form. One tensor may be absent, the two may
/// be the same, and one may be larger by a factor of the group's size: it then has a row for each
/// rank.
template <class Move>
void Group::in_pieces(const Tensor& input, const Tensor& output, std::optional<ReduceOp> op,
                      Move move) const {
  const Tensor& first = input.defined() ? input : output;
  const Tensor& second = output.defined() ? output : input;
  if (first.numel() == 0) return;
  const bool in_place = input.defined() && output.defined() && input.id() == output.id();
  Tensor from;
  if (input.defined()) {
    const bool is_aliased = !in_place && output.defined() && input.shares_storage_with(output);
    from = is_aliased ? input.clone() : input.contiguous();
  }
  Tensor dense = in_place ? from : output;
  if (dense.defined() && !dense.is_contiguous()) {
    dense = empty(dense.shape(), dense.dtype(), device);
  }
  if (from.defined()) from = as_real(from);
  const Tensor to = dense.defined() ? as_real(dense) : dense;

  const Tensor& either = from.defined() ? from : to;
  const Wire wire(*transport, either.dtype(), op);
  const std::int64_t rows = first.numel() == second.numel() ? 1 : peers.size;
  const std::int64_t columns = first.numel() > second.numel() ? to.numel() : either.numel();
  const std::int64_t step =
      std::max<std::int64_t>(max_message_bytes / rows / wire.element_bytes(), 1);
  for (std::int64_t at = 0; at < columns; at += step) {
    const auto piece_of = [&](const Tensor& whole) {
      if (columns <= step || !whole.defined()) return whole;
      return whole.view({-1, columns}).slice(1, at, at + step);
    };
    const Tensor source = piece_of(from);
    const Tensor target = in_place ? source : piece_of(to);
    const Tensor in = source.defined() ? wire.encode(source) : source;
    const Tensor out = in_place ? in : target.defined() ? wire.room_for(target) : target;
    move(in, out);
    if (target.defined()) wire.decode(out, target);
  }
  if (dense.defined() && dense.id() != output.id()) copy(dense, output);
}

void Group::all_reduce(const Tensor& tensor, ReduceOp op) const {
  in_pieces(tensor, tensor, op,
            [&](const Tensor& in, const Tensor& /*out*/) { transport->all_reduce(in, op); });
}

void Group::all_gather(const Tensor& input, const Tensor& output) const {
  in_pieces(input, output, {},
            [&](const Tensor& in, const Tensor& out) { transport->all_gather(in, out); });
}

void Group::reduce_scatter(const Tensor& input, const Tensor& output, ReduceOp op) const {
  in_pieces(input, output, op,
            [&](const Tensor& in, const Tensor& out) { transport->reduce_scatter(in, out, op); });
}

void Group::broadcast(const Tensor& tensor, int root) const {
  const bool is_root = root == peers.rank;
  in_pieces(
      is_root ? tensor : Tensor(), is_root ? Tensor() : tensor, {},
      [&](const Tensor& in, const Tensor& out) { transport->broadcast(is_root ? in : out, root); });
}

void Group::send(const Tensor& tensor, int destination) const {
  in_pieces(tensor, {}, {},
            [&](const Tensor& in, const Tensor& /*out*/) { transport->send(in, destination); });
}

void Group::receive(const Tensor& tensor, int source) const {
  in_pieces({}, tensor, {},
            [&](const Tensor& /*in*/, const Tensor& out) { transport->receive(out, source); });
}

}  // namespace tenon::detail
