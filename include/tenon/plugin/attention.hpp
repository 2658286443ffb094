// The family of attention and RoPE, since ABI 1.1. The rules of compute.hpp hold here too.
// Arithmetic is in f32. Operands have any strides, and only a mask, positions, frequencies or an
// output may be f64.
#pragma once

#include <cstdint>

#include "tenon/plugin/compute.hpp"

namespace tenon {

/// For each item of the batch, `output = softmax(scores) * value`, over the keys that a query sees.
/// A score is `s = scale * dot(query, key)`, or `softcap * tanh(s / softcap)`, plus the mask.
///
/// A query that sees no key gives zeros. A key that is hidden from a query, and a value that is
/// hidden from every query of its item, may hold anything. If the query, the key and the value are
/// all bf16, a device may round the softmax's weights to bf16.
struct AttentionJob {
  std::uint32_t struct_size = sizeof(AttentionJob);
  JobContext context{};
  /// Its last axis is a group of heads that share keys and values, whose strides along it are 0.
  /// There is at least one other axis.
  JobShape batch{};
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t features = 0;  ///< Of a query and of a key.
  std::int64_t value_features = 0;
  Matrices query;   ///< [queries, features]
  Matrices key;     ///< [keys, features]
  Matrices value;   ///< [keys, value_features]
  Matrices mask;    ///< [queries, keys]. False or -infinity hides. Absent if its memory is null.
  Matrices output;  ///< [queries, value_features]
  double scale = 1;
  double softcap = 0;  ///< 0 for none.

  /// Unless it is 0, query `i` sees only the keys in `(past + i - window, past + i]`.
  std::int64_t window = 0;
  std::int64_t past = 0;
  /// One i32 or i64 with any value, which is clamped to `max_past` in magnitude and then stands for
  /// `past`. Absent if its memory is null.
  Elements device_past;

  // With these bounds, no sum of `past`, `window` and a position overflows.
  static constexpr std::int64_t max_past = std::int64_t{1} << 60;
  static constexpr std::int64_t max_window = 4 * max_past;  ///< It reaches the first key.
};

/// Turns pair `p` of each row by the angle `position * frequencies[p]`. The output may be the very
/// same elements as the input.
struct RopeJob {
  std::uint32_t struct_size = sizeof(RopeJob);
  JobContext context{};
  /// At least one axis of rows, and then an even number of features. The axes along which rows
  /// share a position come last.
  JobShape shape{};
  bool interleaved = false;  ///< A pair is two neighbours. Otherwise it is half a row apart.
  Elements input;
  Elements positions;  ///< Of any dtype. Their stride along the features is 0.
  /// With one stride. If their memory is null, they are `base ^ (-p / pairs)`.
  Elements frequencies;
  double base = 0;
  Elements output;
};

class IAttention {
 public:
  static constexpr const char* interface_name = "tenon.attention";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status attention(const AttentionJob* job, Message* message) noexcept = 0;
  virtual Status rope(const RopeJob* job, Message* message) noexcept = 0;

 protected:
  ~IAttention() = default;
};

constexpr bool is_known(const AttentionJob& job) {
  return are_known(job.query, job.key, job.value, job.mask, job.output, job.device_past);
}
constexpr bool is_known(const RopeJob& job) {
  return are_known(job.input, job.positions, job.frequencies, job.output);
}

}  // namespace tenon
