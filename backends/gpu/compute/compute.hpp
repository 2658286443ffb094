// Every family of ops, by the shared kernels.
#pragma once

#include <cstdint>
#include <functional>

#include "gpu/compute/launcher.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

/// What a backend's streams must be.
class Stream : public plugin::Stream {
 public:
  /// Gives `launch` the memory handle of a `BadIndex`, for the kernels that it queues. Once one
  /// has filled that in, the next wait for its work calls `throw_bad_index`.
  virtual void watch_indices(const std::function<void(void*)>& launch) = 0;
};

[[noreturn]] void throw_bad_index(const BadIndex& bad);

/// Each family is planned in a file of its own.
class Compute : public plugin::ComputeOps {
 public:
  Compute(KernelCache& kernels, std::int64_t specialise_after)
      : launcher_(kernels, specialise_after) {}

 protected:
  bool try_map(const MapJob& job) final;
  bool try_reduce(const ReduceJob& job) final;
  bool try_scan(const ScanJob& job) final;
  bool try_top(const TopJob& job) final;
  bool try_normalize(const NormalizeJob& job) final;
  bool try_generate(const GenerateJob& job) final;
  bool try_index(const IndexJob& job) final;
  bool try_matmul(const MatmulJob& job) override;

  /// Whether each of its matrices is aligned to its elements.
  bool can_access(const MatmulJob& job) const;

 private:
  Launcher launcher_;
};

/// A product with no more rows than this is bound by reading its weights.
inline constexpr std::int64_t most_few_rows = 8;

}  // namespace tenon::gpu
