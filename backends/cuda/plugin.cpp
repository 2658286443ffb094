// The cuda backend: the shared host code on CUDA's driver, NVRTC, and NVIDIA's libraries.
#include <stdexcept>

#include "compiler.hpp"
#include "compute.hpp"
#include "cuda_hip/backend.hpp"
#include "driver_api.hpp"

namespace tenon::cuda {
namespace {

class CudaBackend final : public cuda_hip::Backend {
 public:
  using cuda_hip::Backend::Backend;

  int start_driver() override { return cuda::start_driver(); }
  cuda_hip::Hardware describe(int index) const override { return describe_device(index); }

  cuda_hip::Compiler find_compiler(const cuda_hip::Hardware& hardware) const override try {
    return find_nvrtc(driver_major(), hardware.architecture);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("Install NVRTC: ") + error.what());
  }

  std::unique_ptr<gpu::Compute> make_compute(const cuda_hip::Hardware& hardware,
                                             gpu::KernelCache& kernels) const override {
    return std::make_unique<Compute>(hardware, kernels, host());
  }
};

}  // namespace
}  // namespace tenon::cuda

TENON_PLUGIN("cuda", tenon::cuda::CudaBackend)
