// The jobs that the cpu does. It declines any kind that has no overload of `run`.
#pragma once

#include "compute/context.hpp"
#include "recording/recording.hpp"

namespace tenon::cpu {

// These need the default floating-point environment, unless they only move bits.
void run(const ComputeContext& context, const CopyJob& job);
void run(const ComputeContext& context, const FillJob& job);
void run(const ComputeContext& context, const MapJob& job);
void run(const ComputeContext& context, const ReduceJob& job);
void run(const ComputeContext& context, const ScanJob& job);
void run(const ComputeContext& context, const TopJob& job);
void run(const ComputeContext& context, const NormalizeJob& job);
void run(const ComputeContext& context, const GenerateJob& job);
void run(const ComputeContext& context, const IndexJob& job);
void run(const ComputeContext& context, const IndexAddJob& job);
void run(const ComputeContext& context, const NonzeroJob& job);
void run(const ComputeContext& context, const MatmulJob& job);
void run(const ComputeContext& context, const FusedMatmulJob& job);
void run(const ComputeContext& context, const ConvolutionJob& job);
/// This thread has `prefetched` so many bytes of the weights.
void run(const ComputeContext& context, const QuantizedLinearJob& job, std::int64_t prefetched = 0);
void run(const ComputeContext& context, const DequantizeJob& job);
void run(const ComputeContext& context, const QuantizeJob& job);
void run(const ComputeContext& context, const AttentionJob& job);
void run(const ComputeContext& context, const RopeJob& job);
void run(const ComputeContext& context, const ResampleJob& job);
void run(const ComputeContext& context, const ChannelNormJob& job);

bool declines(const auto& /*job*/) { return false; }
/// For an exact product, decoding slabs and a dense product is the way.
inline bool declines(const QuantizedLinearJob& job) { return job.exact; }
/// In f64, the decompositions are the way.
inline bool declines(const FusedMatmulJob& job) { return job.product.type != DType::f32; }
inline bool declines(const ConvolutionJob& job) { return job.type != DType::f32; }

// These keep the plan that `run` makes and runs. The recording owns `job`.
void record(Recording& recording, const CopyJob& job);
void record(Recording& recording, const MapJob& job);
void record(Recording& recording, const ReduceJob& job);
void record(Recording& recording, const NormalizeJob& job);
void record(Recording& recording, const MatmulJob& job);
void record(Recording& recording, const FusedMatmulJob& job);
void record(Recording& recording, const QuantizedLinearJob& job);

/// For a job whose planning is negligible, or depends on its data.
template <class Job>
void record(Recording& recording, const Job& job) {
  struct Call {
    void run() const { cpu::run(context, job); }

    const ComputeContext& context;
    const Job& job;
  };
  recording.add<Call>(job);
}

}  // namespace tenon::cpu
