#include "core/helpers.hpp"

#include <cstdlib>
#include <cstring>
#include <numeric>
#include <thread>

#include "platform/memory.hpp"
#include "support/errors.hpp"

namespace tenon::test {

void check_error(const std::string& type, const char* words, const char* expression,
                 const std::function<void()>& body) {
  const std::string error = error_of(body);
  INFO(expression);
  CHECK(error.substr(0, error.find(':')) == type);
  CHECK_THAT(error.substr(error.find(':') + 1), contains(words));
}

Device basic_ops() {
  DeviceRegistry::instance().load_plugin(TENON_BASIC_OPS_PLUGIN);
  return device("basic_ops");
}

Device opaque(int index) {
  DeviceRegistry::instance().load_plugin(TENON_OPAQUE_PLUGIN);
  return device("opaque:" + std::to_string(index));
}

Tensor counting(const Shape& shape, Device device) {
  Ints values(shape.numel());
  std::iota(values.begin(), values.end(), 0);
  return from_values(values, shape, device);
}

Ints ints(const Tensor& tensor) { return tensor.to_vector<int>(); }

void check_holds(const Tensor& tensor, const Shape& shape, const Ints& values) {
  CHECK(tensor.shape() == shape);
  CHECK(tensor.numel() == std::ssize(values));
  CHECK(ints(tensor) == values);
}

void on_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::thread> threads(count);
  for (int number = 0; number < count; ++number) threads[number] = std::thread(body, number);
  for (std::thread& thread : threads) thread.join();
}

Allocation HeapResource::do_allocate(const AllocationRequest& request) {
  const bool has_room = live_bytes + request.bytes <= capacity;
  void* const address =
      has_room ? platform::allocate_aligned(request.bytes, traits()->alignment) : nullptr;
  if (address == nullptr) throw OutOfMemory("the heap is full");
  live_bytes += request.bytes;
  ++allocations;
  return {std::memset(address, 0xFF, request.bytes)};
}

void HeapResource::deallocate(void* handle, std::uint64_t bytes, IWorkQueue* /*queue*/) noexcept {
  live_bytes -= bytes;
  platform::free_aligned(handle);
}

CapturedLog::CapturedLog() {
  set_log_handler([this](LogLevel level, std::string_view line) {
    levels.push_back(level);
    lines.emplace_back(line);
  });
}

CapturedLog::~CapturedLog() {
  set_log_handler(nullptr);
  set_log_level(LogLevel::warn);
}

void FreshMemory::reset() const {
  device_.set_memory_resource(nullptr);
  device_.set_memory_limit(unlimited);
  device_.release_cached();
}

std::uint64_t peak_bytes_of(const std::function<void()>& body) {
  const FreshMemory fresh;
  const auto tracker = std::make_shared<TrackingResource>(Device().memory_resource());
  Device().set_memory_resource(tracker);
  body();
  return tracker->stats().peak_bytes;
}

}  // namespace tenon::test
