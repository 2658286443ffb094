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
#include "threads/thread_pool.hpp"

namespace tenon::cpu {
namespace {

std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

int count_setting(IHost& host, const std::string& name, int otherwise) {
  const std::string_view text = setting(name.c_str());
  int count = 0;
  if (std::from_chars(text.begin(), text.end(), count).ptr == text.end() && count > 0) return count;
  if (!text.empty())
    host.log(LogLevel::warn, (name + " is not a positive number, and is ignored").c_str());
  return otherwise;
}

/// Decided once, when the device opens.
struct Settings {
  static constexpr int max_threads = 1024;

  explicit Settings(IHost& host) {
    const std::string_view wanted = setting("TENON_CPU_ISA");
    instructions = choose_instruction_set(wanted);
    if (!wanted.empty() && wanted != instructions.name) {
      const std::string used = instructions.name;
      host.log(LogLevel::warn,
               ("TENON_CPU_ISA is not an instruction set of this machine; using " + used).c_str());
    }
    int& threads = machine.tuning.threads;
    threads = std::min(count_setting(host, "TENON_CPU_CORES", threads), max_threads);
    threads = std::min(count_setting(host, "TENON_NUM_THREADS", threads), threads);
  }

  DeviceProperties properties() const {
    DeviceProperties properties;
    properties.kind = DeviceKind::cpu;
    properties.description = machine.model.c_str();
    properties.instruction_set = instructions.name;
    properties.memory_bytes = machine.memory_bytes;
    properties.native_dtypes = rules::low_bits(dtype_count);
    properties.compute_units = machine.tuning.threads;
    return properties;
  }

  Machine machine = inspect_machine();
  InstructionSet instructions;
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
  bool try_quantized_linear(const QuantizedLinearJob& job) override {
    return try_run(context_, job);
  }
  bool try_dequantize(const DequantizeJob& job) override { return run(context_, job), true; }
  bool try_quantize(const QuantizeJob& job) override { return run(context_, job), true; }

  ComputeContext context_;
};

class CpuDevice final : public plugin::Device {
 public:
  explicit CpuDevice(const Settings& settings)
      : Device(settings.properties()),
        memory_(settings.machine.cache_line,
                static_cast<std::uint32_t>(settings.instructions.layout->vector_bytes)),
        threads_(settings.machine.tuning),
        engine_(settings.instructions, threads_),
        transfer_(engine_),
        compute_({*settings.instructions.compute, *settings.instructions.products,
                  *settings.instructions.quant, *settings.instructions.quantizers, engine_,
                  threads_, threads_.tuning()}) {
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
