// The hip backend: the shared host code on HIP's runtime and hiprtc.
#include <stdexcept>

#include "compiler.hpp"
#include "cuda_hip/backend.hpp"
#include "runtime_api.hpp"

namespace tenon::hip {
namespace {

class HipBackend final : public cuda_hip::Backend {
 public:
  using cuda_hip::Backend::Backend;

  int start_driver() override { return start_runtime(); }
  cuda_hip::Hardware describe(int index) const override { return describe_device(index); }

  cuda_hip::Compiler find_compiler(const cuda_hip::Hardware& hardware) const override try {
    return find_hiprtc(runtime_version(), hardware.instruction_set, hardware.warp_size);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("Install hiprtc: ") + error.what());
  }
};

}  // namespace
}  // namespace tenon::hip

TENON_PLUGIN("hip", tenon::hip::HipBackend)
