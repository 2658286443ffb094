#include "transfer.hpp"

#include "scopes.hpp"
#include "stream.hpp"

namespace tenon::cuda {

// The driver tells each side's kind of memory from its address.
void Transfer::queue_copy(const char* name, const gpu::ByteCopy& copy) const {
  const NvtxRange range(name);
  const InContext scope(hardware_.context);
  TENON_CU(cuMemcpyAsync, address_of(copy.destination) + copy.destination_offset,
           address_of(copy.source) + copy.source_offset, copy.bytes,
           Stream::handle_of(copy.stream));
}

void Transfer::do_upload(const ByteJob& job) {
  queue_copy("upload", {job.host, 0, job.memory, job.byte_offset, job.bytes, job.stream});
}

void Transfer::do_download(const ByteJob& job) {
  queue_copy("download", {job.memory, job.byte_offset, job.host, 0, job.bytes, job.stream});
}

void Transfer::copy_bytes(const gpu::ByteCopy& copy) { queue_copy("copy", copy); }

bool Transfer::try_copy_from_peer(const PeerJob& job) {
  const NvtxRange range("peer copy");
  const InContext scope(hardware_.context);
  CUcontext peer = peer_context(job.source_device);
  if (peer == nullptr) return false;
  TENON_CU(cuMemcpyPeerAsync, address_of(job.destination) + job.destination_offset,
           hardware_.context, address_of(job.source) + job.source_offset, peer, job.bytes,
           Stream::handle_of(job.stream));
  return true;
}

CUcontext Transfer::peer_context(std::int32_t index) {
  const std::lock_guard guard(mutex_);
  if (const auto known = peers_.find(index); known != peers_.end()) return known->second;
  const CUdevice peer = device_at(index);
  int can_access = 0;
  TENON_CU(cuDeviceCanAccessPeer, &can_access, hardware_.id, peer);
  if (can_access == 0) return peers_[index] = nullptr;

  CUcontext context = retain_primary_context(peer);
  const RelaxedCapture relaxed;
  const CUresult code = api.cuCtxEnablePeerAccess(context, 0);
  if (code == CUDA_ERROR_TOO_MANY_PEERS) return peers_[index] = nullptr;
  if (code != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) check(code, "cuCtxEnablePeerAccess");
  return peers_[index] = context;
}

}  // namespace tenon::cuda
