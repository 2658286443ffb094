// The driver itself, its devices, their contexts and their memory.
#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "model.hpp"

namespace cuda_double {
namespace {

/// It makes an address one that the processor refuses.
constexpr CUdeviceptr device_bit = CUdeviceptr{1} << 55;

thread_local CUcontext context_stack[8];
thread_local int context_depth = 0;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local char current_call[64];

bool are_peers(CUcontext one, CUcontext other) {
  return one != other && one->architecture == other->architecture;
}

CUresult allocate(CUdeviceptr* address, std::size_t bytes, Allocation::Kind kind) {
  require(bytes != 0, "no bytes");
  CUcontext context = current_context();
  const bool is_on_device = kind == Allocation::device;
  require(kind != Allocation::managed || bytes >> 50 == 0, "more than could ever be backed");
  void* memory = nullptr;
  if (bytes > device_bytes - (is_on_device ? context->used_bytes : 0) ||
      posix_memalign(&memory, 256, bytes) != 0) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  std::memset(memory, 0xCD, std::min<std::size_t>(bytes, 1 << 20));
  if (is_on_device) context->used_bytes += bytes;
  *address = reinterpret_cast<CUdeviceptr>(memory) | (is_on_device ? device_bit : 0);
  model().allocations[*address] =
      std::make_shared<Allocation>(Allocation{kind, context, bytes, {memory, std::free}});
  return CUDA_SUCCESS;
}

void release(CUdeviceptr address, bool is_pinned) {
  const auto entry = model().allocations.extract(address);
  require(!entry.empty(), "not the start of a live allocation");
  const Allocation& allocation = *entry.mapped();
  require((allocation.kind == Allocation::pinned) == is_pinned, "memory of another kind");
  require(allocation.context == current_context(), "memory of another context");
  require(entry.mapped().use_count() == 1, "queued work or a graph still uses the memory");
  if (allocation.kind == Allocation::device) allocation.context->used_bytes -= allocation.bytes;
}

int attribute_of(CUdevice_attribute attribute, const CUctx_st& device) {
  const int architecture = device.architecture;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 4;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return 0x7FFF'FFFF;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY: return 1;
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: return architecture >= 90 ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
      return static_cast<int>(&device - model().contexts.data()) + 1;
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED: return 0;
    default: misuse("an attribute that the double lacks");
  }
}

bool makes_or_queues(const std::string& function) {
  return std::ranges::any_of(
             std::array{"Alloc", "Create", "Launch", "Memcpy", "Memset", "Record", "WaitEvent",
                        "Matmul", "Execute"},
             [&](const char* word) { return function.find(word) != std::string::npos; }) &&
         !function.ends_with("Destroy");
}

const char* name_of(CUresult code) {
#define NAME(error) \
  case error: return #error
  switch (code) {
    NAME(CUDA_ERROR_DEINITIALIZED);
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
    NAME(CUDA_ERROR_INVALID_IMAGE);
    NAME(CUDA_ERROR_INVALID_VALUE);
    NAME(CUDA_ERROR_NO_DEVICE);
    NAME(CUDA_ERROR_OUT_OF_MEMORY);
    default: return nullptr;
  }
#undef NAME
}

}  // namespace

void misuse(const std::string& what) {
  static_cast<void>(std::fprintf(stderr, "CUDA misused in %s: %s\n", current_call, what.c_str()));
  std::abort();
}

Model& model() {
  static auto* const state = new Model;
  return *state;
}

CUcontext current_context() {
  return context_depth != 0 ? context_stack[context_depth - 1] : nullptr;
}

CUresult admit(std::string function, Needs needs) {
  function.erase(std::min(function.find("_v"), function.size()));
  static_cast<void>(std::snprintf(current_call, sizeof current_call, "%s", function.c_str()));
  Model& state = model();
  ++state.calls[function];
  if (state.has_shut_down) return CUDA_ERROR_DEINITIALIZED;
  require(needs < Needs::start || state.has_started, "cuInit has not been called");
  require(needs < Needs::context || current_context() != nullptr, "no context is current");
  require(needs < Needs::unsafe || state.captures == 0 ||
              capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
          "it would ruin a capture");
  if (const auto failure = state.failures.extract(function)) return failure.mapped();
  if (state.successes_left >= 0 && makes_or_queues(function) && state.successes_left-- == 0) {
    return state.any_failure;
  }
  return needs >= Needs::context ? current_context()->fault : CUDA_SUCCESS;
}

Reference resolve(CUdeviceptr address, std::size_t bytes, CUcontext context) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Reference reference{nullptr, reinterpret_cast<void*>(address & ~device_bit)};
  if (auto entry = model().allocations.upper_bound(address); entry != model().allocations.begin()) {
    const auto& [start, allocation] = *--entry;
    if (address - start < allocation->bytes) {
      require(address - start + bytes <= allocation->bytes, "bytes past an allocation's end");
      require(allocation->kind != Allocation::device || allocation->context == context,
              "memory of another device");
      reference.allocation = allocation;
    }
  }
  require(reference.allocation || (address & device_bit) == 0, "an address in no allocation");
  return reference;
}

void set_architecture(int device, int architecture) {
  model().contexts.at(device).architecture = architecture;
}

void fail_next(const std::string& function, CUresult code) {
  const std::lock_guard guard(model().mutex);
  model().failures[function] = code;
}

void fail_after(int successes, CUresult code) {
  const std::lock_guard guard(model().mutex);
  model().successes_left = successes;
  model().any_failure = code;
}

bool stop_failing() {
  const std::lock_guard guard(model().mutex);
  return std::exchange(model().successes_left, -1) < 0;
}

void fault_next_work(int device, CUresult code) {
  const std::lock_guard guard(model().mutex);
  model().contexts.at(device).coming_fault = code;
}

void shut_down() {
  const std::lock_guard guard(model().mutex);
  model().has_shut_down = true;
}

int calls_of(const std::string& function) {
  const std::lock_guard guard(model().mutex);
  return model().calls[function];
}

int driver_calls() {
  const std::lock_guard guard(model().mutex);
  int total = 0;
  for (const auto& [function, count] : model().calls) {
    if (function.starts_with("cu") && std::isupper(function[2]) != 0) total += count;
  }
  return total;
}

std::uint64_t pageable_bytes() {
  const std::lock_guard guard(model().mutex);
  return model().pageable_bytes;
}

std::size_t live_objects() {
  const std::lock_guard guard(model().mutex);
  return model().allocations.size() + model().streams.size() + model().events + model().descriptors;
}

}  // namespace cuda_double

using namespace cuda_double;

/// For a test that also runs on a real driver, and so looks this up.
extern "C" int double_calls_of(const char* function) { return calls_of(function); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has another style.

CUresult cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* /*status*/) {
  return call(__func__, Needs::nothing, [&] {
    require(version <= 12000, "CUDA 12.0's driver would refuse this version");
    require(flags == CU_GET_PROC_ADDRESS_LEGACY_STREAM, "other flags");
    void* const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    *function = dlsym(self, (std::string(symbol) + "_v2").c_str());
    if (*function == nullptr) *function = dlsym(self, symbol);
  });
}

CUresult cuGetErrorName(CUresult code, const char** name) {
  *name = name_of(code);
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char** description) {
  *description = name_of(code) != nullptr ? "its description" : nullptr;
  return *description != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags) {
  return call(__func__, Needs::nothing, [&] {
    require(flags == 0, "flags");
    model().has_started = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, Needs::nothing, [&] { *version = CUDA_VERSION; });
}

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, Needs::start, [&] { *count = static_cast<int>(model().contexts.size()); });
}

namespace {
// A device's handle need not be its index.
CUctx_st& context_of(CUdevice device) { return model().contexts.at(device - 100); }
}  // namespace

CUresult cuDeviceGet(CUdevice* device, int index) {
  return call(__func__, Needs::start, [&] { context_of(*device = index + 100); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return call(__func__, Needs::start, [&] {
    static_cast<void>(
        std::snprintf(name, length, "Test double of sm_%d", context_of(device).architecture));
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, Needs::start,
              [&] { *value = attribute_of(attribute, context_of(device)); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return call(__func__, Needs::start,
              [&] { std::memset(uuid->bytes, device, sizeof uuid->bytes); });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  return call(__func__, Needs::start, [&] { *bytes = device_bytes; });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return call(__func__, Needs::start,
              [&] { *can = are_peers(&context_of(device), &context_of(peer)) ? 1 : 0; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call(__func__, Needs::start, [&] { *context = &context_of(device); });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return call(__func__, Needs::start, [&] { *context = current_context(); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call(__func__, Needs::start, [&] {
    require(context != nullptr, "a null context");
    require(context_depth < std::ssize(context_stack), "contexts are pushed and not popped");
    context_stack[context_depth++] = context;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return call(__func__, Needs::start, [&] {
    require(context_depth != 0, "no context is current");
    *context = context_stack[--context_depth];
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return call(__func__, Needs::unsafe, [&] {
    require(flags == 0 && are_peers(current_context(), peer), "flags, or no peer");
    return current_context()->peers.insert(peer).second ? CUDA_SUCCESS
                                                        : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call(__func__, Needs::start, [&] { std::swap(*mode, capture_mode); });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return call(__func__, Needs::unsafe, [&] {
    *total = device_bytes;
    *free = device_bytes - current_context()->used_bytes;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return call(__func__, Needs::unsafe,
              [&] { return allocate(address, bytes, Allocation::device); });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned flags) {
  return call(__func__, Needs::unsafe, [&] {
    require(flags == CU_MEM_ATTACH_GLOBAL, "memory that not every stream may use");
    return allocate(address, bytes, Allocation::managed);
  });
}

CUresult cuMemHostAlloc(void** memory, std::size_t bytes, unsigned flags) {
  return call(__func__, Needs::unsafe, [&] {
    require((flags & CU_MEMHOSTALLOC_PORTABLE) != 0, "memory that not every context may use");
    CUdeviceptr address = 0;
    const CUresult code = allocate(&address, bytes, Allocation::pinned);
    if (code == CUDA_SUCCESS) *memory = resolve(address, bytes, nullptr).on_host;
    return code;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, Needs::unsafe, [&] { release(address, false); });
}

CUresult cuMemFreeHost(void* memory) {
  return call(__func__, Needs::unsafe,
              [&] { release(reinterpret_cast<CUdeviceptr>(memory), true); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
