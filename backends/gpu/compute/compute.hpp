// Every family of ops, by the shared kernels.
#pragma once

#include <cstdint>

#include "gpu/compute/launcher.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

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
