// Checks each call's arguments, on this rank and against the others'.
#include <exception>

#include "agreement.hpp"
#include "group.hpp"
#include "tenon/collectives.hpp"
#include "tenon/create.hpp"
#include "tenon/record.hpp"

namespace tenon {
namespace {

using detail::Collective;
using detail::Group;
using detail::refuse;
using detail::Signature;

std::string text_of(const Tensor& tensor) { return describe(tensor.dtype(), tensor.shape()); }

/// One call on this rank.
class Request {
 public:
  Request(const std::shared_ptr<Group>& group, Collective kind, const Tensor& tensor, int argument,
          const Stream& stream)
      : group_(group), signature_(kind, tensor, argument), name_(name_of(kind)), stream_(stream) {}

  /// Runs `check`. If that throws in a call of the whole group, the other ranks get an error too.
  void validate(auto check) {
    try {
      if (stream_.defined()) require_here("the stream", stream_.device());
      check();
    } catch (const std::exception&) {
      signature_.is_refused = 1;
      if (is_compared()) tell_the_others();
      throw;
    }
  }

  /// Calls `work(group)` now, or at each replay.
  void submit(auto work) const {
    const StreamScope scope(stream_);
    call_in_order(group_->device,
                  [group = group_, signature = signature_, compares = is_compared(), work] {
                    if (compares) require_agreement(group->peers, signature);
                    work(*group);
                  });
  }

  void require_input(const Tensor& tensor) const { require_here("the tensor", tensor.device()); }

  void require_output(const Tensor& tensor) const {
    require_input(tensor);
    bool repeats = false;
    for (int axis = 0; axis < tensor.rank() && !tensor.is_contiguous(); ++axis) {
      repeats |= tensor.strides()[axis] == 0 && tensor.shape()[axis] > 1;
    }
    if (tensor.is_read_only() || repeats) {
      refuse("{}: cannot write {}, which is read-only or broadcast", name_, text_of(tensor));
    }
  }

  void require_reducible(const Tensor& tensor, ReduceOp op) const {
    if (is_complex(tensor.dtype()) && op != ReduceOp::sum) {
      refuse("{}: {} has no order, so only its sum can be taken", name_, text_of(tensor));
    }
  }

  void require_rank(int rank, bool may_be_own) const {
    if (rank < 0 || rank >= group_->peers.size) {
      refuse("{}: there is no rank {} among {}", name_, rank, group_->peers.size);
    }
    if (rank == group_->peers.rank && !may_be_own) refuse("{}: rank {} is this one", name_, rank);
  }

  Tensor output_for(const Tensor& out, const Shape& shape, DType dtype) const {
    const StreamScope scope(stream_);
    if (!out.defined()) return empty(shape, dtype, group_->device);
    require_output(out);
    if (out.shape() != shape || out.dtype() != dtype) {
      refuse("{}: cannot write the result, {}, into {}", name_, describe(dtype, shape),
             text_of(out));
    }
    return out;
  }

 private:
  bool is_compared() const {
    return group_->checks && signature_.collective != Collective::send &&
           signature_.collective != Collective::receive;
  }

  void require_here(const char* what, Device device) const {
    if (device == group_->device) return;
    refuse("{}: {} is on {}, and the communicator is on {}", name_, what, device.name(),
           group_->device.name());
  }

  void tell_the_others() const try {
    require_agreement(group_->peers, signature_);
  } catch (const std::invalid_argument&) {
    // This rank has the better message.
  }

  const std::shared_ptr<Group>& group_;
  Signature signature_;
  const char* name_;
  const Stream& stream_;
};

}  // namespace

Communicator::Communicator(MPI_Comm ranks, Device device, const CommunicatorOptions& options)
    : group_(std::make_shared<Group>(ranks, device, options)) {}

int Communicator::rank() const noexcept { return group_->peers.rank; }
int Communicator::size() const noexcept { return group_->peers.size; }
Device Communicator::device() const noexcept { return group_->device; }
std::string_view Communicator::route() const noexcept { return group_->transport->name(); }

void Communicator::all_reduce(const Tensor& tensor, ReduceOp op, const Stream& stream) const {
  Request request(group_, Collective::all_reduce, tensor, static_cast<int>(op), stream);
  request.validate([&] {
    request.require_output(tensor);
    request.require_reducible(tensor, op);
  });
  request.submit([=](const Group& group) { group.all_reduce(tensor, op); });
}

Tensor Communicator::all_gather(const Tensor& input, const OpOptions& options) const {
  Request request(group_, Collective::all_gather, input, 0, options.stream);
  Tensor output;
  request.validate([&] {
    request.require_input(input);
    Shape shape = input.rank() == 0 ? Shape{1} : input.shape();
    shape[0] *= size();
    output = request.output_for(options.out, shape, input.dtype());
  });
  // A view, so that one rank's input is never taken for its output.
  request.submit(
      [=, all = output.unsqueeze(0)](const Group& group) { group.all_gather(input, all); });
  return output;
}

Tensor Communicator::reduce_scatter(const Tensor& input, ReduceOp op,
                                    const OpOptions& options) const {
  Request request(group_, Collective::reduce_scatter, input, static_cast<int>(op), options.stream);
  Tensor output;
  request.validate([&] {
    request.require_input(input);
    request.require_reducible(input, op);
    if (input.rank() == 0 || input.size(0) % size() != 0) {
      refuse("reduce_scatter: {} ranks cannot share axis 0 of {} equally", size(), text_of(input));
    }
    Shape shape = input.shape();
    shape[0] /= size();
    output = request.output_for(options.out, shape, input.dtype());
  });
  request.submit([=, part = output.unsqueeze(0)](const Group& group) {
    group.reduce_scatter(input, part, op);
  });
  return output;
}

void Communicator::broadcast(const Tensor& tensor, int root, const Stream& stream) const {
  Request request(group_, Collective::broadcast, tensor, root, stream);
  request.validate([&] {
    request.require_rank(root, true);
    root == rank() ? request.require_input(tensor) : request.require_output(tensor);
  });
  request.submit([=](const Group& group) { group.broadcast(tensor, root); });
}

void Communicator::send(const Tensor& tensor, int destination, const Stream& stream) const {
  Request request(group_, Collective::send, tensor, 0, stream);
  request.validate([&] {
    request.require_rank(destination, false);
    request.require_input(tensor);
  });
  request.submit([=](const Group& group) {
    if (group.checks) send_signature(group.peers, {Collective::send, tensor, 0}, destination);
    group.send(tensor, destination);
  });
}

void Communicator::receive(const Tensor& tensor, int source, const Stream& stream) const {
  Request request(group_, Collective::receive, tensor, 0, stream);
  request.validate([&] {
    request.require_rank(source, false);
    request.require_output(tensor);
  });
  request.submit([=](const Group& group) {
    const Signature expected(Collective::send, tensor, 0);
    const Signature sent = group.checks ? receive_signature(group.peers, source) : expected;
    if (sent == expected) return group.receive(tensor, source);
    group.receive(empty(sent.shape(), sent.dtype, group.device), source);  // So the sender goes on.
    refuse("the ranks disagree: rank {} calls receive of {}, and rank {} calls {}",
           group.peers.rank, text_of(tensor), source, sent.text());
  });
}

void Communicator::barrier(const Stream& stream) const {
  Request request(group_, Collective::barrier, {}, 0, stream);
  request.validate([] {});
  request.submit([](const Group& group) {
    Stream::current(group.device).synchronize();
    TENON_MPI(MPI_Barrier, group.peers.handle);
  });
}

}  // namespace tenon
