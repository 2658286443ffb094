// The part of a device that is the same on every GPU API.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "gpu/kernel_cache.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

class Device : public plugin::Device {
 protected:
  Device(std::string_view backend, const DeviceProperties& properties,
         std::unique_ptr<const Driver> driver, IHost& host)
      : plugin::Device(properties),
        driver_(std::move(driver)),
        kernels_(*driver_, host, backend, CachePolicy::from_environment(host)) {}

  KernelCache& kernels() { return kernels_; }

 private:
  std::unique_ptr<const Driver> driver_;
  KernelCache kernels_;
};

}  // namespace tenon::gpu
