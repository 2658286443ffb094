// Faults in a load's memory just before it is written, in the size of page that is faster to get.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "read/loader.hpp"
#include "read/page_policy.hpp"
#include "transfer/batches.hpp"

namespace tenon::io {

class Prefaulter {
 public:
  explicit Prefaulter(std::span<const TensorRead> reads);
  Prefaulter(const Prefaulter&) = delete;
  Prefaulter& operator=(const Prefaulter&) = delete;

  /// Asks for huge pages again, so that the system may join the small ones later.
  ~Prefaulter();

  /// Takes the huge pages that start in `chunk`. May be called from any thread.
  void populate(const Tensor& destination, const Chunk& chunk);

 private:
  void advise(bool wants_huge) const;

  std::vector<std::span<std::byte>> regions_;
  std::mutex mutex_;  // Guards the policy and the advice.
  PagePolicy policy_;
};

}  // namespace tenon::io
