// The opencl backend. It calls OpenCL, and so starts its drivers, only once a device is asked for.
#include <memory>
#include <utility>
#include <vector>

#include "driver.hpp"
#include "gpu/compute.hpp"
#include "gpu/device.hpp"
#include "gpu/listed_backend.hpp"
#include "hardware.hpp"
#include "memory.hpp"
#include "stream.hpp"
#include "tenon/plugin/opencl.hpp"
#include "tenon/plugin/sdk.hpp"
#include "transfer.hpp"

namespace tenon::opencl {
namespace {

DeviceProperties properties_of(const Hardware& hardware) {
  DeviceProperties properties;
  properties.kind = hardware.kind;
  properties.description = hardware.description.c_str();
  properties.instruction_set = hardware.version.c_str();
  properties.memory_bytes = hardware.info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
  properties.native_dtypes =
      abilities_of(hardware).has_kernels() ? rules::low_bits(dtype_count) : 0;
  properties.compute_units =
      static_cast<std::int32_t>(hardware.info<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS));
  return properties;
}

class OpenCLDevice final : public gpu::Device, plugin::Streams, IMemoryKinds, IOpenCL {
 public:
  OpenCLDevice(std::unique_ptr<const Hardware> hardware, IHost& host)
      : gpu::Device("opencl", properties_of(*hardware), make_driver(*hardware), host),
        hardware_(std::move(hardware)),
        memory_(*hardware_),
        pinned_(*hardware_),
        transfer_(kernels()),
        compute_(kernels()),
        identity_(hardware_->card_id()) {
    offer_ops(compute_);
    offer<IStreams>(*this);
    offer<IMemoryKinds>(*this);
    offer<IOpenCL>(*this);
    offer<IIdentity>(identity_);
  }

  IMemoryResource* memory() noexcept override { return &memory_; }
  ITransferOps* transfer() noexcept override { return &transfer_; }

 private:
  IStream* do_open_stream(void* borrowed) override {
    return new Queue(*hardware_, static_cast<cl_command_queue>(borrowed));
  }

  IMemoryResource* memory_of_kind(MemoryKind kind) noexcept override {
    if (kind == MemoryKind::device) return &memory_;
    return kind == MemoryKind::pinned ? &pinned_ : nullptr;
  }

  void* context() noexcept override { return hardware_->context.get(); }
  void* device_id() noexcept override { return hardware_->id; }

  std::unique_ptr<const Hardware> hardware_;
  DeviceMemory memory_;
  PinnedMemory pinned_;
  Transfer transfer_;
  gpu::Compute compute_;
  plugin::Identity identity_;
};

using OpenCLBackend = gpu::ListedBackend<OpenCLDevice, Hardware, list_devices>;

}  // namespace
}  // namespace tenon::opencl

TENON_PLUGIN("opencl", tenon::opencl::OpenCLBackend)
