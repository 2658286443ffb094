// What carries the messages: MPI between host buffers, or NCCL between GPUs.
#pragma once

#include <memory>
#include <string_view>

#include "peers.hpp"
#include "tenon/collectives.hpp"

namespace tenon::detail {

/// Each tensor is contiguous, is accepted by `can_reach`, and has fewer than 2^31 bytes. One that
/// is reduced has a 32- or 64-bit dtype, or one that `sums_natively`. Work goes to the current
/// stream.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual std::string_view name() const = 0;
  virtual bool sums_natively(DType narrow_float) const = 0;
  virtual bool can_reach(const Tensor& tensor) const = 0;

  /// A new tensor that it can reach.
  virtual Tensor make_buffer(const Shape& shape, DType dtype) const = 0;

  virtual void all_reduce(const Tensor& tensor, ReduceOp op) = 0;
  virtual void all_gather(const Tensor& input, const Tensor& output) = 0;
  virtual void reduce_scatter(const Tensor& input, const Tensor& output, ReduceOp op) = 0;
  virtual void broadcast(const Tensor& tensor, int root) = 0;
  virtual void send(const Tensor& tensor, int destination) = 0;
  virtual void receive(const Tensor& tensor, int source) = 0;
};

std::unique_ptr<Transport> make_mpi_transport(const Peers& peers, Device device);

/// Every rank calls this. It gives null on all of them unless NCCL works on all of them.
std::unique_ptr<Transport> try_nccl_transport(const Peers& peers, Device device);

}  // namespace tenon::detail
