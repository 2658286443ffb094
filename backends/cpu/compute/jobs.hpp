// The cpu does every job of every family.
#pragma once

#include "compute/context.hpp"
#include "tenon/plugin/quantized.hpp"

namespace tenon::cpu {

void run(const ComputeContext& context, const MapJob& job);
void run(const ComputeContext& context, const ReduceJob& job);
void run(const ComputeContext& context, const ScanJob& job);
void run(const ComputeContext& context, const TopJob& job);
void run(const ComputeContext& context, const NormalizeJob& job);
void run(const ComputeContext& context, const GenerateJob& job);
void run(const ComputeContext& context, const IndexJob& job);
void run(const ComputeContext& context, const MatmulJob& job);
/// Declines an exact product, for which decoding slabs and a dense product is the way.
bool try_run(const ComputeContext& context, const QuantizedLinearJob& job);
void run(const ComputeContext& context, const DequantizeJob& job);
void run(const ComputeContext& context, const QuantizeJob& job);

}  // namespace tenon::cpu
