#include "cuda_hip/graph_memory.hpp"

#include <algorithm>
#include <bit>

#include "cuda_hip/scopes.hpp"

namespace tenon::cuda_hip {

std::shared_ptr<void> GraphMemory::allocate(StreamHandle stream, const Capture& capture,
                                            std::uint64_t bytes) {
  if (capture.graph == nullptr) fail(capture_invalidated, "allocating scratch");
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
    void* address = nullptr;
    api.allocate(&address, size);
    const std::shared_ptr<void> memory(address, [](void* /*kept*/) {});
    block = blocks_.emplace(blocks_.end(), memory, size);
  }
  // The driver calls this from a thread of its own, where it allows no call of its API.
  const auto release = [](void* owned) { static_cast<Block*>(owned)->capture_id = 0; };
  UserObjectHandle owner = nullptr;
  api.create_user_object(&owner, &*block, release, 1, no_destructor_sync);
  block->stream = stream;
  block->capture_id = capture.id;
  const Result code = api.retain_user_object.attempt(capture.graph, owner, 1, 0);
  api.release_user_object.attempt(owner, 1);
  api.retain_user_object.check(code);
  return block->memory;
}

}  // namespace tenon::cuda_hip
