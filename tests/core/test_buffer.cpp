#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/helpers.hpp"

namespace tenon::test {
namespace {

static_assert(!std::is_copy_constructible_v<TensorBuffer>);
static_assert(!std::is_copy_assignable_v<TensorBuffer>);
static_assert(std::is_nothrow_move_constructible_v<TensorBuffer>);
static_assert(std::is_nothrow_move_assignable_v<TensorBuffer>);

bool is_full_of(const TensorBuffer& buffer, unsigned char byte) {
  const auto* const first = static_cast<const unsigned char*>(buffer.data());
  return std::all_of(first, first + buffer.storage_bytes(),
                     [&](unsigned char found) { return found == byte; });
}

bool holds_nothing(const TensorBuffer& buffer) {
  return buffer.empty() && buffer.storage_bytes() == 0 && buffer.aligned_size() == 0 &&
         buffer.data() == nullptr;
}

}  // namespace

TEST_CASE("a buffer reports its sizes, and is aligned to 64 bytes on the cpu", "[buffer]") {
  const TensorBuffer buffer(17, DType::f32);
  CHECK(buffer.dtype() == DType::f32);
  CHECK(buffer.size() == 17);
  CHECK_FALSE(buffer.empty());
  CHECK(buffer.storage_bytes() == 68);
  CHECK(buffer.alignment() == 64);
  CHECK(buffer.aligned_size() == 128);
  CHECK(buffer.device() == device("cpu"));
  CHECK(buffer.resource() == Device().memory_resource());
  CHECK(TensorBuffer(16, DType::f32).aligned_size() == 64);
  CHECK(TensorBuffer(5, DType::i4).storage_bytes() == 3);
  for (const std::size_t size : {1, 100, 5000, 300'000, 3'000'000}) {
    const TensorBuffer bytes(size, DType::u8);
    CHECK(reinterpret_cast<std::uintptr_t>(bytes.data()) % 64 == 0);
    CHECK(bytes.is_aligned());
  }
}

TEST_CASE("a buffer is zeroed, whatever its resource gives it", "[buffer]") {
  const auto heap = std::make_shared<HeapResource>();
  for (const DType dtype : all_dtypes) CHECK(is_full_of(TensorBuffer(33, dtype, heap), 0));
  CHECK(is_full_of(TensorBuffer(TensorBuffer::Uninitialized{}, 33, DType::u8, {}, heap), 0xFF));
  CHECK(ints(wrap(TensorBuffer(5, DType::i4, opaque()), {5})) == Ints(5, 0));
}

TEST_CASE("a buffer takes its alignment and device from its resource", "[buffer]") {
  MemoryTraits traits = host_memory_traits();
  traits.alignment = 4096;
  const auto pages = std::make_shared<HeapResource>(traits);
  const TensorBuffer buffer(10, DType::u8, pages);
  CHECK(buffer.resource() == pages);
  CHECK(buffer.alignment() == 4096);
  CHECK(buffer.aligned_size() == 4096);

  const TensorBuffer remote(10, DType::u8, opaque(1).memory_resource());
  CHECK(remote.device() == opaque(1));
  CHECK(remote.alignment() == 256);
  CHECK(remote.is_aligned());
  CHECK_FALSE(remote.traits().host_accessible);
}

TEST_CASE("a buffer is on the cpu if the owner of its memory cannot work on it", "[buffer]") {
  MemoryTraits traits = host_memory_traits();
  traits.kind = MemoryKind::pinned;
  traits.backend = opaque().backend().c_str();
  traits.device_accessible = false;
  const TensorBuffer buffer(10, DType::u8, std::make_shared<HeapResource>(traits));
  CHECK(buffer.device() == Device());
  CHECK(is_full_of(buffer, 0));
}

TEST_CASE("a buffer of size 0 allocates nothing", "[buffer]") {
  const auto heap = std::make_shared<HeapResource>();
  const TensorBuffer buffer(0, DType::f64, heap);
  CHECK(holds_nothing(buffer));
  CHECK(buffer.resource() == heap);
  CHECK(heap->allocations == 0);
  CHECK(holds_nothing(TensorBuffer()));
}

TEST_CASE("moving a buffer hands its memory over, and leaves it empty", "[buffer]") {
  const auto heap = std::make_shared<HeapResource>();
  std::vector<TensorBuffer> buffers;
  buffers.reserve(2);
  buffers.emplace_back(100, DType::u8, heap);
  const void* const memory = buffers[0].data();
  buffers.push_back(std::move(buffers[0]));
  CHECK(holds_nothing(buffers[0]));
  CHECK(buffers[1].data() == memory);

  buffers[0] = TensorBuffer(7, DType::u8, heap);
  CHECK(heap->live_bytes == 107);
  buffers[0] = std::move(buffers[1]);
  CHECK(heap->live_bytes == 100);
  CHECK(holds_nothing(buffers[1]));
  buffers.front() = std::move(buffers[0]);
  CHECK(buffers[0].data() == memory);
  buffers.clear();
  CHECK(heap->live_bytes == 0);
}

TEST_CASE("resize discards, does not initialise, and survives a failure", "[buffer]") {
  const auto heap = std::make_shared<HeapResource>();
  TensorBuffer buffer(10, DType::i16, heap);
  buffer.resize(30);
  CHECK(buffer.size() == 30);
  CHECK(buffer.dtype() == DType::i16);
  CHECK(is_full_of(buffer, 0xFF));
  CHECK(heap->live_bytes == 60);

  std::memset(buffer.data(), 7, buffer.storage_bytes());
  heap->capacity = 100;
  CHECK_OUT_OF_MEMORY("the heap is full", buffer.resize(1000));
  CHECK_OVERFLOWS("63 bits", buffer.resize(unlimited / 2));
  CHECK(buffer.size() == 30);
  CHECK(is_full_of(buffer, 7));

  buffer.resize(0);
  CHECK(holds_nothing(buffer));
  buffer.resize(4);
  CHECK(heap->live_bytes == 8);
}

TEST_CASE("a buffer wraps external memory", "[buffer]") {
  alignas(64) float values[4] = {1, 2, 3, 4};
  std::vector<void*> deleted;
  const Deleter deleter = [&](void* data) { deleted.push_back(data); };
  {
    TensorBuffer first = TensorBuffer::wrap(values, 4, DType::f32, deleter);
    TensorBuffer buffer = std::move(first);
    CHECK(buffer.data() == values);
    CHECK(buffer.storage_bytes() == 16);
    CHECK(buffer.resource() == nullptr);
    CHECK(buffer.is_aligned());
    CHECK_REFUSED("external", buffer.resize(2));
    CHECK(buffer.size() == 4);
    CHECK(deleted.empty());
  }
  CHECK_FALSE(TensorBuffer::wrap(values + 1, 3, DType::f32).is_aligned());
  CHECK(values[3] == 4);
  CHECK_REFUSED("null", TensorBuffer::wrap(nullptr, 4, DType::f32, deleter));
  CHECK_OVERFLOWS("63 bits", TensorBuffer::wrap(values, unlimited / 4, DType::f32, deleter));
  CHECK(deleted == std::vector<void*>{values});
}

TEST_CASE("a buffer whose size overflows is an error", "[buffer]") {
  const auto heap = std::make_shared<HeapResource>();
  CHECK_OVERFLOWS("f32", TensorBuffer(unlimited / 4 + 2, DType::f32, heap));
  CHECK(heap->allocations == 0);
}

}  // namespace tenon::test
