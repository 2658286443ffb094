// Matrix products by cuBLASLt, which is loaded at the first one that suits it.
#pragma once

#include <memory>
#include <mutex>

#include "cuda_hip/hardware.hpp"
#include "gpu/compute.hpp"

namespace tenon::cuda {

class Blas;

/// The shared kernels do all that cuBLASLt does not.
class Compute final : public gpu::Compute {
 public:
  Compute(const cuda_hip::Hardware& hardware, gpu::KernelCache& kernels, IHost& host);
  ~Compute() override;

 private:
  bool try_matmul(const MatmulJob& job) override;

  /// Null if it is not installed.
  const Blas* blas();

  const cuda_hip::Hardware& hardware_;
  IHost& host_;
  std::once_flag has_searched_;
  std::unique_ptr<const Blas> blas_;
};

}  // namespace tenon::cuda
