#include "cuda_hip/driver.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <numeric>
#include <optional>

#include "cuda_hip/scopes.hpp"
#include "cuda_hip/stream.hpp"

namespace tenon::cuda_hip {
namespace {

class Kernel final : public gpu::Kernel {
 public:
  Kernel(Context context, const gpu::Program& program, const std::string& binary)
      : gpu::Kernel(program.group_size),
        context_(context),
        description_(program.description),
        operation_(api.launch_kernel.name() + (" of " + description_)) {
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    api.load_module(&module_, binary.c_str());
    const Result code = api.get_function.attempt(&function_, module_, program.entry.c_str());
    if (code != success) api.unload_module.attempt(module_);
    api.get_function.check(code);
  }

  ~Kernel() override {
    const ContextScope scope(context_);
    if (scope.has_failed() || is_in_graph_) return;
    const RelaxedCapture relaxed;
    api.unload_module.attempt(module_);
  }

  void launch(IStream& stream, std::uint32_t groups, std::span<void* const> buffers,
              std::span<const std::byte> arguments) override {
    // The driver only reads through these.
    std::array<void*, gpu::max_buffers + 1> parameters;
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      parameters.at(i) = const_cast<void**>(&buffers[i]);
    }
    parameters.at(buffers.size()) = const_cast<std::byte*>(arguments.data());
    const ProfilerRange range(description_.c_str());
    const InContext scope(context_);
    if (!is_in_graph_ && static_cast<Stream&>(stream).capture().id != 0) is_in_graph_ = true;
    const Result code =
        api.launch_kernel.attempt(function_, groups, 1, 1, group_size(), 1, 1, 0,
                                  Stream::handle_of(&stream), parameters.data(), nullptr);
    if (code != success) fail(code, operation_);
  }

 private:
  Context context_;
  std::string description_;
  std::string operation_;
  ModuleHandle module_ = nullptr;
  FunctionHandle function_ = nullptr;
  std::atomic<bool> is_in_graph_{false};  ///< The program's graph may go on using the module.
};

class Driver final : public gpu::Driver {
 public:
  Driver(const Backend& backend, const Hardware& hardware, IHost& host)
      : backend_(backend), hardware_(hardware), host_(host) {}

  gpu::Abilities abilities() const override {
    gpu::Abilities abilities = hardware_.abilities;
    abilities.has_compiler = compiler().has_value();
    return abilities;
  }

  int alignment_of(void* memory) const override {
    return static_cast<int>(std::gcd(reinterpret_cast<std::uintptr_t>(memory) % 16, 16U));
  }

  std::string_view prelude() const override { return Compiler::prelude(); }
  std::string identity() const override { return compiler().value().identity(); }

  std::unique_ptr<gpu::Kernel> compile(const gpu::Program& program,
                                       std::string* binary) const override {
    const ProfilerRange range("compile");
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
      try {
        gpu::call_driver([&] { compiler_ = backend_.find_compiler(hardware_); });
      } catch (const std::runtime_error& error) {
        const std::string warning =
            "GPU " + std::to_string(hardware_.index) +
            " has no kernels, so all but plain copies go through the host. " + error.what();
        host_.log(LogLevel::warn, warning.c_str());
      }
    });
    return compiler_;
  }

  const Backend& backend_;
  const Hardware& hardware_;
  IHost& host_;
  mutable std::once_flag has_searched_;
  mutable std::optional<Compiler> compiler_;
};

}  // namespace

std::unique_ptr<const gpu::Driver> make_driver(const Backend& backend, const Hardware& hardware,
                                               IHost& host) {
  return std::make_unique<Driver>(backend, hardware, host);
}

}  // namespace tenon::cuda_hip
