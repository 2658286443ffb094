// A backend that gets every copy and op from Tenon's GPU kernels, by supplying a prelude and a
// driver.
#include <chrono>
#include <cstddef>
#include <cstring>
#include <gpu/compute.hpp>
#include <gpu/device.hpp>
#include <gpu/stream.hpp>
#include <gpu/transfer.hpp>
#include <numeric>
#include <vector>

#include "vendor.hpp"

namespace {

namespace gpu = tenon::gpu;

constexpr std::uint64_t capacity = std::uint64_t{8} << 30;

constexpr gpu::SourceFile prelude_file[] = {
#include "embedded/prelude.inc"
};

struct Kernel final : gpu::Kernel {
  Kernel(const gpu::Program& program, const std::string& binary)
      : gpu::Kernel(program.group_size), loaded(binary) {}

  void launch(tenon::IStream& /*stream*/, std::uint32_t groups, std::span<void* const> buffers,
              std::span<const std::byte> arguments) override {
    std::vector<std::byte> copied(arguments.begin(), arguments.end());
    std::vector<void*> pointers(buffers.begin(), buffers.end());
    pointers.push_back(copied.data());
    loaded.launch(groups, pointers.data());
  }

  vendor::Module loaded;
};

struct Driver final : gpu::Driver {
  gpu::Abilities abilities() const override {
    return {.has_compiler = true,
            .has_f64 = true,
            .compute_units = 1,
            .max_group_size = 1,
            .max_groups = 65535,
            .max_shared_bytes = gpu::min_shared_bytes,
            .max_argument_bytes = gpu::min_argument_bytes};
  }
  int alignment_of(void* memory) const override {
    return static_cast<int>(std::gcd(reinterpret_cast<std::uintptr_t>(memory), 16U));
  }
  std::string_view prelude() const override { return prelude_file[0].text; }
  std::string identity() const override { return vendor::compiler; }

  std::unique_ptr<gpu::Kernel> compile(const gpu::Program& program,
                                       std::string* binary) const override {
    const vendor::Compiled built = vendor::compile(program.text, program.entry);
    if (built.binary.empty())
      throw gpu::CompileError("compiling " + program.description, built.log);
    if (binary != nullptr) *binary = built.binary;
    return load(program, built.binary);
  }
  std::unique_ptr<gpu::Kernel> load(const gpu::Program& program,
                                    const std::string& binary) const override {
    return std::make_unique<Kernel>(program, binary);
  }
};

// This device finishes each call before it returns. examples/queued_backend has real queues.
struct Event final : tenon::plugin::Event {
  void do_wait() override {}
  bool is_done() override { return true; }
  double do_seconds_since(tenon::IEvent& earlier) override {
    return std::chrono::duration<double>(time - static_cast<Event&>(earlier).time).count();
  }

  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

struct Stream final : gpu::Stream {
  void do_synchronize() override {}
  tenon::IEvent* do_record(bool /*timed*/) override { return new Event; }
  bool try_wait(tenon::IEvent& /*event*/) override { return true; }

  void check_indices(const std::function<void(void*)>& launch) override {
    gpu::BadIndex bad{};
    launch(&bad);
    if (bad.extent != 0) gpu::throw_bad_index(bad);
  }
};

struct Memory final : tenon::plugin::MemoryResource {
  Memory() : MemoryResource({.backend = "kit", .alignment = alignof(std::max_align_t)}) {}

  tenon::Allocation do_allocate(const tenon::AllocationRequest& request) override {
    if (request.bytes > capacity) throw tenon::OutOfMemory("the device has only 8 GiB");
    return {.handle = std::malloc(request.bytes)};
  }
  void deallocate(void* handle, std::uint64_t /*bytes*/,
                  tenon::IWorkQueue* /*queue*/) noexcept override {
    std::free(handle);
  }
};

struct Transfer final : gpu::Transfer {
  explicit Transfer(gpu::KernelCache& kernels) : gpu::Transfer(kernels) {}

  void copy_bytes(const gpu::ByteCopy& copy) override {
    std::memcpy(static_cast<char*>(copy.destination) + copy.destination_offset,
                static_cast<char*>(copy.source) + copy.source_offset, copy.bytes);
  }
  void do_upload(const tenon::ByteJob& job) override {
    copy_bytes({job.host, 0, job.memory, job.byte_offset, job.bytes, job.stream});
  }
  void do_download(const tenon::ByteJob& job) override {
    copy_bytes({job.memory, job.byte_offset, job.host, 0, job.bytes, job.stream});
  }
};

class KitDevice final : public gpu::Device, tenon::plugin::Streams {
 public:
  explicit KitDevice(tenon::IHost& host)
      : gpu::Device("kit",
                    {.description = "A backend on the shared kernels",
                     .memory_bytes = capacity,
                     .native_dtypes = tenon::rules::low_bits(tenon::dtype_count)},
                    std::make_unique<Driver>(), host) {
    offer<tenon::IStreams>(*this);
    offer_ops(ops_);
  }

  tenon::IMemoryResource* memory() noexcept override { return &memory_; }
  tenon::ITransferOps* transfer() noexcept override { return &transfer_; }

 private:
  tenon::IStream* do_open_stream(void* borrowed) override {
    return borrowed == nullptr ? new Stream : nullptr;
  }

  Memory memory_;
  Transfer transfer_{kernels()};
  gpu::Compute ops_{kernels()};
};

struct KitBackend final : tenon::plugin::Backend {
  using Backend::Backend;
  tenon::IDevice* do_open_device(std::int32_t /*index*/) override { return new KitDevice(host()); }
};

}  // namespace

TENON_PLUGIN("kit", KitBackend)
