#include "driver.hpp"

#include <array>
#include <mutex>
#include <numeric>
#include <optional>

#include "compiler.hpp"
#include "scopes.hpp"
#include "stream.hpp"

namespace tenon::cuda {
namespace {

/// Its module stays loaded, because a program's graph may go on using it.
class Kernel final : public gpu::Kernel {
 public:
  Kernel(CUcontext context, const gpu::Program& program, const std::string& binary)
      : gpu::Kernel(program.group_size),
        context_(context),
        description_(program.description),
        operation_("cuLaunchKernel of " + description_) {
    const InContext scope(context_);
    const BesideCaptures relaxed;
    CUmodule module = nullptr;
    TENON_CU(cuModuleLoadData, &module, binary.c_str());
    TENON_CU(cuModuleGetFunction, &function_, module, program.entry.c_str());
  }

 private:
  void queue(IStream& stream, std::uint32_t groups, std::span<void* const> buffers,
             std::span<const std::byte> arguments) override {
    // The driver only reads through these.
    std::array<void*, gpu::most_buffers + 1> parameters;
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      parameters.at(i) = const_cast<void**>(&buffers[i]);
    }
    parameters.at(buffers.size()) = const_cast<std::byte*>(arguments.data());
    const Range range(description_.c_str());
    const InContext scope(context_);
    check(api.cuLaunchKernel(function_, groups, 1, 1, group_size(), 1, 1, 0,
                             Stream::handle_of(&stream), parameters.data(), nullptr),
          operation_);
  }

  CUcontext context_;
  std::string description_;
  std::string operation_;
  CUfunction function_ = nullptr;
};

class Driver final : public gpu::Driver {
 public:
  Driver(const Hardware& hardware, IHost& host) : hardware_(hardware), host_(host) {}

  gpu::Abilities abilities() const override {
    const auto count = [&](CUdevice_attribute name) {
      return static_cast<std::uint32_t>(hardware_.attribute(name));
    };
    return {.has_kernels = compiler().has_value(),
            .has_f64 = true,
            .largest_group = count(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            .compute_units = count(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
  }

  int alignment_of(void* memory) const override {
    return static_cast<int>(std::gcd(address_of(memory) % 16, 16U));
  }

  std::string_view prelude() const override { return Compiler::prelude(); }
  std::string identity() const override { return compiler().value().identity(); }

  std::unique_ptr<gpu::Kernel> compile(const gpu::Program& program,
                                       std::string* binary) const override {
    const Range range("compile");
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
        gpu::run_on_large_stack(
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
