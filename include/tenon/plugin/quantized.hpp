// The family of ops on quantised weights, since ABI 1.1. The rules of compute.hpp hold here too.
// Every float operand is f32, f16 or bf16, and has no gaps within a row.
#pragma once

#include <cstdint>

#include "tenon/plugin/compute.hpp"
#include "tenon/plugin/quant_format.hpp"

namespace tenon {

/// Rows of whole blocks. Row `i` starts `offset + i * row_stride` bytes into `memory`, at any
/// alignment, and its blocks follow each other. The stride may be negative or zero.
struct QuantizedMatrix {
  QuantFormat format = QuantFormat::q4_0;
  void* memory = nullptr;
  std::int64_t offset = 0;
  std::int64_t row_stride = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;  ///< In elements.
};

/// For each expert, `output = input * transpose(weight) + bias`, accumulated in f32.
///
/// Unless it is `exact`, a device may first round the input to 8 bits, with one scale for the
/// elements that meet one block of the weight, or for fewer. That moves an element by at most
/// `a / 253 + 2^-120`, where `a` is the largest magnitude among those that meet its block; 0 and
/// `a` itself keep the precision of f32. It may instead round the weights to the input's dtype.
///
/// NaN or infinity in a row of the input leaves no finite value in its result.
struct QuantizedLinearJob {
  std::uint32_t struct_size = sizeof(QuantizedLinearJob);
  JobContext context{};
  bool exact = false;
  std::int64_t experts = 1;
  std::int64_t rows = 0;           ///< Of the input and the output, for each expert.
  QuantizedMatrix weight;          ///< The first expert's.
  std::int64_t expert_stride = 0;  ///< Of the weight, in bytes.
  Elements input;                  ///< With two strides: from expert to expert, and row to row.
  Elements bias;    ///< With one, from expert to expert. Absent if its memory is null.
  Elements output;  ///< With two, as the input.
};

/// Row `i` of the output is row `indices[i]` of the input, or row `i` if there are no indices.
/// Values are those of `rules::decode_value`, converted as by a copy. An index outside the input is
/// reported as by an `IndexJob`, and may leave any values in the output.
struct DequantizeJob {
  std::uint32_t struct_size = sizeof(DequantizeJob);
  JobContext context{};
  QuantizedMatrix input;
  std::int64_t rows = 0;  ///< Of the output.
  Elements indices;  ///< i32 or i64, with no gaps and no strides. Absent if its memory is null.
  Elements output;   ///< With no gaps, and no strides.
};

/// Chooses blocks whose values are near the input's. A value that is not finite is an invalid
/// argument, and one beyond the format's range is an overflow.
struct QuantizeJob {
  std::uint32_t struct_size = sizeof(QuantizeJob);
  JobContext context{};
  Elements input;          ///< With one stride, from row to row.
  QuantizedMatrix output;  ///< With no gaps.
};

class IQuantized {
 public:
  static constexpr const char* interface_name = "tenon.quantized";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status quantized_linear(const QuantizedLinearJob* job, Message* message) noexcept = 0;
  virtual Status dequantize(const DequantizeJob* job, Message* message) noexcept = 0;
  virtual Status quantize(const QuantizeJob* job, Message* message) noexcept = 0;

 protected:
  ~IQuantized() = default;
};

constexpr bool is_known(const QuantizedLinearJob& job) { return is_known(job.weight.format); }
constexpr bool is_known(const DequantizeJob& job) { return is_known(job.input.format); }
constexpr bool is_known(const QuantizeJob& job) { return is_known(job.output.format); }

}  // namespace tenon
