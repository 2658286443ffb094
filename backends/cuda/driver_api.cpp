#include "driver_api.hpp"

#include <cudaTypedefs.h>
#include <nvtx3/nvToolsExt.h>

#include <cstring>
#include <stdexcept>
#include <string>

#include "platform/library.hpp"

// A function in the form that `version` gave it. None is later than 12.0, so the plugin runs on
// that driver whichever toolkit built it. These macros keep cuda.h from renaming it.
#define TENON_FIND(name, version) find<PFN_##name##_v##version>(#name, version)
#define TENON_BIND(call, name, version) \
  (call).bind(#name, find<PFN_##name##_v##version>(#name, version))

namespace tenon::cuda {
namespace {

using namespace cuda_hip;

static_assert(out_of_memory == CUDA_ERROR_OUT_OF_MEMORY && not_ready == CUDA_ERROR_NOT_READY &&
              peer_access_already_enabled == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED &&
              too_many_peers == CUDA_ERROR_TOO_MANY_PEERS &&
              capture_invalidated == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

/// The functions that only this file calls.
struct {
  PFN_cuGetProcAddress_v12000 look_up;
  PFN_cuGetErrorName_v6000 get_error_name;
  PFN_cuGetErrorString_v6000 get_error_string;
  Call<int*> get_version;
  Call<CUdevice*, int> get_device;
  Call<char*, int, CUdevice> get_name;
  Call<CUuuid*, CUdevice> get_uuid;
  Call<std::size_t*, CUdevice> get_memory_bytes;
  Call<int*, CUdevice_attribute, CUdevice> get_attribute;
  Call<int*, CUdevice, CUdevice> can_access_peer;
  Call<Context*, CUdevice> retain_context;
  Call<Context> push_context;
  Call<Context*> pop_context;
} driver;

template <class Pointer>
Pointer find(const char* name, int version) {
  void* function = nullptr;
  const CUresult code =
      driver.look_up(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (code != CUDA_SUCCESS) fail(code, "cuGetProcAddress");
  if (function == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
  return reinterpret_cast<Pointer>(function);
}

std::string describe_error(Result result) {
  const auto code = static_cast<CUresult>(result);
  const char* name = nullptr;
  const char* description = nullptr;
  if (driver.get_error_string != nullptr && driver.get_error_name(code, &name) == CUDA_SUCCESS &&
      driver.get_error_string(code, &description) == CUDA_SUCCESS) {
    return std::string(name) + " (" + description + ")";
  }
  // The toolkit's stand-in for linking cannot even name its error.
  if (code == CUDA_ERROR_STUB_LIBRARY) return "CUDA_ERROR_STUB_LIBRARY (this is no real driver)";
  return "CUDA error " + std::to_string(result);
}

nvtxDomainHandle_t nvtx_domain() {
  static auto* const handle = nvtxDomainCreateA("tenon");
  return handle;
}

void push_range(const char* name) {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(nvtx_domain(), &attributes);
}

/// The primary context is the one that CUDA's runtime uses too.
Result open_context(Context* context, int index) {
  CUdevice device = 0;
  const Result code = driver.get_device.attempt(&device, index);
  return code != success ? code : driver.retain_context.attempt(context, device);
}

// Asking for the current context first would save a call where it is this one, and cost one where,
// as in a program with no CUDA of its own, there is none.
Result enter_context(Context context, Context* /*previous*/) {
  return driver.push_context.attempt(context);
}

Result leave_context(Context context, Context /*previous*/) {
  return driver.pop_context.attempt(&context);
}

Result can_access_peer(int* can, int index, int peer_index) {
  CUdevice device = 0;
  CUdevice peer = 0;
  Result code = driver.get_device.attempt(&device, index);
  if (code == success) code = driver.get_device.attempt(&peer, peer_index);
  return code != success ? code : driver.can_access_peer.attempt(can, device, peer);
}

void bind_devices() {
  TENON_BIND(driver.get_version, cuDriverGetVersion, 2020);
  TENON_BIND(driver.get_device, cuDeviceGet, 2000);
  TENON_BIND(driver.get_name, cuDeviceGetName, 2000);
  TENON_BIND(driver.get_uuid, cuDeviceGetUuid, 11040);
  TENON_BIND(driver.get_memory_bytes, cuDeviceTotalMem, 3020);
  TENON_BIND(driver.get_attribute, cuDeviceGetAttribute, 2000);
  TENON_BIND(driver.can_access_peer, cuDeviceCanAccessPeer, 4000);
  TENON_BIND(driver.retain_context, cuDevicePrimaryCtxRetain, 7000);
  TENON_BIND(driver.push_context, cuCtxPushCurrent, 4000);
  TENON_BIND(driver.pop_context, cuCtxPopCurrent, 4000);
  api.open_context.bind(driver.retain_context.name(), open_context);
  api.enter_context.bind(driver.push_context.name(), enter_context);
  api.leave_context.bind(driver.pop_context.name(), leave_context);
  api.can_access_peer.bind(driver.can_access_peer.name(), can_access_peer);
}

void bind_work() {
  TENON_BIND(api.synchronize_context, cuCtxSynchronize, 2000);
  TENON_BIND(api.enable_peer_access, cuCtxEnablePeerAccess, 4000);
  TENON_BIND(api.get_memory_info, cuMemGetInfo, 3020);
  TENON_BIND(api.allocate, cuMemAlloc, 3020);
  TENON_BIND(api.allocate_managed, cuMemAllocManaged, 6000);
  TENON_BIND(api.allocate_pinned, cuMemHostAlloc, 2020);
  TENON_BIND(api.free, cuMemFree, 3020);
  TENON_BIND(api.free_pinned, cuMemFreeHost, 2000);
  TENON_BIND(api.copy, cuMemcpyAsync, 4000);
  TENON_BIND(api.copy_from_peer, cuMemcpyPeerAsync, 4000);
  TENON_BIND(api.create_stream, cuStreamCreate, 2000);
  TENON_BIND(api.destroy_stream, cuStreamDestroy, 4000);
  TENON_BIND(api.get_stream_context, cuStreamGetCtx, 9020);
  TENON_BIND(api.synchronize_stream, cuStreamSynchronize, 2000);
  TENON_BIND(api.wait_for_event, cuStreamWaitEvent, 3020);
  TENON_BIND(api.create_event, cuEventCreate, 2000);
  TENON_BIND(api.destroy_event, cuEventDestroy, 4000);
  TENON_BIND(api.record_event, cuEventRecord, 2000);
  TENON_BIND(api.query_event, cuEventQuery, 2000);
  TENON_BIND(api.synchronize_event, cuEventSynchronize, 2000);
  TENON_BIND(api.get_elapsed_time, cuEventElapsedTime, 2000);
  TENON_BIND(api.load_module, cuModuleLoadData, 2000);
  TENON_BIND(api.unload_module, cuModuleUnload, 2000);
  TENON_BIND(api.get_function, cuModuleGetFunction, 2000);
  TENON_BIND(api.launch_kernel, cuLaunchKernel, 4000);
  TENON_BIND(api.exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010);
  TENON_BIND(api.get_capture_info, cuStreamGetCaptureInfo, 11030);
  TENON_BIND(api.begin_capture, cuStreamBeginCapture, 10010);
  TENON_BIND(api.end_capture, cuStreamEndCapture, 10000);
  TENON_BIND(api.instantiate_graph, cuGraphInstantiateWithFlags, 11040);
  TENON_BIND(api.launch_graph, cuGraphLaunch, 10000);
  TENON_BIND(api.destroy_graph, cuGraphDestroy, 10000);
  TENON_BIND(api.destroy_executable, cuGraphExecDestroy, 10000);
  TENON_BIND(api.create_user_object, cuUserObjectCreate, 11030);
  TENON_BIND(api.release_user_object, cuUserObjectRelease, 11030);
  TENON_BIND(api.retain_user_object, cuGraphRetainUserObject, 11030);
}

}  // namespace

int start_driver() {
  api.name = "cuda";
  api.pinned_flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
  api.describe = describe_error;
  api.push_range = push_range;
  api.pop_range = [] { nvtxDomainRangePop(nvtx_domain()); };
  try {
    driver.look_up = platform::Library::find({"libcuda.so.1", "nvcuda.dll"})
                         .function<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("no NVIDIA driver for CUDA 12 or later is installed: ") +
                             error.what());
  }
  driver.get_error_name = TENON_FIND(cuGetErrorName, 6000);
  driver.get_error_string = TENON_FIND(cuGetErrorString, 6000);
  bind_devices();
  bind_work();

  Call<unsigned> initialise;
  Call<int*> count_devices;
  TENON_BIND(initialise, cuInit, 2000);
  TENON_BIND(count_devices, cuDeviceGetCount, 2000);
  initialise(0);
  int count = 0;
  count_devices(&count);
  return count;
}

Hardware describe_device(int index) {
  CUdevice device = 0;
  driver.get_device(&device, index);
  const auto attribute = [&](CUdevice_attribute name) {
    int value = 0;
    driver.get_attribute(&value, name, device);
    return value;
  };
  Hardware hardware;
  char name[256] = {};
  driver.get_name(name, sizeof name - 1, device);
  hardware.description = name;
  hardware.architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  hardware.instruction_set = "sm_" + std::to_string(hardware.architecture);
  CUuuid uuid{};
  driver.get_uuid(&uuid, device);
  std::memcpy(hardware.card.uuid, uuid.bytes, sizeof uuid.bytes);
  hardware.card.pci_domain = attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID);
  hardware.card.pci_bus = attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
  hardware.card.pci_device = attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID);
  driver.get_memory_bytes(&hardware.memory_bytes, device);
  gpu::Abilities& abilities = hardware.abilities;
  abilities.has_f64 = true;
  abilities.compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  abilities.max_group_size = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  abilities.max_groups = attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  abilities.max_shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  abilities.max_argument_bytes = 4096;  // Every card allows so many; there is no attribute.
  hardware.warp_size = 32;
  hardware.is_integrated = attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0;
  hardware.has_managed_memory = attribute(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY) != 0;
  hardware.has_concurrent_managed_access =
      attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0;
  hardware.has_host_atomics = attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) != 0;
  return hardware;
}

int driver_major() {
  int version = 0;
  driver.get_version(&version);
  return version / 1000;
}

}  // namespace tenon::cuda
