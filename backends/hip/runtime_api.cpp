// The parameters and numbers here are those of hip_runtime_api.h in ROCm 6 and 7. Its headers are
// not needed, so any build of Tenon has this backend.
#include "runtime_api.hpp"

#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>

#include "library.hpp"
#include "platform/library.hpp"

namespace tenon::hip {
namespace {

using namespace cuda_hip;

constexpr unsigned host_portable = 0x1;
constexpr unsigned host_mapped = 0x2;
constexpr unsigned host_coherent =
    0x4000'0000;                      // Or an event's wait may not show what was written.
constexpr int copy_by_addresses = 4;  // hipMemcpyDefault

/// A `hipDeviceProp_tR0600`, whose layout is fixed since ROCm 6.0.
class Properties {
 public:
  /// Each field's offset.
  enum Field {
    name = 0,
    uuid = 256,
    memory_bytes = 288,
    shared_bytes = 296,
    warp_size = 308,
    max_threads = 320,
    compute_units = 388,
    is_integrated = 396,
    pci_bus = 584,
    pci_device = 588,
    pci_domain = 592,
    has_managed_memory = 652,
    has_host_atomics = 664,
    has_concurrent_managed_access = 676,
    target = 1160,
  };

  const char* text(Field field) const { return bytes_ + field; }

  template <class Number = int>
  Number number(Field field) const {
    Number value = 0;
    std::memcpy(&value, text(field), sizeof value);
    return value;
  }

 private:
  alignas(8) char bytes_[1472] = {};
};

/// The functions that only this file calls.
struct {
  const char* (*get_error_name)(Result);
  const char* (*get_error_string)(Result);
  Result (*get_last_error)();
  int version;
  Call<Properties*, int> get_properties;
  Call<int*> get_device;
  Call<int> set_device;
  Call<int, unsigned> enable_peer_access;
  Call<StreamHandle, int*> get_stream_device;
  Call<void*, const void*, std::size_t, int, StreamHandle> copy;
  Call<void*, int, const void*, int, std::size_t, StreamHandle> copy_from_peer;
} runtime;

int index_of(Context context) { return static_cast<int>(context); }

/// From ROCm 7, an event that is not ready leaves the program's own last error in place.
void forget_last_error(Result code) {
  if (code != not_ready || runtime.version < 70'000'000) runtime.get_last_error();
}

Result enter_device(Context context, Context* previous) {
  int current = 0;
  const Result code = runtime.get_device.attempt(&current);
  *previous = Context{current};
  return code != success || *previous == context ? code
                                                 : runtime.set_device.attempt(index_of(context));
}

Result leave_device(Context context, Context previous) {
  return previous == context ? success : runtime.set_device.attempt(index_of(previous));
}

Result get_stream_device(StreamHandle stream, Context* context) {
  int index = 0;
  const Result code = runtime.get_stream_device.attempt(stream, &index);
  *context = Context{index};
  return code;
}

Result copy_from_peer(void* to, Context to_device, const void* from, Context from_device,
                      std::size_t bytes, StreamHandle stream) {
  return runtime.copy_from_peer.attempt(to, index_of(to_device), from, index_of(from_device), bytes,
                                        stream);
}

void bind_adapters() {
  api.open_context.bind(
      "hipSetDevice",
      +[](Context* context, int index) { return *context = Context{index}, success; });
  api.enter_context.bind(runtime.set_device.name(), enter_device);
  api.leave_context.bind(runtime.set_device.name(), leave_device);
  api.enable_peer_access.bind(
      runtime.enable_peer_access.name(), +[](Context peer, unsigned flags) {
        return runtime.enable_peer_access.attempt(index_of(peer), flags);
      });
  api.get_stream_context.bind(runtime.get_stream_device.name(), get_stream_device);
  api.copy.bind(
      runtime.copy.name(), +[](void* to, const void* from, std::size_t bytes, StreamHandle stream) {
        return runtime.copy.attempt(to, from, bytes, copy_by_addresses, stream);
      });
  api.copy_from_peer.bind(runtime.copy_from_peer.name(), copy_from_peer);
  // HIP does not promise that queued launches outlive their module, so modules stay loaded.
  api.unload_module.bind(
      "hipModuleUnload", +[](ModuleHandle /*module*/) { return success; });
}

platform::Library load_runtime() try {
  std::vector<std::string> names;
  for (const int major : {7, 6}) {
    for (const std::string& name : linux_names("amdhip64", major)) names.push_back(name);
    names.push_back("amdhip64_" + std::to_string(major) + ".dll");
  }
  return platform::Library::find(names);
} catch (const std::runtime_error& error) {
  throw std::runtime_error(std::string("no HIP runtime of ROCm 6 or 7 is installed: ") +
                           error.what());
}

}  // namespace

int start_runtime() {
  const platform::Library library = load_runtime();
  const auto bind = [&]<class Entry>(Entry& call, const char* name) {
    call.bind(name, library.function<typename Entry::Pointer>(name));
  };
  runtime.get_error_name = library.function<decltype(runtime.get_error_name)>("hipGetErrorName");
  runtime.get_error_string =
      library.function<decltype(runtime.get_error_string)>("hipGetErrorString");
  runtime.get_last_error = library.function<decltype(runtime.get_last_error)>("hipGetLastError");
  api.name = "hip";
  api.pinned_flags = host_portable | host_mapped | host_coherent;
  api.describe = [](Result code) {
    return std::string(runtime.get_error_name(code)) + " (" + runtime.get_error_string(code) + ")";
  };
  api.forget_error = forget_last_error;

  Call<int*> get_version;
  bind(get_version, "hipRuntimeGetVersion");
  get_version(&runtime.version);
  bind(runtime.get_properties, "hipGetDevicePropertiesR0600");
  bind(runtime.get_device, "hipGetDevice");
  bind(runtime.set_device, "hipSetDevice");
  bind(runtime.enable_peer_access, "hipDeviceEnablePeerAccess");
  bind(runtime.get_stream_device, "hipStreamGetDevice");
  bind(runtime.copy, "hipMemcpyAsync");
  bind(runtime.copy_from_peer, "hipMemcpyPeerAsync");
  bind_adapters();

  bind(api.synchronize_context, "hipDeviceSynchronize");
  bind(api.can_access_peer, "hipDeviceCanAccessPeer");
  bind(api.get_memory_info, "hipMemGetInfo");
  bind(api.allocate, "hipMalloc");
  bind(api.allocate_managed, "hipMallocManaged");
  bind(api.allocate_pinned, "hipHostMalloc");
  bind(api.free, "hipFree");
  bind(api.free_pinned, "hipHostFree");
  bind(api.create_stream, "hipStreamCreateWithFlags");
  bind(api.destroy_stream, "hipStreamDestroy");
  bind(api.synchronize_stream, "hipStreamSynchronize");
  bind(api.wait_for_event, "hipStreamWaitEvent");
  bind(api.create_event, "hipEventCreateWithFlags");
  bind(api.destroy_event, "hipEventDestroy");
  bind(api.record_event, "hipEventRecord");
  bind(api.query_event, "hipEventQuery");
  bind(api.synchronize_event, "hipEventSynchronize");
  bind(api.get_elapsed_time, "hipEventElapsedTime");
  bind(api.load_module, "hipModuleLoadData");
  bind(api.get_function, "hipModuleGetFunction");
  bind(api.launch_kernel, "hipModuleLaunchKernel");
  bind(api.exchange_capture_mode, "hipThreadExchangeStreamCaptureMode");
  bind(api.get_capture_info, "hipStreamGetCaptureInfo_v2");
  bind(api.begin_capture, "hipStreamBeginCapture");
  bind(api.end_capture, "hipStreamEndCapture");
  bind(api.instantiate_graph, "hipGraphInstantiateWithFlags");
  bind(api.launch_graph, "hipGraphLaunch");
  bind(api.destroy_graph, "hipGraphDestroy");
  bind(api.destroy_executable, "hipGraphExecDestroy");
  bind(api.create_user_object, "hipUserObjectCreate");
  bind(api.release_user_object, "hipUserObjectRelease");
  bind(api.retain_user_object, "hipGraphRetainUserObject");

  // The first call starts the runtime.
  Call<int*> count_devices;
  bind(count_devices, "hipGetDeviceCount");
  int count = 0;
  count_devices(&count);
  return count;
}

Hardware describe_device(int index) {
  using enum Properties::Field;
  Properties properties;
  runtime.get_properties(&properties, index);
  Hardware hardware;
  hardware.description = properties.text(name);
  hardware.instruction_set = properties.text(target);
  std::memcpy(hardware.card.uuid, properties.text(uuid), sizeof hardware.card.uuid);
  hardware.card.pci_domain = properties.number(pci_domain);
  hardware.card.pci_bus = properties.number(pci_bus);
  hardware.card.pci_device = properties.number(pci_device);
  hardware.memory_bytes = properties.number<std::size_t>(memory_bytes);
  gpu::Abilities& abilities = hardware.abilities;
  abilities.has_f64 = true;
  abilities.compute_units = properties.number(compute_units);
  abilities.max_group_size = properties.number(max_threads);
  // HIP counts the threads of a launch in 32 bits.
  abilities.max_groups = std::numeric_limits<std::uint32_t>::max() / abilities.max_group_size;
  abilities.max_shared_bytes = properties.number<std::size_t>(shared_bytes);
  abilities.max_argument_bytes = 4096;
  hardware.warp_size = properties.number(warp_size);
  hardware.is_integrated = properties.number(is_integrated) != 0;
  hardware.has_managed_memory = properties.number(has_managed_memory) != 0;
  hardware.has_concurrent_managed_access = properties.number(has_concurrent_managed_access) != 0;
  hardware.has_host_atomics = properties.number(has_host_atomics) != 0;
  return hardware;
}

int runtime_version() { return runtime.version; }

}  // namespace tenon::hip
