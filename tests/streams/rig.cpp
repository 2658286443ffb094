#include "streams/rig.hpp"

#include <algorithm>

namespace tenon::test {
namespace {

Simulator& register_simulator(const Features& features) {
  static Simulator* newest = nullptr;
  static int count = 0;
  newest = new Simulator("sim" + std::to_string(++count), features);
  DeviceRegistry::instance().register_backend(
      {.name = newest->name.c_str(), .attach = [](IHost* host, Message* message) noexcept {
         return newest->attach(host, message);
       }});
  return *newest;
}

}  // namespace

const QueuePtr& queue_of(const Stream& stream) {
  return static_cast<NativeStream*>(stream.native_handle())->queue;
}

Rig::Rig(const Features& features)
    : backend(register_simulator(features)),
      device(tenon::device(backend.name)),
      peer(tenon::device(backend.name + ":1")) {}

Rig::~Rig() {
  for (const Device each : {device, peer}) {
    const std::string error = error_of([&] { each.synchronize(); });
    if (!error.starts_with("DeviceLost")) CHECK(error == "no error");
  }
  for (const Device each : {device, peer}) each.release_cached();
  for (const std::string& misuse : backend.misuses()) FAIL_CHECK(misuse);
  for (const int owner : {0, 1, Block::pinned}) CHECK(backend.heap.live_bytes(owner) == 0);
  CHECK(backend.counts.live_streams == (backend.features.streams ? Simulator::device_count : 0));
}

Stream Rig::hold(const Stream& stream) const {
  backend.scheduler.set_held(*queue_of(stream), true);
  return stream;
}

void Rig::resume(const Stream& stream) const {
  backend.scheduler.set_held(*queue_of(stream), false);
}

bool Rig::is_held(const Stream& stream) const {
  return backend.scheduler.is_held(*queue_of(stream));
}

void Rig::launch(const Stream& stream, void* memory,
                 const std::function<void(int*)>& kernel) const {
  const BlockPtr block = backend.heap.find(memory, stream.device().index());
  backend.queue(Call::copy, *static_cast<NativeStream*>(stream.native_handle()),
                [block, kernel] { kernel(reinterpret_cast<int*>(block->bytes.data())); }, {block});
}

Tensor Rig::pinned(int value, std::int64_t count) const {
  return full({count}, value, DType::i32, Device(), device.memory_resource(MemoryKind::pinned));
}

int value_of(const Tensor& tensor) {
  const Ints values = tensor.to_vector<int>();
  const auto other = std::adjacent_find(values.begin(), values.end(), std::not_equal_to());
  if (other == values.end()) return values.at(0);
  throw std::logic_error("the tensor holds both " + std::to_string(other[0]) + " and " +
                         std::to_string(other[1]));
}

void* handle_of(const Tensor& tensor) {
  TensorDescription description;
  tensor.as_interface().describe(&description);
  return description.elements.memory;
}

}  // namespace tenon::test
