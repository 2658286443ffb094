// The cpu backend: one synchronous device.
#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "compute/jobs.hpp"
#include "host_memory.hpp"
#include "layout/copy.hpp"
#include "machine.hpp"
#include "tenon/plugin/sdk.hpp"
#include "thread_pool.hpp"

namespace tenon::cpu {
namespace {

std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Decided once, when the device opens.
struct Settings {
  explicit Settings(IHost& host) : threads(machine.cpus) {
    const std::string_view wanted = setting("TENON_CPU_ISA");
    instructions = choose_instruction_set(wanted);
    if (!wanted.empty() && wanted != instructions.name) {
      const std::string used = instructions.name;
      host.log(LogLevel::warn,
               ("TENON_CPU_ISA is not an instruction set of this machine; using " + used).c_str());
    }
    const std::string_view text = setting("TENON_NUM_THREADS");
    int asked = 0;
    if (std::from_chars(text.begin(), text.end(), asked).ptr == text.end() && asked > 0) {
      threads = std::min(threads, asked);
    } else if (!text.empty()) {
      host.log(LogLevel::warn, "TENON_NUM_THREADS is not a positive number, and is ignored");
    }
  }

  DeviceProperties properties() const {
    DeviceProperties properties;
    properties.kind = DeviceKind::cpu;
    properties.description = machine.model.c_str();
    properties.instruction_set = instructions.name;
    properties.memory_bytes = machine.memory_bytes;
    properties.native_dtypes = rules::low_bits(dtype_count);
    properties.compute_units = threads;
    return properties;
  }

  Machine machine = inspect_machine();
  InstructionSet instructions;
  int threads;
};

class CpuTransfer final : public plugin::TransferOps {
 public:
  explicit CpuTransfer(CopyEngine& engine) : engine_(engine) {}

 private:
  void do_upload(const ByteJob& job) override {
    copy_bytes(job.host, static_cast<Byte*>(job.memory) + job.byte_offset, job.bytes);
  }
  void do_download(const ByteJob& job) override {
    copy_bytes(static_cast<Byte*>(job.memory) + job.byte_offset, job.host, job.bytes);
  }
  bool try_copy(const CopyJob& job) override {
    engine_.copy(job);
    return true;
  }
  bool try_fill(const FillJob& job) override {
    engine_.fill(job);
    return true;
  }

  void copy_bytes(void* from, void* to, std::int64_t bytes) {
    const std::int64_t stride = 1;
    engine_.copy({.shape = {1, &bytes},
                  .source = {DType::u8, from, 0, &stride},
                  .destination = {DType::u8, to, 0, &stride}});
  }

  CopyEngine& engine_;
};

class CpuCompute final : public plugin::ComputeOps {
 public:
  explicit CpuCompute(const ComputeContext& context) : context_(context) {}

 private:
  bool try_map(const MapJob& job) override { return run(context_, job), true; }
  bool try_reduce(const ReduceJob& job) override { return run(context_, job), true; }
  bool try_scan(const ScanJob& job) override { return run(context_, job), true; }
  bool try_top(const TopJob& job) override { return run(context_, job), true; }
  bool try_normalize(const NormalizeJob& job) override { return run(context_, job), true; }
  bool try_generate(const GenerateJob& job) override { return run(context_, job), true; }
  bool try_index(const IndexJob& job) override { return run(context_, job), true; }
  bool try_matmul(const MatmulJob& job) override { return run(context_, job), true; }

  ComputeContext context_;
};

class CpuDevice final : public plugin::Device {
 public:
  explicit CpuDevice(const Settings& settings)
      : Device(settings.properties()),
        memory_(settings.machine.cache_line,
                static_cast<std::uint32_t>(settings.instructions.layout->vector_bytes)),
        threads_(settings.threads),
        engine_(settings.instructions, threads_, settings.machine.last_cache_bytes),
        transfer_(engine_),
        compute_({*settings.instructions.compute, *settings.instructions.products,
                  *settings.instructions.quant, engine_, threads_,
                  settings.machine.last_cache_bytes}) {
    offer_ops(compute_);
    offer<IParallel>(threads_);
  }

  IMemoryResource* memory() noexcept override { return &memory_; }
  ITransferOps* transfer() noexcept override { return &transfer_; }

 private:
  HostMemory memory_;
  ThreadPool threads_;
  CopyEngine engine_;
  CpuTransfer transfer_;
  CpuCompute compute_;
};

class CpuBackend final : public plugin::Backend {
 public:
  using Backend::Backend;

 private:
  IDevice* do_open_device(std::int32_t /*index*/) override {
    return new CpuDevice(settings_.emplace(host()));
  }

  std::optional<Settings> settings_;
};

}  // namespace
}  // namespace tenon::cpu

TENON_PLUGIN("cpu", tenon::cpu::CpuBackend)
