#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace tenon::gpu {

/// Decides when a kind of job has done enough work to get a build of its own. Thread-safe.
template <class Key>
class BuildTally {
 public:
  explicit BuildTally(std::int64_t threshold) : threshold_(threshold) {}

  std::int64_t threshold() const { return threshold_; }

  /// Counts `elements` towards `key`, and says whether it has passed the threshold.
  bool earns(const Key& key, std::int64_t elements) {
    const std::lock_guard guard(mutex_);
    std::int64_t& total = totals_[key];
    if (total <= threshold_) total += elements;
    return total > threshold_;
  }

 private:
  std::int64_t threshold_;
  std::mutex mutex_;
  std::map<Key, std::int64_t> totals_;
};

}  // namespace tenon::gpu
