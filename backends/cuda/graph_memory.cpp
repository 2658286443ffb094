#include "graph_memory.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "scopes.hpp"

namespace tenon::cuda {

Capture capture_of(CUstream stream) noexcept {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  // The next call that can report a failure meets it too.
  if (api.cuStreamGetCaptureInfo(stream, &status, &id, &graph, nullptr, nullptr) != CUDA_SUCCESS ||
      status == CU_STREAM_CAPTURE_STATUS_NONE) {
    return {};
  }
  // A capture that has failed, and has yet to be ended, has no id.
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return {std::numeric_limits<std::uint64_t>::max()};
  return {id + 1, graph};
}

std::shared_ptr<void> GraphMemory::allocate(CUstream stream, const Capture& capture,
                                            std::uint64_t bytes) {
  if (capture.graph == nullptr) fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "allocating scratch");
  const std::uint64_t size = std::bit_ceil(bytes);
  const std::lock_guard guard(mutex_);
  auto block = std::ranges::find_if(blocks_, [&](const Block& each) {
    return each.capture_id == capture.id && each.stream == stream && each.bytes >= size &&
           each.memory.use_count() == 1;
  });
  if (block != blocks_.end()) return block->memory;

  const RelaxedCapture relaxed;
  block = std::ranges::find_if(
      blocks_, [&](const Block& each) { return each.capture_id == 0 && each.bytes == size; });
  if (block == blocks_.end()) {
    CUdeviceptr address = 0;
    TENON_CU(cuMemAlloc, &address, size);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's type.
    const std::shared_ptr<void> memory(reinterpret_cast<void*>(address), [](void* /*kept*/) {});
    block = blocks_.emplace(blocks_.end(), memory, size);
  }
  // CUDA calls this from a thread of its own, where it allows no call of its API.
  const auto release = [](void* owned) { static_cast<Block*>(owned)->capture_id = 0; };
  CUuserObject owner = nullptr;
  TENON_CU(cuUserObjectCreate, &owner, &*block, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  block->stream = stream;
  block->capture_id = capture.id;
  const CUresult code = api.cuGraphRetainUserObject(capture.graph, owner, 1, 0);
  api.cuUserObjectRelease(owner, 1);
  check(code, "cuGraphRetainUserObject");
  return block->memory;
}

}  // namespace tenon::cuda
