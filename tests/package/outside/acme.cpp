// The least that a backend can be: memory, and bytes up and down.
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <tenon/plugin/sdk.hpp>

namespace {

tenon::MemoryTraits acme_traits() {
  tenon::MemoryTraits traits;
  traits.backend = "acme";
  traits.alignment = alignof(std::max_align_t);
  return traits;
}

class Memory final : public tenon::plugin::MemoryResource {
 public:
  Memory() : MemoryResource(acme_traits()) {}

  void deallocate(void* handle, std::uint64_t /*bytes*/,
                  tenon::IWorkQueue* /*queue*/) noexcept override {
    std::free(handle);
  }

 private:
  tenon::Allocation do_allocate(const tenon::AllocationRequest& request) override {
    return {.handle = std::malloc(request.bytes)};
  }
};

class Transfer final : public tenon::plugin::TransferOps {
  void do_upload(const tenon::ByteJob& job) override {
    std::memcpy(static_cast<char*>(job.memory) + job.byte_offset, job.host, job.bytes);
  }
  void do_download(const tenon::ByteJob& job) override {
    std::memcpy(job.host, static_cast<char*>(job.memory) + job.byte_offset, job.bytes);
  }
};

class Device final : public tenon::plugin::Device {
 public:
  Device() : tenon::plugin::Device({.description = "An outside device"}) {}

  tenon::IMemoryResource* memory() noexcept override { return &memory_; }
  tenon::ITransferOps* transfer() noexcept override { return &transfer_; }

 private:
  Memory memory_;
  Transfer transfer_;
};

class Acme final : public tenon::plugin::Backend {
 public:
  using Backend::Backend;

 private:
  tenon::IDevice* do_open_device(std::int32_t /*index*/) override { return &device_; }

  Device device_;
};

}  // namespace

TENON_PLUGIN("acme", Acme)
