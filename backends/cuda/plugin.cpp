// The cuda backend. It loads the driver only once a device is asked for.
#include <memory>
#include <optional>
#include <utility>

#include "blas.hpp"
#include "driver.hpp"
#include "gpu/device.hpp"
#include "gpu/process.hpp"
#include "memory.hpp"
#include "recorder.hpp"
#include "stream.hpp"
#include "transfer.hpp"

namespace tenon::cuda {
namespace {

DeviceProperties properties_of(const Hardware& hardware) {
  DeviceProperties properties;
  properties.kind = DeviceKind::gpu;
  properties.description = hardware.description.c_str();
  properties.instruction_set = hardware.instruction_set.c_str();
  properties.memory_bytes = hardware.memory_bytes;
  properties.native_dtypes = rules::low_bits(dtype_count);
  properties.compute_units = hardware.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return properties;
}

class CudaDevice final : public gpu::Device, plugin::Streams, IMemoryKinds {
 public:
  CudaDevice(std::unique_ptr<const Hardware> hardware, IHost& host)
      : gpu::Device("cuda", properties_of(*hardware), make_driver(*hardware, host), host),
        hardware_(std::move(hardware)),
        memory_(*hardware_, MemoryKind::device),
        pinned_(*hardware_, MemoryKind::pinned),
        transfer_(*hardware_, kernels()),
        compute_(*hardware_, kernels(), host),
        bad_indices_(hardware_->context),
        recorder_(hardware_->context, bad_indices_, graph_memory_) {
    if (hardware_->attribute(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY) != 0) {
      managed_.emplace(*hardware_, MemoryKind::managed);
    }
    offer_ops(compute_);
    offer<IStreams>(*this);
    offer<IMemoryKinds>(*this);
    offer<IRecorder>(recorder_);
  }

  IMemoryResource* memory() noexcept override { return &memory_; }
  ITransferOps* transfer() noexcept override { return &transfer_; }

 private:
  void do_synchronize() override { recorder_.synchronize_context(); }

  IStream* do_open_stream(void* borrowed) override {
    return new Stream(hardware_->context, static_cast<CUstream>(borrowed), bad_indices_,
                      graph_memory_);
  }

  IMemoryResource* memory_of_kind(MemoryKind kind) noexcept override {
    if (kind == MemoryKind::device) return &memory_;
    if (kind == MemoryKind::pinned) return &pinned_;
    return kind == MemoryKind::managed && managed_ ? &*managed_ : nullptr;
  }

  std::unique_ptr<const Hardware> hardware_;
  Memory memory_;
  Memory pinned_;
  std::optional<Memory> managed_;
  Transfer transfer_;
  Compute compute_;
  BadIndexPool bad_indices_;
  GraphMemory graph_memory_;
  Recorder recorder_;
};

class CudaBackend final : public plugin::Backend {
 public:
  using Backend::Backend;

 private:
  std::int32_t do_count_devices() override {
    gpu::call_driver(load_api);
    int count = 0;
    TENON_CU(cuDeviceGetCount, &count);
    return count;
  }

  IDevice* do_open_device(std::int32_t index) override {
    std::unique_ptr<Hardware> hardware;
    gpu::call_driver([&] { hardware = std::make_unique<Hardware>(index); });
    return new CudaDevice(std::move(hardware), host());
  }
};

}  // namespace
}  // namespace tenon::cuda

TENON_PLUGIN("cuda", tenon::cuda::CudaBackend)
