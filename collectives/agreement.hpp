// Finds ranks that make different calls, before any data moves.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "peers.hpp"
#include "tenon/collectives.hpp"

namespace tenon::detail {

enum class Collective : std::int32_t {
  all_reduce,
  all_gather,
  reduce_scatter,
  broadcast,
  send,
  receive,
  barrier,
};

const char* name_of(Collective collective);

/// One rank's call, as plain bytes.
struct Signature {
  Signature() = default;
  /// `argument` is the `ReduceOp`, or the root.
  Signature(Collective kind, const Tensor& tensor, int argument);

  Shape shape() const { return Shape(std::span(extents.data(), rank)); }
  std::string text() const;
  bool operator==(const Signature&) const = default;

  Collective collective = Collective::barrier;
  std::int32_t argument = 0;
  DType dtype = DType::f32;
  std::int32_t rank = 0;
  std::int32_t is_refused = 0;  ///< The rank has found a mistake in its own arguments.
  std::array<std::int64_t, max_rank> extents{};
};

/// Every rank calls this. Unless all have the same signature, it throws on all of them.
void require_agreement(const Peers& peers, const Signature& own);

void send_signature(const Peers& peers, const Signature& own, int destination);
Signature receive_signature(const Peers& peers, int source);

}  // namespace tenon::detail
