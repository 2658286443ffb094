// A complete backend: memory, and bytes up and down. The heap stands in for a device's memory, so
// replace malloc, free and memcpy with your driver's calls.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <tenon/plugin/sdk.hpp>

namespace {

constexpr std::uint64_t capacity = std::uint64_t{8} << 30;

class ExampleDevice final : public tenon::plugin::BasicDevice {
 public:
  // The default traits describe memory that the host cannot read: Tenon never follows a handle.
  ExampleDevice()
      : BasicDevice({.description = "The smallest backend", .memory_bytes = capacity},
                    {.backend = "example", .alignment = alignof(std::max_align_t)}) {}

 private:
  // Tenon caches what this returns, so it may be slow.
  tenon::Allocation do_allocate(const tenon::AllocationRequest& request) override {
    if (request.bytes > capacity) throw tenon::OutOfMemory("the device has only 8 GiB");
    return {.handle = std::malloc(request.bytes)};
  }

  // No queued work uses the memory any more.
  void deallocate(void* handle, std::uint64_t /*bytes*/,
                  tenon::IWorkQueue* /*queue*/) noexcept override {
    std::free(handle);
  }

  void do_upload(const tenon::ByteJob& job) override {
    std::memcpy(static_cast<char*>(job.memory) + job.byte_offset, job.host, job.bytes);
  }

  void do_download(const tenon::ByteJob& job) override {
    std::memcpy(job.host, static_cast<char*>(job.memory) + job.byte_offset, job.bytes);
  }
};

}  // namespace

TENON_PLUGIN("example", tenon::plugin::OneDevice<ExampleDevice>)
