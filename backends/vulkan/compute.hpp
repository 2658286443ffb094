// The shared kernels, and cooperative matrices for the products that suit them.
#pragma once

#include <mutex>

#include "gpu/compute.hpp"
#include "hardware.hpp"

namespace tenon::vulkan {

class Compute final : public gpu::Compute {
 public:
  Compute(const Hardware& hardware, gpu::KernelCache& kernels, IHost& host)
      : gpu::Compute(kernels), features_(hardware.shader_features), host_(host) {}

 private:
  bool try_matmul(const MatmulJob& job) override;

  /// Whether the device has them, and shaderc knows them. A loaded shaderc may be of any age.
  bool has_matrices();

  const ShaderFeatures& features_;
  IHost& host_;
  std::once_flag has_asked_;
  bool compiles_matrices_ = false;
};

}  // namespace tenon::vulkan
