#include "cuda_hip/transfer.hpp"

#include "cuda_hip/scopes.hpp"
#include "cuda_hip/stream.hpp"

namespace tenon::cuda_hip {
namespace {

void* byte_at(void* memory, std::uint64_t offset) { return static_cast<char*>(memory) + offset; }

}  // namespace

// The driver tells each side's kind of memory from its address.
void Transfer::queue_copy(const char* name, const gpu::ByteCopy& copy) const {
  const ProfilerRange range(name);
  const InContext scope(hardware_.context);
  api.copy(byte_at(copy.destination, copy.destination_offset),
           byte_at(copy.source, copy.source_offset), copy.bytes, Stream::handle_of(copy.stream));
}

void Transfer::do_upload(const ByteJob& job) {
  queue_copy("upload", {job.host, 0, job.memory, job.byte_offset, job.bytes, job.stream});
}

void Transfer::do_download(const ByteJob& job) {
  queue_copy("download", {job.memory, job.byte_offset, job.host, 0, job.bytes, job.stream});
}

void Transfer::copy_bytes(const gpu::ByteCopy& copy) { queue_copy("copy", copy); }

bool Transfer::try_copy_from_peer(const PeerJob& job) {
  const ProfilerRange range("peer copy");
  const InContext scope(hardware_.context);
  const std::optional<Context> peer = peer_context(job.source_device);
  if (!peer) return false;
  api.copy_from_peer(byte_at(job.destination, job.destination_offset), hardware_.context,
                     byte_at(job.source, job.source_offset), *peer, job.bytes,
                     Stream::handle_of(job.stream));
  return true;
}

std::optional<Context> Transfer::peer_context(std::int32_t index) {
  const std::lock_guard guard(mutex_);
  if (const auto known = peers_.find(index); known != peers_.end()) return known->second;
  int can_access = 0;
  api.can_access_peer(&can_access, hardware_.index, index);
  if (can_access == 0) return peers_[index] = std::nullopt;

  const RelaxedCapture relaxed;
  Context context{};
  api.open_context(&context, index);
  const Result code = api.enable_peer_access.attempt(context, 0);
  if (code == too_many_peers) return peers_[index] = std::nullopt;
  if (code != peer_access_already_enabled) api.enable_peer_access.check(code);
  return peers_[index] = context;
}

}  // namespace tenon::cuda_hip
