// Every family of ops, by the shared kernels. Each is planned in a file of families/.
#pragma once

#include <cstdint>

#include "gpu/kernel_cache.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

class Compute : public plugin::ComputeOps {
 public:
  explicit Compute(KernelCache& kernels) : kernels_(kernels) {}

 protected:
  bool try_map(const MapJob& job) final;
  bool try_reduce(const ReduceJob& job) final;
  bool try_scan(const ScanJob& job) final;
  bool try_top(const TopJob& job) final;
  bool try_normalize(const NormalizeJob& job) final;
  bool try_generate(const GenerateJob& job) final;
  bool try_index(const IndexJob& job) final;
  bool try_matmul(const MatmulJob& job) override;

  KernelCache& kernels_;
};

/// A product with no more rows than this is bound by reading its weights.
inline constexpr std::int64_t max_few_rows = 8;

}  // namespace tenon::gpu
