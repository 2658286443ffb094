// What a job moves and computes, for the profiler.
#pragma once

#include <algorithm>

#include "device/profiling.hpp"
#include "tenon/plugin/families.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::detail {

inline double product_of(auto... factors) { return (static_cast<double>(factors) * ...); }

/// `bytes` is the size of the job's operands. Most jobs pass over each once.
Work work_of(const auto& /*job*/, double bytes) { return {bytes}; }

inline Work work_of(const IndexJob& job, double /*bytes*/) {
  return {product_of(2, plugin::count_of(job.shape), bits_of(job.plain.dtype)) / 8};
}

/// Each value is read, and its place is read and written.
inline Work work_of(const IndexAddJob& job, double /*bytes*/) {
  return {product_of(3, plugin::count_of(job.shape), bits_of(job.plain.dtype)) / 8};
}

inline Work work_of(const MatmulJob& job, double bytes) {
  return {bytes, product_of(2, plugin::count_of(job.batch), job.rows, job.columns, job.depth)};
}

inline Work work_of(const FusedMatmulJob& job, double bytes) { return work_of(job.product, bytes); }

inline Work work_of(const ConvolutionJob& job, double bytes) {
  return {bytes,
          product_of(2, job.batch, job.groups, job.input_channels, job.output_channels,
                     job.height.outputs, job.height.taps, job.width.outputs, job.width.taps)};
}

inline Work work_of(const QuantizedLinearJob& job, double bytes) {
  return {bytes, product_of(2, job.experts, job.rows, job.weight.rows, job.weight.columns)};
}

inline Work work_of(const DequantizeJob& job, double /*bytes*/) {
  const QuantFormat format = job.input.format;
  const double stored =
      static_cast<double>(block_bytes_of(format)) / static_cast<double>(block_elements_of(format));
  return {product_of(job.rows, job.input.columns, stored + bits_of(job.output.dtype) / 8.0)};
}

inline Work work_of(const AttentionJob& job, double bytes) {
  if (job.device_past.memory != nullptr) return {};
  double pairs = product_of(job.queries, job.keys);
  if (job.window != 0) {
    pairs = 0;
    const auto key = [&](std::int64_t place) {
      return std::clamp<std::int64_t>(place, 0, job.keys);
    };
    for (std::int64_t end = job.past + 1; end <= job.past + job.queries; ++end) {
      pairs += static_cast<double>(key(end) - key(end - job.window));
    }
  }
  return {bytes,
          product_of(2, plugin::count_of(job.batch), pairs, job.features + job.value_features)};
}

}  // namespace tenon::detail
