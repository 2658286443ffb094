#include "recording/recording.hpp"

#include <span>

#include "float_environment.hpp"
#include "machine.hpp"
#include "tenon/plugin/compute_sdk.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::cpu {
namespace {

constexpr int typical_step_bytes = 768;

/// In a child of `fork`, the mutex may belong to a thread that is gone.
std::unique_lock<std::mutex> lock_unless_forked(std::mutex& mutex) {
  return has_forked() ? std::unique_lock<std::mutex>() : std::unique_lock(mutex);
}

}  // namespace

Status Recording::replay(IStream* /*stream*/, Message* message) noexcept {
  return plugin::guard(message, [&] {
    const auto lock = lock_unless_forked(replay_mutex_);
    const DefaultFloatEnvironment environment;
    for (const Step& step : steps_) {
      // The data of a long replay pushes its plans out of the caches.
      if (step.next != nullptr) prefetch_range(step.next, typical_step_bytes);
      scratch_in_use_ = 0;
      step.run(step.plan);
    }
    return Status::ok;
  });
}

Status Recording::allocate(std::uint64_t bytes, void** handle, Message* message) noexcept {
  return plugin::guard(message, [&] {
    const auto lock = lock_unless_forked(scratch_mutex_);
    const auto unused = std::span(scratch_).subspan(scratch_in_use_);
    // The smallest that is large enough, or else the largest.
    const auto best = std::ranges::min_element(unused, {}, [&](const Block& each) {
      return each.bytes >= bytes ? each.bytes : ~each.bytes;
    });
    std::size_t block = scratch_in_use_ + (best - unused.begin());
    if (unused.empty() || best->bytes < bytes) {
      // With doubling, the blocks that were outgrown add up to less than this one.
      if (!unused.empty()) bytes = std::max(bytes, 2 * best->bytes);
      block = scratch_.size();
      scratch_.reserve(block + 1);
      scratch_.push_back({plugin::allocate_scratch(source_, bytes), bytes});
    }
    *handle = scratch_[block].memory;
    std::swap(scratch_[block], scratch_[scratch_in_use_++]);
    return Status::ok;
  });
}

}  // namespace tenon::cpu
