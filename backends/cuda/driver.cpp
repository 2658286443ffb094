#include "driver.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <numeric>
#include <optional>

#include "compiler.hpp"
#include "scopes.hpp"
#include "stream.hpp"

namespace tenon::cuda {
namespace {

class Kernel final : public gpu::Kernel {
 public:
  Kernel(CUcontext context, const gpu::Program& program, const std::string& binary)
      : gpu::Kernel(program.group_size),
        context_(context),
        description_(program.description),
        operation_("cuLaunchKernel of " + description_) {
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    TENON_CU(cuModuleLoadData, &module_, binary.c_str());
    const CUresult code = api.cuModuleGetFunction(&function_, module_, program.entry.c_str());
    if (code != CUDA_SUCCESS) api.cuModuleUnload(module_);
    check(code, "cuModuleGetFunction");
  }

  ~Kernel() override {
    const ContextScope scope(context_);
    if (scope.has_failed() || is_in_graph_) return;
    const RelaxedCapture relaxed;
    api.cuModuleUnload(module_);
  }

  void launch(IStream& stream, std::uint32_t groups, std::span<void* const> buffers,
              std::span<const std::byte> arguments) override {
    // The driver only reads through these.
    std::array<void*, gpu::max_buffers + 1> parameters;
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      parameters.at(i) = const_cast<void**>(&buffers[i]);
    }
    parameters.at(buffers.size()) = const_cast<std::byte*>(arguments.data());
    const NvtxRange range(description_.c_str());
    const InContext scope(context_);
    if (!is_in_graph_ && capture_of(Stream::handle_of(&stream)).id != 0) is_in_graph_ = true;
    check(api.cuLaunchKernel(function_, groups, 1, 1, group_size(), 1, 1, 0,
                             Stream::handle_of(&stream), parameters.data(), nullptr),
          operation_);
  }

 private:
  CUcontext context_;
  std::string description_;
  std::string operation_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  std::atomic<bool> is_in_graph_{false};  ///< The program's graph may go on using the module.
};

class Driver final : public gpu::Driver {
 public:
  Driver(const Hardware& hardware, IHost& host) : hardware_(hardware), host_(host) {}

  gpu::Abilities abilities() const override {
    const auto count = [&](CUdevice_attribute name) {
      return static_cast<std::uint32_t>(hardware_.attribute(name));
    };
    return {.has_compiler = compiler().has_value(),
            .has_f64 = true,
            .compute_units = count(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            .max_group_size = count(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            .max_groups = count(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
            .max_shared_bytes = count(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
            .max_argument_bytes = 4096};  // Every card allows so many; there is no attribute.
  }

  int alignment_of(void* memory) const override {
    return static_cast<int>(std::gcd(address_of(memory) % 16, 16U));
  }

  std::string_view prelude() const override { return Compiler::prelude(); }
  std::string identity() const override { return compiler().value().identity(); }

  std::unique_ptr<gpu::Kernel> compile(const gpu::Program& program,
                                       std::string* binary) const override {
    const NvtxRange range("compile");
    const std::string compiled = compiler().value().compile(program);
    if (binary != nullptr) *binary = compiled;
    return load(program, compiled);
  }

  std::unique_ptr<gpu::Kernel> load(const gpu::Program& program,
                                    const std::string& binary) const override {
    return std::make_unique<Kernel>(hardware_.context, program, binary);
  }

 private:
  const std::optional<Compiler>& compiler() const {
    std::call_once(has_searched_, [&] {
      int version = 0;
      TENON_CU(cuDriverGetVersion, &version);
      try {
        gpu::call_driver(
            [&] { compiler_ = Compiler::find(version / 1000, hardware_.architecture); });
      } catch (const std::runtime_error& error) {
        const std::string warning = "GPU " + std::to_string(hardware_.index) +
                                    " has no kernels, so all but plain copies go through the "
                                    "host. Install NVRTC: " +
                                    error.what();
        host_.log(LogLevel::warn, warning.c_str());
      }
    });
    return compiler_;
  }

  const Hardware& hardware_;
  IHost& host_;
  mutable std::once_flag has_searched_;
  mutable std::optional<Compiler> compiler_;
};

}  // namespace

std::unique_ptr<const gpu::Driver> make_driver(const Hardware& hardware, IHost& host) {
  return std::make_unique<Driver>(hardware, host);
}

}  // namespace tenon::cuda
