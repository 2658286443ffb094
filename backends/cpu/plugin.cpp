// The cpu backend: one synchronous device.
#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "compute/jobs.hpp"
#include "float_environment.hpp"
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
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr == end && count > 0) return count;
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

// Setting the floating-point environment would add a third to a small copy.
bool only_moves_bits(const auto& /*job*/) { return false; }
bool only_moves_bits(const FillJob& /*job*/) { return true; }
bool only_moves_bits(const CopyJob& job) {
  return job.source.dtype == job.destination.dtype && !job.clamp;
}

/// Runs each job at once, unless it names a recording.
class CpuOps final : public plugin::TransferOps, public plugin::ComputeOps, public IRecorder {
 public:
  explicit CpuOps(const ComputeContext& context) : context_(context) {}

  Status begin(IRecording** recording, Message* message) noexcept override {
    return plugin::guard(message, [&] { return *recording = new Recording(context_), Status::ok; });
  }

 private:
  template <class Job>
  bool submit(const Job& job, IStream* stream) {
    if constexpr (requires { run(context_, job); }) {
      if (declines(job)) return false;
      if (Recording* const recording = Recording::of(stream)) {
        record(*recording, recording->keep(job));
      } else if (only_moves_bits(job)) {
        run(context_, job);
      } else {
        const DefaultFloatEnvironment environment;
        run(context_, job);
      }
      return true;
    }
    return false;
  }

#define TENON_SUBMIT(Interface, method, Job) \
  bool try_##method(const Job& job) override { return submit(job, job.context.stream); }
  TENON_EACH_JOB(TENON_SUBMIT)
#undef TENON_SUBMIT
  bool try_copy(const CopyJob& job) override { return submit(job, job.stream); }
  bool try_fill(const FillJob& job) override { return submit(job, job.stream); }

  void do_upload(const ByteJob& job) override {
    copy_bytes(job, job.host, static_cast<Byte*>(job.memory) + job.byte_offset);
  }
  void do_download(const ByteJob& job) override {
    copy_bytes(job, static_cast<Byte*>(job.memory) + job.byte_offset, job.host);
  }

  void copy_bytes(const ByteJob& job, void* from, void* to) {
    const auto bytes = static_cast<std::int64_t>(job.bytes);
    const std::int64_t stride = 1;
    try_copy({.shape = {1, &bytes},
              .source = {DType::u8, from, 0, &stride},
              .destination = {DType::u8, to, 0, &stride},
              .stream = job.stream});
  }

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
        ops_({*settings.instructions.compute, *settings.instructions.products,
              *settings.instructions.quant, *settings.instructions.quantizers,
              *settings.instructions.attention, *settings.instructions.images,
              *settings.instructions.convolution, engine_, threads_, threads_.tuning()}) {
    offer_ops(ops_);
    offer<IRecorder>(ops_);
    offer<IParallel>(threads_);
  }

  IMemoryResource* memory() noexcept override { return &memory_; }
  ITransferOps* transfer() noexcept override { return &ops_; }

 private:
  HostMemory memory_;
  ThreadPool threads_;
  CopyEngine engine_;
  CpuOps ops_;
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
