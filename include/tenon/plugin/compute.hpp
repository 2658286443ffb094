// The families of ops, each an optional extension of a device. Any call may decline. The core
// then tries simpler jobs on the same device, and else runs the job on the host.
//
// No job is empty, and no output overlaps itself or an input unless the job says so. Only an index
// job has complex or u64 values, and none has four-bit ones. As with `ITransferOps`, a call may
// return before its work is done, and what the job points to is valid only during the call.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"
#include "tenon/plugin/program.hpp"
#include "tenon/plugin/transfer.hpp"

namespace tenon {

/// Temporary memory of the device, which the core's cache, limits and tracking see.
class IScratch {
 public:
  /// For the work that this job queues, after which the core takes it back. `bytes` is not 0.
  /// Call it during the job's call and, on a device with streams, from that thread. It fails during
  /// a capture. The memory is aligned as the device's resource is, which may be a user's.
  virtual Status allocate(std::uint64_t bytes, void** handle, Message* message) noexcept = 0;

 protected:
  ~IScratch() = default;
};

struct JobContext {
  IStream* stream = nullptr;
  IScratch* scratch = nullptr;
};

/// Stores the value of a program's last instruction, converted as by a copy. An input may be the
/// very same elements as the output.
struct MapJob {
  std::uint32_t struct_size = sizeof(MapJob);
  JobContext context;
  JobShape shape;
  Elements output;
  std::int32_t input_count = 0;
  std::int32_t instruction_count = 0;
  const Elements* inputs = nullptr;  ///< Their strides may be negative or zero.
  const Instruction* instructions = nullptr;
};

class IElementwise {
 public:
  static constexpr const char* interface_name = "tenon.elementwise";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status map(const MapJob* job, Message* message) noexcept = 0;

 protected:
  ~IElementwise() = default;
};

/// NaN is both the least and the greatest value. Of equal values, the first has the position.
enum class Reduction : std::int32_t {
  sum = 0,
  mean = 1,
  min = 2,
  max = 3,
  argmin = 4,
  argmax = 5,
  prod = 6,  ///< Since ABI 1.1.
};

/// Within `kept` and within `reduced`, the input's strides fall, after any that are zero, and are
/// not negative. For `argmin` and `argmax` there is one reduced axis, with any stride.
struct ReduceJob {
  std::uint32_t struct_size = sizeof(ReduceJob);
  JobContext context;
  Reduction reduction = Reduction::sum;
  DType type = DType::f32;  ///< The compute type to accumulate in.
  JobShape kept;
  JobShape reduced;
  Elements input;  ///< With a stride for each kept axis.
  const std::int64_t* reduced_strides = nullptr;
  Elements output;  ///< With a stride, of either sign, for each kept axis. Positions are i64.
};

/// `count` rows of `length` neighbouring elements, which are f16, bf16 or of a compute type. Only
/// the input has a stride, from row to row. The output has the same dtype and no gaps.
struct Rows {
  std::int64_t count = 0;
  std::int64_t length = 0;
  Elements input;
  Elements output;
};

/// The running sum of each row.
struct ScanJob {
  std::uint32_t struct_size = sizeof(ScanJob);
  JobContext context;
  Rows rows;
};

/// The `k` greatest or least of each row, in order, so the output's rows have `k` elements. NaN is
/// the greatest value. Of equal values, the earlier comes first.
struct TopJob {
  std::uint32_t struct_size = sizeof(TopJob);
  JobContext context;
  Rows rows;
  std::int64_t k = 0;
  bool largest = true;
  Elements positions;  ///< i64, laid out as the output. Its strides mean nothing.
};

class IReduce {
 public:
  static constexpr const char* interface_name = "tenon.reduce";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status reduce(const ReduceJob* job, Message* message) noexcept = 0;
  virtual Status scan(const ScanJob* job, Message* message) noexcept = 0;
  virtual Status top(const TopJob* job, Message* message) noexcept = 0;

 protected:
  ~IReduce() = default;
};

enum class Normalization : std::int32_t {
  softmax = 0,
  layer_norm = 1,
  rms_norm = 2,
  log_softmax = 3,  ///< Since ABI 1.1.
};

/// Of floats.
struct NormalizeJob {
  std::uint32_t struct_size = sizeof(NormalizeJob);
  JobContext context;
  Normalization normalization = Normalization::softmax;
  Rows rows;
  Elements weight;  ///< One row with no gaps, of any float dtype. Absent if its memory is null.
  Elements bias;
  double epsilon = 0;
};

class INormalize {
 public:
  static constexpr const char* interface_name = "tenon.normalize";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status normalize(const NormalizeJob* job, Message* message) noexcept = 0;

 protected:
  ~INormalize() = default;
};

/// The random ones come from Philox4x32-10. Block `b` has the key `seed` and the counter `counter +
/// b`, each low word first, and the counter's other words are 0. The blocks' words, in order, give
/// one u32 `w` for each f32 value, or in pairs, low word first, one u64 for each f64.
enum class Sequence : std::int32_t {
  /// The element's position.
  ramp = 0,
  /// `(w >> 8) * 2^-24`, or `(w >> 11) * 2^-53`.
  uniform = 1,
  /// Values `2i` and `2i + 1` are `r * cos(t)` and `r * sin(t)`, where `r = sqrt(-2 * log(1 - u))`
  /// and `t = 2 * pi * (v - 0.5)`, and `u` and `v` are the uniform values at those positions.
  normal = 2,
};

/// Stores `min(value * scale + shift, ceiling)`, with a rounding at each step, converted as by a
/// copy. The three numbers are bits of `type`.
struct GenerateJob {
  std::uint32_t struct_size = sizeof(GenerateJob);
  JobContext context;
  Sequence sequence = Sequence::ramp;
  DType type = DType::f32;  ///< i64 or f64 for a ramp; else f32 or f64.
  std::int64_t count = 0;
  Elements output;  ///< With no gaps, and no strides.
  std::uint64_t scale = 0;
  std::uint64_t shift = 0;
  std::uint64_t ceiling = 0;
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
};

class IGenerate {
 public:
  static constexpr const char* interface_name = "tenon.generate";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status generate(const GenerateJob* job, Message* message) noexcept = 0;

 protected:
  ~IGenerate() = default;
};

/// Each element of `plain` is paired with one of `indexed`, which lies `index * stride` past where
/// the strides lead. Both have one dtype. An index outside [0, extent) moves nothing, and is
/// reported as an invalid argument: by the call, or else by the next wait. The other elements
/// may then move or not. Where indices of a scatter repeat, any one of the values stays.
struct IndexJob {
  std::uint32_t struct_size = sizeof(IndexJob);
  JobContext context;
  bool scatters = false;  ///< It writes `indexed`. Otherwise it writes `plain`.
  JobShape shape;         ///< Ordered by the strides of `plain`, which may be zero if it is read.
  Elements plain;
  Elements indices;  ///< i32 or i64.
  Elements indexed;
  std::int64_t extent = 0;
  std::int64_t stride = 0;
};

class IIndex {
 public:
  static constexpr const char* interface_name = "tenon.index";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status index(const IndexJob* job, Message* message) noexcept = 0;

 protected:
  ~IIndex() = default;
};

/// One matrix for each item of a batch.
struct Matrices {
  Elements elements;  ///< With a stride for each axis of the batch.
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
};

/// `output = left * right + bias`, in any float dtypes and with any strides. If one side has only
/// a few rows or columns, it is `left`. The axes of `batch` are in no order.
struct MatmulJob {
  std::uint32_t struct_size = sizeof(MatmulJob);
  JobContext context;
  DType type = DType::f32;  ///< The compute type to multiply and accumulate in.
  JobShape batch;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  Matrices left;
  Matrices right;
  Matrices bias;  ///< The same for every item, so with no strides. Absent if its memory is null.
  Matrices output;
};

class IMatmul {
 public:
  static constexpr const char* interface_name = "tenon.matmul";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status matmul(const MatmulJob* job, Message* message) noexcept = 0;

 protected:
  ~IMatmul() = default;
};

// False for a value from a newer runtime, or a job that has one. A backend must decline it.

constexpr bool is_known(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum:
    case Reduction::mean:
    case Reduction::min:
    case Reduction::max:
    case Reduction::argmin:
    case Reduction::argmax:
    case Reduction::prod: return true;
  }
  return false;
}

constexpr bool is_known(Normalization normalization) {
  switch (normalization) {
    case Normalization::softmax:
    case Normalization::layer_norm:
    case Normalization::rms_norm:
    case Normalization::log_softmax: return true;
  }
  return false;
}

constexpr bool is_known(Sequence sequence) {
  switch (sequence) {
    case Sequence::ramp:
    case Sequence::uniform:
    case Sequence::normal: return true;
  }
  return false;
}

constexpr bool is_known(const Elements& elements) { return is_known(elements.dtype); }
constexpr bool is_known(const Matrices& matrices) { return is_known(matrices.elements); }
constexpr bool are_known(const auto&... parts) { return (is_known(parts) && ...); }

constexpr bool is_known(const MapJob& job) {
  bool known = is_known(job.output);
  for (std::int32_t i = 0; i < job.input_count; ++i) known &= is_known(job.inputs[i]);
  for (std::int32_t i = 0; i < job.instruction_count; ++i) {
    const Instruction& each = job.instructions[i];
    known &= are_known(each.opcode, each.type, each.through);
  }
  return known;
}
constexpr bool is_known(const ReduceJob& job) {
  return are_known(job.reduction, job.type, job.input, job.output);
}
constexpr bool is_known(const ScanJob& job) { return is_known(job.rows.input); }
constexpr bool is_known(const TopJob& job) { return is_known(job.rows.input); }
constexpr bool is_known(const NormalizeJob& job) {
  return are_known(job.normalization, job.rows.input, job.weight, job.bias);
}
constexpr bool is_known(const GenerateJob& job) {
  return are_known(job.sequence, job.type, job.output);
}
constexpr bool is_known(const IndexJob& job) { return are_known(job.plain, job.indices); }
constexpr bool is_known(const MatmulJob& job) {
  return are_known(job.type, job.left, job.right, job.bias, job.output);
}

}  // namespace tenon
