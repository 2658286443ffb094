// Attention and RoPE in simpler ops: for f64, and for a device that has no jobs for them.
#pragma once

#include <cstdint>

#include "tenon/ops/attention.hpp"

namespace tenon::detail {

/// What `AttentionJob` has under these names.
struct ScoreRules {
  double scale;
  double softcap;
  std::int64_t window;
  std::int64_t past;
};

/// They are checked, and the output is not empty and overlaps no other.
struct AttentionTensors {
  const Tensor& output;
  const Tensor& query;
  const Tensor& key;
  const Tensor& value;
  const Tensor& mask;
  const Tensor& device_past;
};

/// Each head of the keys and values serves `group` heads of the query, or they broadcast if it
/// is 1.
void attention_by_parts(const AttentionTensors& tensors, std::int64_t group,
                        const ScoreRules& rules);

/// The arguments are checked. `frequencies` may be undefined.
void rope_by_parts(const Tensor& output, const Tensor& input, const Tensor& positions,
                   const Tensor& frequencies, double base, bool interleaved);

}  // namespace tenon::detail
