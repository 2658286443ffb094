// Modules and launches. A block's threads run one after another, each until it ends or meets a
// barrier, so a missing barrier gives a wrong result every time.
#include <cuda_fp8.h>
#include <dlfcn.h>
#include <ucontext.h>

#include <bit>
#include <cfenv>
#include <cstring>
#include <string_view>
#include <utility>

#include "kernel_abi.hpp"
#include "model.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): what a CUmodule, and its one function, point to.
struct CUmod_st {
  CUcontext context;
  void* library;
};

namespace cuda_double {
namespace {

/// By the toolkit's own host versions of the instructions.
unsigned convert(const char* instruction, unsigned operand) {
  const std::string_view text = instruction;
  const auto value = std::bit_cast<float>(operand);
  if (text == "cvt.f32.f16 %0, %1;") {
    return std::bit_cast<unsigned>(__half2float(__half_raw{static_cast<unsigned short>(operand)}));
  }
  if (text == "cvt.rn.f16.f32 %0, %1;") return __half_raw(__float2half_rn(value)).x;
  if (text == "cvt.rn.bf16x2.f32 %0, %1, %1;") {
    return __nv_bfloat16_raw(__float2bfloat16_rn(value)).x * 0x10001U;
  }
  if (text == "cvt.rn.f16x2.e4m3x2 %0, %1;") {
    const __half2_raw pair =
        __nv_cvt_fp8x2_to_halfraw2(static_cast<__nv_fp8x2_storage_t>(operand), __NV_E4M3);
    return pair.x | unsigned{pair.y} << 16;
  }
  const bool is_e4m3 = text == "cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;";
  require(is_e4m3 || text == "cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;", instruction);
  return __nv_cvt_float2_to_fp8x2({value, value}, __NV_SATFINITE, is_e4m3 ? __NV_E4M3 : __NV_E5M2);
}

/// Not `swapcontext`, of which AddressSanitizer warns.
[[gnu::noinline]] void switch_context(ucontext_t& from, const ucontext_t& to) {
  volatile bool has_left = false;
  getcontext(&from);
  if (has_left) return;
  has_left = true;
  setcontext(&to);
}

/// One block of a launch. A fiber runs thread after thread, until one of them has to wait.
class Block {
 public:
  Block(const Entry& entry, void** arguments, unsigned threads)
      : entry_(entry), arguments_(arguments), threads_(threads) {}

  void run() {
    running = this;
    while (started_ < threads_) start_fiber();
    while (!waiting_.empty()) {
      require(finished_ == 0, "some of a block's threads never reach a barrier");
      for (Fiber* fiber : std::exchange(waiting_, {})) resume(*fiber);
    }
    running = nullptr;
  }

  static void wait_at_barrier() {
    Fiber& fiber = *running->current_;
    fiber.thread = running->entry_.machine->thread;
    running->waiting_.push_back(&fiber);
    switch_context(fiber.context, running->scheduler_);
  }

 private:
  struct Fiber {
    ucontext_t context;
    unsigned thread;
    char stack[64 << 10];
  };

  static void run_threads() {
    while (running->started_ < running->threads_) {
      running->entry_.machine->thread = running->started_++;
      running->entry_.run_thread(running->arguments_);
      ++running->finished_;
    }
  }

  void start_fiber() {
    static auto& fibers = *new std::deque<Fiber>;
    if (fibers.size() <= waiting_.size()) fibers.emplace_back();
    Fiber& fiber = fibers[waiting_.size()];
    getcontext(&fiber.context);
    fiber.context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    fiber.context.uc_link = &scheduler_;
    makecontext(&fiber.context, run_threads, 0);
    resume(fiber);
  }

  void resume(Fiber& fiber) {
    current_ = &fiber;
    entry_.machine->thread = fiber.thread;
    switch_context(scheduler_, fiber.context);
  }

  static inline Block* running = nullptr;

  const Entry& entry_;
  void** arguments_;
  unsigned threads_;
  unsigned started_ = 0;
  unsigned finished_ = 0;
  std::vector<Fiber*> waiting_;
  Fiber* current_ = nullptr;
  ucontext_t scheduler_{};
};

/// A launch's own copy of its arguments, with addresses that the host can use.
struct Launch {
  void operator()() {
    std::vector<void*> arguments;
    arguments.reserve(values.size());
    for (std::vector<char>& value : values) arguments.push_back(value.data());
    std::fenv_t callers{};
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);  // NOLINT(performance-no-int-to-ptr): the macro's.
    // Last first, since nothing may depend on their order.
    for (unsigned block = blocks; block-- > 0;) {
      *entry->machine = {0, block, blocks, Block::wait_at_barrier, convert};
      Block(*entry, arguments.data(), threads).run();
    }
    std::fesetenv(&callers);
  }

  void add_argument(const Parameter& parameter, const char* bytes) {
    char* const value = values.emplace_back(bytes, bytes + parameter.bytes).data();
    if (!parameter.is_pointer) return;
    CUdeviceptr address = 0;
    std::memcpy(&address, value, sizeof address);
    const Reference& memory = references.emplace_back(resolve(address, 1, current_context()));
    require(memory.allocation || address == 0, "a kernel is given pageable memory");
    std::memcpy(value, &memory.on_host, sizeof memory.on_host);
  }

  const Entry* entry;
  unsigned blocks;
  unsigned threads;
  std::vector<std::vector<char>> values{};
  std::vector<Reference> references{};
};

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has another style.

// An image is "sm_NN FILE", from nvrtc.cpp.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call(__func__, Needs::unsafe, [&] {
    static auto& modules = *new std::deque<CUmod_st>;
    const std::string_view text = static_cast<const char*>(image);
    const std::string target = "sm_" + std::to_string(current_context()->architecture) + ' ';
    require(!text.starts_with("sm_") || text.starts_with(target), "another architecture's code");
    void* const library =
        text.starts_with(target) ? dlopen(&text[target.size()], RTLD_NOW | RTLD_LOCAL) : nullptr;
    if (library == nullptr) return CUDA_ERROR_INVALID_IMAGE;
    *module = &modules.emplace_back(CUmod_st{current_context(), library});
    return CUDA_SUCCESS;
  });
}

// Launches that are already queued still run.
CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, Needs::unsafe, [&] {
    require(std::exchange(module->context, nullptr) == current_context(), "no live module");
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(__func__, Needs::unsafe, [&] {
    require(dlsym(module->library, name) != nullptr, "no such function");
    *function = reinterpret_cast<CUfunction>(module);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return call(__func__, Needs::context, [&] {
    const CUmod_st& module = *reinterpret_cast<CUmodule>(function);
    require(module.context == current_context(), "a function of another context");
    require(blocks != 0 && blocks >> 31 == 0 && threads != 0 && threads <= 1024, "a bad size");
    require(grid_y * grid_z * block_y * block_z == 1 && shared_bytes == 0 && extra == nullptr,
            "a kind of launch that the double lacks");
    Launch launch{static_cast<const Entry*>(dlsym(module.library, "entry")), blocks, threads};
    for (const Parameter* parameter = launch.entry->parameters; parameter->bytes != 0;
         ++parameter) {
      launch.add_argument(*parameter, static_cast<const char*>(*arguments++));
    }
    queue_of(stream)->add(std::move(launch));
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
