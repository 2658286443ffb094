// Chooses, for each job, between NVIDIA's libraries and the shared kernels.
#pragma once

#include <memory>
#include <mutex>

#include "cuda_hip/hardware.hpp"
#include "gpu/compute.hpp"
#include "routes.hpp"
#include "steps.hpp"

namespace tenon::cuda {

class Blas;
class Dnn;

/// The choice depends on the job alone, so a job gives the same bits at every call. A library is
/// loaded at the first job that suits it.
class Compute final : public gpu::Compute {
 public:
  Compute(const cuda_hip::Hardware& hardware, gpu::KernelCache& kernels, IHost& host);

 private:
  template <class Library>
  struct Lazy {
    std::once_flag has_searched;
    std::shared_ptr<Library> library;
  };

  bool try_matmul(const MatmulJob& job) override;
  bool try_fused_matmul(const FusedMatmulJob& job) override;
  bool try_attention(const AttentionJob& job) override;
  bool try_convolution(const ConvolutionJob& job) override;

  bool try_blas(const MatmulJob& job, const Matrices& residual);
  bool try_mixed(const MatmulJob& job);
  bool has_tensor_cores(DType dtype) const;

  /// Null if it is switched off or not installed. In the second case, `loss` is logged once.
  template <class Library, class Make>
  Library* load(Lazy<Library>& lazy, bool is_allowed, LogLevel level, const char* loss, Make make);
  const Blas* blas();
  Dnn* dnn();

  const cuda_hip::Hardware& hardware_;
  IHost& host_;
  Routes routes_;
  Steps steps_;
  Lazy<const Blas> blas_;
  Lazy<Dnn> dnn_;
};

}  // namespace tenon::cuda
