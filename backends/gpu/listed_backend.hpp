// The backend of an API that lists its devices as handles, and whose drivers may run on the
// processor.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "gpu/pending_work.hpp"
#include "gpu/process.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

/// `ListDevices(host)` starts the drivers, and gives a vector of handles. A device is
/// `Device(hardware, host)`, where that owns a `Hardware(handle, index)`.
template <class Device, class Hardware, auto ListDevices>
class ListedBackend final : public plugin::Backend {
 public:
  explicit ListedBackend(IHost& host) : Backend(host) { finish_work_at_exit(); }

 private:
  std::int32_t do_count_devices() override {
    handles_ = ListDevices(host());
    return static_cast<std::int32_t>(handles_.size());
  }

  IDevice* do_open_device(std::int32_t index) override {
    std::unique_ptr<Hardware> hardware;
    call_driver([&] { hardware = std::make_unique<Hardware>(handles_.at(index), index); });
    return new Device(std::move(hardware), host());
  }

  std::invoke_result_t<decltype(ListDevices), IHost&> handles_;
};

}  // namespace tenon::gpu
