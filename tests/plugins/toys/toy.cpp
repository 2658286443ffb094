#include "toys/toy.hpp"

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "tenon/plugin/identity.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::test {
namespace {

/// A handle points at one of these, so a host that took it for the data would read the wrong bytes.
using Block = std::vector<std::byte>;

std::byte* bytes_of(void* handle) { return static_cast<Block*>(handle)->data(); }

/// Fills run late, on a thread of their own. Everything else waits for them.
class Queue final : public plugin::TransferOps {
 public:
  void wait() {
    const std::lock_guard guard(mutex_);
    if (filling_.joinable()) filling_.join();
  }

 private:
  void do_upload(const ByteJob& job) override {
    wait();
    std::memcpy(bytes_of(job.memory) + job.byte_offset, job.host, job.bytes);
  }

  void do_download(const ByteJob& job) override {
    wait();
    std::memcpy(job.host, bytes_of(job.memory) + job.byte_offset, job.bytes);
  }

  bool try_fill(const FillJob& job) override {
    const Elements& target = job.destination;
    if (target.dtype != DType::u8 || job.shape.rank != 1 || target.strides[0] != 1) return false;
    const std::lock_guard guard(mutex_);
    if (filling_.joinable()) filling_.join();
    filling_ = std::thread([first = bytes_of(target.memory) + target.offset, value = job.value[0],
                            count = static_cast<std::size_t>(job.shape.extents[0])] {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      std::memset(first, value, count);
    });
    return true;
  }

  std::mutex mutex_;
  std::thread filling_;
};

class Memory final : public plugin::MemoryResource {
 public:
  Memory(const char* backend, std::int32_t index, Queue& queue)
      : MemoryResource({.backend = backend, .device_index = index}), queue_(&queue) {}

  void deallocate(void* handle, std::uint64_t /*bytes*/, IWorkQueue* /*queue*/) noexcept override {
    queue_->wait();
    delete static_cast<Block*>(handle);
  }

 private:
  Allocation do_allocate(const AllocationRequest& request) override {
    return {.handle = new Block(request.bytes)};
  }

  Queue* queue_;
};

class ToyDevice final : public plugin::Device {
 public:
  ToyDevice(const Toy& toy, std::int32_t index)
      : Device({.kind = toy.kind}),
        memory_(toy.name, index, queue_),
        identity_({.pci_bus = index}) {
    if (toy.kind == DeviceKind::gpu) offer<IIdentity>(identity_);
  }

  IMemoryResource* memory() noexcept override { return &memory_; }
  ITransferOps* transfer() noexcept override { return &queue_; }

 private:
  void do_synchronize() override { queue_.wait(); }

  Queue queue_;
  Memory memory_;
  plugin::Identity identity_;
};

class ToyBackend final : public plugin::Backend {
 public:
  ToyBackend(const Toy& toy, IHost& host) : Backend(host), toy_(toy) {
    if (toy.flaw == Flaw::throws_while_registering) throw std::runtime_error("no licence");
  }

 private:
  std::int32_t do_count_devices() override {
    if (std::getenv("TOY_VERBOSE") != nullptr) host().log(LogLevel::warn, "driver started");
    if (toy_.flaw == Flaw::no_driver) throw std::runtime_error("the driver is too old");
    return toy_.flaw == Flaw::no_devices ? 0 : 2;
  }

  IDevice* do_open_device(std::int32_t index) override {
    if (toy_.flaw == Flaw::first_device_is_busy && index == 0) throw std::runtime_error("in use");
    return &devices_.emplace_back(toy_, index);
  }

  Toy toy_;
  std::deque<ToyDevice> devices_;
};

}  // namespace

Status attach_toy(const Toy& toy, IHost& host, Message* message) noexcept {
  if (toy.flaw == Flaw::registers_nothing) return Status::ok;
  return plugin::guard(message,
                       [&] { return host.register_backend(new ToyBackend(toy, host), message); });
}

}  // namespace tenon::test
