#include "recording/recording.hpp"

#include "float_environment.hpp"
#include "machine.hpp"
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
      for (int at = 0; step.next != nullptr && at < typical_step_bytes; at += cache_line) {
        __builtin_prefetch(step.next + at);
      }
      scratch_in_use_ = 0;
      step.run(step.plan);
    }
    return Status::ok;
  });
}

Status Recording::allocate(std::uint64_t bytes, void** handle, Message* message) noexcept {
  return plugin::guard(message, [&] {
    const auto lock = lock_unless_forked(scratch_mutex_);
    if (scratch_in_use_ == scratch_.size()) scratch_.emplace_back();
    Block& block = scratch_[scratch_in_use_++];
    if (block.bytes < bytes) block = {std::make_unique_for_overwrite<Byte[]>(bytes), bytes};
    *handle = block.memory.get();
    return Status::ok;
  });
}

}  // namespace tenon::cpu
