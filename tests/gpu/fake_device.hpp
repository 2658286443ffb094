// All that the planners need around them. It keeps their programs and launches, and runs nothing.
#pragma once

#include <cstring>
#include <vector>

#include "gpu/compute.hpp"
#include "gpu/stream.hpp"
#include "gpu/transfer.hpp"

namespace tenon::test {

class FakeDevice final : public gpu::Driver, public gpu::Stream, public IHost, public IScratch {
 public:
  struct Launch {
    template <class Arguments>
    Arguments as() const {
      Arguments result{};
      std::memcpy(&result, arguments.data(), arguments.size());
      return result;
    }

    /// Of a specialised kernel, or else 0.
    int constant(const std::string& name) const {
      const std::size_t at = kernel.find(' ' + name + '=');
      return at != std::string::npos ? std::stoi(kernel.substr(at + name.size() + 2)) : 0;
    }

    std::string kernel;  ///< Its description.
    std::uint32_t groups;
    std::size_t buffers;
    std::vector<std::byte> arguments;
  };

  explicit FakeDevice(gpu::CachePolicy policy) : kernels(*this, *this, "", policy) {}

  JobContext context() { return {this, this}; }

  /// `method` is that of a job family, or of `ITransferOps`.
  template <class Interface, class Job>
  void run(Status (Interface::*method)(const Job*, Message*) noexcept, const Job& job) {
    plugin::Reply reply;
    Status status{};
    if constexpr (std::is_same_v<Interface, ITransferOps>) {
      status = (transfer_.*method)(&job, reply.message());
    } else {
      status = (compute_.*method)(&job, reply.message());
    }
    if (status != Status::ok) reply.raise(status);
  }

  gpu::Abilities limits{true, true, 132, 1024, 1U << 30, 48 << 10, 4096};
  int alignment = 16;
  mutable std::vector<gpu::Program> programs;
  mutable std::vector<Launch> launches;
  mutable int live_kernels = 0;
  std::uint64_t scratch_bytes = 0;
  gpu::KernelCache kernels;

 private:
  struct Kernel final : gpu::Kernel {
    Kernel(const FakeDevice& owner, const gpu::Program& program)
        : gpu::Kernel(program.group_size), device(owner), description(program.description) {
      ++device.live_kernels;
    }
    ~Kernel() override { --device.live_kernels; }

    void launch(IStream& /*stream*/, std::uint32_t groups, std::span<void* const> buffers,
                std::span<const std::byte> arguments) override {
      device.launches.push_back(
          {description, groups, buffers.size(), {arguments.begin(), arguments.end()}});
    }

    const FakeDevice& device;
    std::string description;
  };

  struct Transfer final : gpu::Transfer {
    explicit Transfer(gpu::KernelCache& cache) : gpu::Transfer(cache) {}
    void copy_bytes(const gpu::ByteCopy& /*copy*/) override {}
    void do_upload(const ByteJob& /*job*/) override {}
    void do_download(const ByteJob& /*job*/) override {}
  };

  gpu::Abilities abilities() const override { return limits; }
  int alignment_of(void* /*memory*/) const override { return alignment; }
  std::string_view prelude() const override { return {}; }
  std::string identity() const override { return {}; }
  std::unique_ptr<gpu::Kernel> compile(const gpu::Program& program,
                                       std::string* /*binary*/) const override {
    return std::make_unique<Kernel>(*this, programs.emplace_back(program));
  }
  std::unique_ptr<gpu::Kernel> load(const gpu::Program& /*program*/,
                                    const std::string& /*binary*/) const override {
    return nullptr;
  }

  void* extension(const char* /*name*/, std::uint32_t /*version*/) noexcept override {
    return nullptr;
  }
  void check_indices(const std::function<void(void*)>& launch) override { launch(nullptr); }
  void do_synchronize() override {}
  IEvent* do_record(bool /*timed*/) override { return nullptr; }
  bool try_wait(IEvent& /*event*/) override { return false; }

  Status register_backend(IBackend* /*backend*/, Message* /*message*/) noexcept override {
    return Status::declined;
  }
  void log(LogLevel /*level*/, const char* /*text*/) noexcept override {}
  const char* cache_folder() noexcept override { return ""; }

  Status allocate(std::uint64_t bytes, void** handle, Message* /*message*/) noexcept override {
    scratch_bytes += bytes;
    *handle = this;
    return Status::ok;
  }

  gpu::Compute compute_{kernels};
  Transfer transfer_{kernels};
};

}  // namespace tenon::test
