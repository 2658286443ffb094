// Products of f32 by a narrow float, on tensor cores that take only narrow floats. The f32 side is
// split into narrow parts that add up to it, and their products are added in f32.
#pragma once

#include "blas.hpp"
#include "steps.hpp"

namespace tenon::cuda {

/// So many parts in bf16 hold any f32 exactly, subnormal ones too.
inline constexpr int exact_bf16_parts = 3;

/// The job's left side is f32, within the range of the right side's f16 or bf16, and its batch has
/// one axis. The last of the `parts` is rounded. False if cuBLASLt declines.
bool try_split_product(const Steps& steps, const Blas& blas, const MatmulJob& job, int parts);

}  // namespace tenon::cuda
