#include "cuda_hip/bad_index.hpp"

#include "cuda_hip/scopes.hpp"
#include "gpu/stream.hpp"

namespace tenon::cuda_hip {

gpu::BadIndex* BadIndexPool::take() {
  constexpr std::size_t records_per_block = 256;
  const std::lock_guard guard(mutex_);
  if (free_.empty()) {
    free_.reserve(free_.capacity() + records_per_block);
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    void* memory = nullptr;
    api.allocate_pinned(&memory, records_per_block * sizeof(gpu::BadIndex), api.pinned_flags);
    auto* const records = static_cast<gpu::BadIndex*>(memory);
    for (std::size_t i = 0; i < records_per_block; ++i) free_.push_back(records + i);
  }
  gpu::BadIndex* const record = free_.back();
  free_.pop_back();
  *record = {};
  return record;
}

void BadIndexPool::give_back(gpu::BadIndex* record) noexcept {
  const std::lock_guard guard(mutex_);
  free_.push_back(record);
}

BadIndexSlot::~BadIndexSlot() {
  if (record_ != nullptr && !is_in_graph_ && !gpu::is_forked_child()) pool_.give_back(record_);
}

gpu::BadIndex* BadIndexSlot::record(bool is_captured) {
  std::call_once(has_taken_, [&] { record_ = pool_.take(); });
  if (is_captured) is_in_graph_ = true;
  return record_;
}

void BadIndexSlot::link(const std::shared_ptr<BadIndexSlot>& slot) {
  const std::lock_guard guard(mutex_);
  links_[slot] = ++link_count_;
}

void BadIndexSlot::unlink_through(std::uint64_t count) {
  const std::lock_guard guard(mutex_);
  std::erase_if(links_, [&](const auto& link) { return link.second <= count; });
}

void BadIndexSlot::throw_if_bad() {
  const std::lock_guard guard(mutex_);
  for (const auto& [slot, number] : links_) slot->throw_if_bad();
  gpu::BadIndex* const noted = record_;
  if (noted == nullptr) return;
  const std::atomic_ref extent(noted->extent);
  if (extent == 0) return;
  const gpu::BadIndex bad{std::atomic_ref(noted->index), extent.exchange(0)};
  if (bad.extent != 0) gpu::throw_bad_index(bad);
}

}  // namespace tenon::cuda_hip
