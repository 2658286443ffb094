// The family of products with an epilogue, since ABI 1.1. The rules of compute.hpp hold here too.
#pragma once

#include <cstdint>

#include "tenon/plugin/compute.hpp"

namespace tenon {

/// Each is the elementwise op of its name, with the same error bound.
enum class Activation : std::int32_t { none = 0, relu = 1, gelu = 2, gelu_tanh = 3, silu = 4 };

/// `output = activation(left * right + bias + residual)`, in the product's compute type. Only the
/// result is rounded to the output's dtype.
struct FusedMatmulJob {
  std::uint32_t struct_size = sizeof(FusedMatmulJob);
  JobContext context{};
  MatmulJob product{};  ///< Its own context is empty.
  Matrices residual{};  ///< Of any float dtype, with any strides. Absent if its memory is null.
  Activation activation = Activation::none;
};

class IFusedMatmul {
 public:
  static constexpr const char* interface_name = "tenon.fused_matmul";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status fused_matmul(const FusedMatmulJob* job, Message* message) noexcept = 0;

 protected:
  ~IFusedMatmul() = default;
};

constexpr bool is_known(Activation activation) {
  switch (activation) {
    case Activation::none:
    case Activation::relu:
    case Activation::gelu:
    case Activation::gelu_tanh:
    case Activation::silu: return true;
  }
  return false;
}

constexpr bool is_known(const FusedMatmulJob& job) {
  return are_known(job.product, job.residual, job.activation);
}

}  // namespace tenon
