// Has the real hiprtc compile each family of kernels for AMD's cards. It needs no GPU, and
// scripts/check-hip runs it.
#include <iostream>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>

#include "cuda/op_programs.hpp"
#include "gpu/source.hpp"
#include "hip/compiler.hpp"
#include "hip/runtime_api.hpp"

using namespace tenon;

namespace {

/// The backend finds every function of the runtime before it counts the devices, which may fail.
void bind_runtime() try { hip::start_runtime(); } catch (const std::runtime_error& error) {
  if (!std::string(error.what()).starts_with("hipGetDeviceCount: ")) throw;
  std::cout << error.what() << '\n';
}

}  // namespace

int main() try {
  bind_runtime();
  for (const auto& [target, wavefront] :
       {std::pair{"gfx90a", 64}, {"gfx942", 64}, {"gfx1100", 32}}) {
    const cuda_hip::Compiler compiler = hip::find_hiprtc(hip::runtime_version(), target, wavefront);
    // The ops' generic kernels take the most time, so only the first target gets them.
    const bool is_generic = target == std::string("gfx90a");
    for (const gpu::Program& program :
         test::every_program(is_generic ? std::numeric_limits<std::int64_t>::max() : 0)) {
      std::cout << compiler.identity() << ": " << program.description << std::endl;
      const std::string code =
          compiler.compile(gpu::with_prelude(program, program.group_size, compiler.prelude()));
      if (!code.starts_with("\177ELF") || code.find(program.entry + ".kd") == std::string::npos) {
        throw std::runtime_error("the result is no code object with that kernel");
      }
    }
  }
} catch (const gpu::CompileError& error) {
  std::cerr << error.what() << '\n' << error.log << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
