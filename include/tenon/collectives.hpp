// Tensors across processes, on MPI and NCCL. Link `tenon::collectives`.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "tenon/ops/options.hpp"

#ifdef tenon_collectives_EXPORTS
#define TENON_COLLECTIVES_API TENON_EXPORT
#else
#define TENON_COLLECTIVES_API TENON_IMPORT
#endif

namespace tenon {

namespace detail {
class Group;
}

/// NaN is both the least and the greatest value. Integers wrap.
enum class ReduceOp { sum, min, max };

/// All ranks must give the same.
struct CommunicatorOptions {
  /// Whether the ranks compare each call's op, shape and dtype first, which takes one more small
  /// message. By default they do on the MPI route. On NCCL's it would make the host wait.
  std::optional<bool> check{};
  bool use_nccl = true;
  /// A larger tensor goes in pieces, which also bounds the staging memory. At most 1 GiB.
  std::int64_t max_message_bytes = std::int64_t{256} << 20;

  bool operator==(const CommunicatorOptions&) const = default;
};

/// A shared handle to a group of processes, each with one device. Tensors are on that device, with
/// any layout. Every rank makes the same calls in the same order, from one thread at a time; only
/// `send` and `receive` concern two ranks alone. Calls can be recorded. Dropping the last handle
/// counts as a call, since on NCCL it waits for the other ranks.
class TENON_COLLECTIVES_API Communicator {
 public:
  /// Every rank of `ranks` calls this, after `MPI_Init`. Its messages never meet the program's own.
  Communicator(MPI_Comm ranks, Device device, const CommunicatorOptions& options = {});

  int rank() const noexcept;
  int size() const noexcept;
  Device device() const noexcept;

  /// "nccl" or "mpi", the same on every rank.
  std::string_view route() const noexcept;

  /// In place. Every rank gets the same bits.
  void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::sum,
                  const Stream& stream = {}) const;

  /// The ranks' inputs, joined along axis 0. `.out` must have the input's dtype, here and below.
  Tensor all_gather(const Tensor& input, const OpOptions& options = {}) const;

  /// This rank's equal part of axis 0 of what `all_reduce` would give.
  Tensor reduce_scatter(const Tensor& input, ReduceOp op = ReduceOp::sum,
                        const OpOptions& options = {}) const;

  /// Copies the tensor of the rank `root` into the others'.
  void broadcast(const Tensor& tensor, int root, const Stream& stream = {}) const;

  /// It may block until `destination` receives, so two ranks must not both send first.
  void send(const Tensor& tensor, int destination, const Stream& stream = {}) const;
  void receive(const Tensor& tensor, int source, const Stream& stream = {}) const;

  /// Returns when every rank has called it, and the work on each one's `stream` is done.
  void barrier(const Stream& stream = {}) const;

 private:
  std::shared_ptr<detail::Group> group_;
};

}  // namespace tenon
