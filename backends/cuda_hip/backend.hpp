// What the cuda and hip plugins derive from. It loads the driver only once a device is asked for.
#pragma once

#include <cstdint>
#include <memory>

#include "cuda_hip/compiler.hpp"
#include "cuda_hip/hardware.hpp"
#include "gpu/compute.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::cuda_hip {

class Backend : public plugin::Backend {
 public:
  using plugin::Backend::Backend;

  /// Fills in `api`, and returns the number of devices. Throws the reason that it cannot.
  virtual int start_driver() = 0;

  /// All but the index and the context.
  virtual Hardware describe(int index) const = 0;

  /// Throws `std::runtime_error`, saying what to install, if there is none.
  virtual Compiler find_compiler(const Hardware& hardware) const = 0;

  /// A backend with libraries for some jobs derives its own.
  virtual std::unique_ptr<gpu::Compute> make_compute(const Hardware& /*hardware*/,
                                                     gpu::KernelCache& kernels) const {
    return std::make_unique<gpu::Compute>(kernels);
  }

 private:
  std::int32_t do_count_devices() final;
  IDevice* do_open_device(std::int32_t index) final;
};

}  // namespace tenon::cuda_hip
