// A base class with which the ops of a backend are ordinary throwing C++.
#pragma once

#include <cstdint>

#include "tenon/plugin/compute.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/plugin/quantized.hpp"

namespace tenon::plugin {

/// Override what the device can do, and give this to `Device::offer_ops`. A job with a dtype,
/// opcode or kind from a newer runtime is declined before it gets to an override.
class ComputeOps : public IElementwise,
                   public IReduce,
                   public INormalize,
                   public IGenerate,
                   public IIndex,
                   public IMatmul,
                   public IQuantized {
 public:
  virtual ~ComputeOps() = default;

  Status map(const MapJob* job, Message* message) noexcept final {
    bool known = are_known(job->output);
    for (std::int32_t i = 0; i < job->input_count; ++i) known &= are_known(job->inputs[i]);
    for (std::int32_t i = 0; i < job->instruction_count; ++i) {
      const Instruction& each = job->instructions[i];
      known &= is_known(each.opcode) && is_known(each.type) && is_known(each.through);
    }
    return attempt(known, message, [&] { return try_map(*job); });
  }
  Status reduce(const ReduceJob* job, Message* message) noexcept final {
    const bool known = job->reduction <= Reduction::argmax && is_known(job->type) &&
                       are_known(job->input, job->output);
    return attempt(known, message, [&] { return try_reduce(*job); });
  }
  Status scan(const ScanJob* job, Message* message) noexcept final {
    return attempt(are_known(job->rows.input), message, [&] { return try_scan(*job); });
  }
  Status top(const TopJob* job, Message* message) noexcept final {
    return attempt(are_known(job->rows.input), message, [&] { return try_top(*job); });
  }
  Status normalize(const NormalizeJob* job, Message* message) noexcept final {
    const bool known = job->normalization <= Normalization::rms_norm &&
                       are_known(job->rows.input, job->weight, job->bias);
    return attempt(known, message, [&] { return try_normalize(*job); });
  }
  Status generate(const GenerateJob* job, Message* message) noexcept final {
    const bool known =
        job->sequence <= Sequence::normal && is_known(job->type) && are_known(job->output);
    return attempt(known, message, [&] { return try_generate(*job); });
  }
  Status index(const IndexJob* job, Message* message) noexcept final {
    return attempt(are_known(job->plain, job->indices), message, [&] { return try_index(*job); });
  }
  Status matmul(const MatmulJob* job, Message* message) noexcept final {
    const bool known = is_known(job->type) && are_known(job->left.elements, job->right.elements,
                                                        job->bias.elements, job->output.elements);
    return attempt(known, message, [&] { return try_matmul(*job); });
  }
  Status quantized_linear(const QuantizedLinearJob* job, Message* message) noexcept final {
    return attempt(is_known(job->weight.format), message,
                   [&] { return try_quantized_linear(*job); });
  }
  Status dequantize(const DequantizeJob* job, Message* message) noexcept final {
    return attempt(is_known(job->input.format), message, [&] { return try_dequantize(*job); });
  }
  Status quantize(const QuantizeJob* job, Message* message) noexcept final {
    return attempt(is_known(job->output.format), message, [&] { return try_quantize(*job); });
  }

 private:
  /// Return false to have the core do the job on the host.
  virtual bool try_map(const MapJob& /*job*/) { return false; }
  virtual bool try_reduce(const ReduceJob& /*job*/) { return false; }
  virtual bool try_scan(const ScanJob& /*job*/) { return false; }
  virtual bool try_top(const TopJob& /*job*/) { return false; }
  virtual bool try_normalize(const NormalizeJob& /*job*/) { return false; }
  virtual bool try_generate(const GenerateJob& /*job*/) { return false; }
  virtual bool try_index(const IndexJob& /*job*/) { return false; }
  virtual bool try_matmul(const MatmulJob& /*job*/) { return false; }
  virtual bool try_quantized_linear(const QuantizedLinearJob& /*job*/) { return false; }
  virtual bool try_dequantize(const DequantizeJob& /*job*/) { return false; }
  virtual bool try_quantize(const QuantizeJob& /*job*/) { return false; }

  template <class... Operands>
  static bool are_known(const Operands&... operands) {
    return (is_known(operands.dtype) && ...);
  }

  template <class Body>
  static Status attempt(bool known, Message* message, Body body) noexcept {
    if (!known) return Status::declined;
    return guard(message, [&] { return body() ? Status::ok : Status::declined; });
  }
};

/// As `IScratch::allocate`, but it throws.
inline void* allocate_scratch(const JobContext& context, std::uint64_t bytes) {
  Reply reply;
  void* handle = nullptr;
  const Status status = context.scratch->allocate(bytes, &handle, reply.message());
  if (status != Status::ok) reply.raise(status);
  return handle;
}

}  // namespace tenon::plugin
