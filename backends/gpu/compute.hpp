// Every family of ops, by the shared kernels. Each is planned in a file of families/.
#pragma once

#include <cstdint>

#include "gpu/kernel_cache.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

/// What a specialised kernel knows of quantised weights.
struct QuantizedBlocks {
  QuantFormat format{};
  int alignment = 0;  ///< As TENON_BLOCK_ALIGNMENT in kernels/quantized.h.
};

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
  bool try_quantized_linear(const QuantizedLinearJob& job) final;
  bool try_dequantize(const DequantizeJob& job) final;
  bool try_attention(const AttentionJob& job) override;
  bool try_rope(const RopeJob& job) final;
  bool try_resample(const ResampleJob& job) final;

  KernelCache& kernels_;

 private:
  /// With `blocks`, the right side is bytes whose columns are rows of blocks, and the bias has a
  /// stride for each axis of the batch.
  bool try_multiply(const MatmulJob& job, const QuantizedBlocks* blocks);
};

/// A product with no more rows than this is bound by reading its weights.
inline constexpr std::int64_t max_few_rows = 8;

}  // namespace tenon::gpu
