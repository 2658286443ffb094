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

/// A backend's own kernel for products, with the arguments, the grid and the constants of
/// kernels/tiles.c, other than TENON_QUADS. The device must allow its group size.
struct TileKernel {
  KernelSpec generic;
  std::int64_t side;  ///< Of a group's square of the output.
  int max_lanes;      ///< That it loads together.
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

  /// With `blocks`, the right side is bytes whose columns are rows of blocks, and the bias has a
  /// stride for each axis of the batch.
  bool try_multiply(const MatmulJob& job, const QuantizedBlocks* blocks,
                    const TileKernel* tiles = nullptr);

  KernelCache& kernels_;
};

/// A product with no more rows than this is bound by reading its weights.
inline constexpr std::int64_t max_few_rows = 8;

}  // namespace tenon::gpu
