#include "cuda_hip/backend.hpp"

#include <optional>
#include <utility>

#include "cuda_hip/driver.hpp"
#include "cuda_hip/memory.hpp"
#include "cuda_hip/recorder.hpp"
#include "cuda_hip/scopes.hpp"
#include "cuda_hip/stream.hpp"
#include "cuda_hip/transfer.hpp"
#include "gpu/device.hpp"
#include "gpu/process.hpp"

namespace tenon::cuda_hip {
namespace {

DeviceProperties properties_of(const Hardware& hardware) {
  DeviceProperties properties;
  properties.kind = DeviceKind::gpu;
  properties.description = hardware.description.c_str();
  properties.instruction_set = hardware.instruction_set.c_str();
  properties.memory_bytes = hardware.memory_bytes;
  properties.native_dtypes = rules::low_bits(dtype_count);
  properties.compute_units = hardware.abilities.compute_units;
  return properties;
}

class Device final : public gpu::Device, plugin::Streams, IMemoryKinds {
 public:
  Device(const Backend& backend, std::unique_ptr<const Hardware> hardware, IHost& host)
      : gpu::Device(api.name, properties_of(*hardware), make_driver(backend, *hardware, host),
                    host),
        hardware_(std::move(hardware)),
        identity_(hardware_->card),
        memory_(*hardware_, MemoryKind::device),
        pinned_(*hardware_, MemoryKind::pinned),
        transfer_(*hardware_, kernels()),
        compute_(backend.make_compute(*hardware_, kernels())),
        bad_indices_(hardware_->context),
        recorder_(hardware_->context, bad_indices_, graph_memory_) {
    if (hardware_->has_managed_memory) managed_.emplace(*hardware_, MemoryKind::managed);
    offer_ops(*compute_);
    offer<IIdentity>(identity_);
    offer<IStreams>(*this);
    offer<IMemoryKinds>(*this);
    offer<IRecorder>(recorder_);
  }

  IMemoryResource* memory() noexcept override { return &memory_; }
  ITransferOps* transfer() noexcept override { return &transfer_; }

 private:
  void do_synchronize() override { recorder_.synchronize_context(); }

  IStream* do_open_stream(void* borrowed) override {
    return new Stream(hardware_->context, static_cast<StreamHandle>(borrowed), bad_indices_,
                      graph_memory_);
  }

  IMemoryResource* memory_of_kind(MemoryKind kind) noexcept override {
    if (kind == MemoryKind::device) return &memory_;
    if (kind == MemoryKind::pinned) return &pinned_;
    return kind == MemoryKind::managed && managed_ ? &*managed_ : nullptr;
  }

  std::unique_ptr<const Hardware> hardware_;
  plugin::Identity identity_;
  Memory memory_;
  Memory pinned_;
  std::optional<Memory> managed_;
  Transfer transfer_;
  std::unique_ptr<gpu::Compute> compute_;
  BadIndexPool bad_indices_;
  GraphMemory graph_memory_;
  Recorder recorder_;
};

}  // namespace

std::int32_t Backend::do_count_devices() {
  int count = 0;
  gpu::call_driver([&] { count = start_driver(); });
  return count;
}

IDevice* Backend::do_open_device(std::int32_t index) {
  std::unique_ptr<Hardware> hardware;
  gpu::call_driver([&] {
    hardware = std::make_unique<Hardware>(describe(index));
    hardware->index = index;
    const RelaxedCapture relaxed;
    api.open_context(&hardware->context, index);
  });
  return new Device(*this, std::move(hardware), host());
}

}  // namespace tenon::cuda_hip
