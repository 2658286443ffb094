#include "agreement.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

namespace tenon::detail {
namespace {

constexpr int signature_tag = 1;

std::int64_t hash_of(const Signature& signature) {
  std::size_t hash =
      boost::hash_value(std::tie(signature.collective, signature.argument, signature.dtype,
                                 signature.rank, signature.is_refused));
  boost::hash_range(hash, signature.extents.begin(), signature.extents.begin() + signature.rank);
  return static_cast<std::int64_t>(hash);
}

}  // namespace

const char* name_of(Collective collective) {
  switch (collective) {
    case Collective::all_reduce: return "all_reduce";
    case Collective::all_gather: return "all_gather";
    case Collective::reduce_scatter: return "reduce_scatter";
    case Collective::broadcast: return "broadcast";
    case Collective::send: return "send";
    case Collective::receive: return "receive";
    case Collective::barrier: return "barrier";
  }
  return "an unknown call";
}

Signature::Signature(Collective kind, const Tensor& tensor, int detail)
    : collective(kind), argument(detail) {
  if (!tensor.defined()) return;
  dtype = tensor.dtype();
  rank = tensor.rank();
  std::ranges::copy(tensor.shape(), extents.begin());
}

std::string Signature::text() const {
  const std::string name = name_of(collective);
  if (is_refused != 0) return name + " with arguments that it refuses";
  if (collective == Collective::barrier) return name;
  const std::string call = fmt::format("{} of {}", name, describe(dtype, shape()));
  if (collective == Collective::broadcast) return fmt::format("{} from rank {}", call, argument);
  if (collective != Collective::all_reduce && collective != Collective::reduce_scatter) return call;
  const auto op = static_cast<ReduceOp>(argument);
  return call + (op == ReduceOp::sum ? " by sum" : op == ReduceOp::min ? " by min" : " by max");
}

void require_agreement(const Peers& peers, const Signature& own) {
  // The greatest hash and the greatest complement: the two match only if all hashes are equal.
  const std::int64_t hash = hash_of(own);
  std::int64_t bounds[] = {hash, ~hash};
  TENON_MPI(MPI_Allreduce, MPI_IN_PLACE, bounds, 2, MPI_INT64_T, MPI_MAX, peers.handle);
  if (bounds[0] == ~bounds[1]) return;
  const std::vector<Signature> all = peers.gather(own);
  const auto other = std::ranges::find_if(all, [&](const Signature& each) { return each != own; });
  if (other == all.end()) return;
  refuse("the ranks disagree: rank {} calls {}, and rank {} calls {}", peers.rank, own.text(),
         other - all.begin(), other->text());
}

void send_signature(const Peers& peers, const Signature& own, int destination) {
  TENON_MPI(MPI_Send, &own, sizeof own, MPI_BYTE, destination, signature_tag, peers.handle);
}

Signature receive_signature(const Peers& peers, int source) {
  Signature theirs;
  TENON_MPI(MPI_Recv, &theirs, sizeof theirs, MPI_BYTE, source, signature_tag, peers.handle,
            MPI_STATUS_IGNORE);
  return theirs;
}

}  // namespace tenon::detail
