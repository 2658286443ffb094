// Matrix products by cuBLASLt, loaded at run time.
#pragma once

#include <memory>

#include "cuda_hip/hardware.hpp"
#include "gemm.hpp"
#include "gpu/launcher.hpp"

namespace tenon::cuda {

struct BlasLibrary;

/// One device's. Thread-safe.
class Blas {
 public:
  /// With the device's context current. Throws `std::runtime_error` if it is not installed.
  explicit Blas(const cuda_hip::Hardware& hardware);
  ~Blas();

  /// Adds any `residual` to the product. False if the library has no algorithm for the job, in
  /// which case the output may be written in part. The launcher supplies the workspace.
  bool try_multiply(gpu::Launcher& launcher, const MatmulJob& job,
                    const Matrices& residual = {}) const;

 private:
  const cuda_hip::Hardware& hardware_;
  std::unique_ptr<const BlasLibrary> library_;
};

}  // namespace tenon::cuda
