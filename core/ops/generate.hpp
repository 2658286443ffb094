#pragma once

#include "ops/call.hpp"

namespace tenon::detail {

/// Fills `destination`, of any layout, by `job`, which lacks its count and its output.
void generate(const Call& call, const GenerateJob& job, const Tensor& destination);

}  // namespace tenon::detail
