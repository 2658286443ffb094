// Moves tensors whose arguments have been checked, in pieces that a transport takes.
#pragma once

#include <memory>
#include <optional>

#include "transport.hpp"

namespace tenon::detail {

class Group {
 public:
  Group(MPI_Comm ranks, Device own_device, const CommunicatorOptions& options);

  void all_reduce(const Tensor& tensor, ReduceOp op) const;
  void all_gather(const Tensor& input, const Tensor& output) const;
  void reduce_scatter(const Tensor& input, const Tensor& output, ReduceOp op) const;
  void broadcast(const Tensor& tensor, int root) const;
  void send(const Tensor& tensor, int destination) const;
  void receive(const Tensor& tensor, int source) const;

  const Peers peers;
  const Device device;
  const std::int64_t max_message_bytes;
  const std::unique_ptr<Transport> transport;
  const bool checks;

 private:
  template <class Move>
  void in_pieces(const Tensor& input, const Tensor& output, std::optional<ReduceOp> op,
                 Move move) const;
};

}  // namespace tenon::detail
