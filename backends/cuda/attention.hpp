// Attention on tensor cores. Each route returns false, for the shared kernel to do the job, if the
// job does not suit it or its library declines.
#pragma once

#include "blas.hpp"
#include "steps.hpp"
#include "tenon/plugin/attention.hpp"

namespace tenon::cuda {

/// Whether the query, the key and the value are all f16 or all bf16, with enough of them to fill
/// the libraries' tiles, and the host knows which keys each query's position lets it see.
bool suits_tensor_cores(const AttentionJob& job);

/// Whether any mask is the same for every query, and the scores of a block of queries fit.
bool suits_unfused_attention(const AttentionJob& job);

/// As two of cuBLASLt's products around a softmax, a block of queries at a time.
bool try_unfused_attention(const Steps& steps, const Blas& blas, const AttentionJob& job);

}  // namespace tenon::cuda
