// Up to rank 6, making, viewing and copying a tensor needs no heap allocation once it has been
// done.
#include <cstdlib>
#include <new>

#include "support/catch.hpp"
#include "tenon/tenon.hpp"

namespace {

thread_local int heap_allocations = 0;

}  // namespace

// Never inlined: GCC would take the `free` for a mismatch with `new`.
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++heap_allocations;
  return std::malloc(bytes != 0 ? bytes : 1);
}
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* const memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

namespace tenon::test {
namespace {

void work_on(const Shape& shape) {
  const Tensor tensor = empty(shape);
  const Tensor other = zeros(shape, DType::bf16);
  fill(tensor, 1);
  copy(tensor, other);
  copy(other.flip({0}), other);
  tensor.slice(0, 0, 2, 2).broadcast_to(shape).transpose(0, -1).contiguous().to(DType::i4);
  tensor.select(0, 1).unsqueeze(0).squeeze().reshape({-1}).bitcast(DType::u8).read_only().clone();
  tensor.view(shape).data<float>();
}

/// Of the heap, by repeats of the work. The memory that the device reserves must not grow either.
int steady_allocations(const Shape& shape) {
  for (int warm_up = 0; warm_up < 3; ++warm_up) work_on(shape);
  const std::uint64_t reserved = Device().memory_usage().reserved_bytes;
  const int before = heap_allocations;
  for (int round = 0; round < 20; ++round) work_on(shape);
  const int count = heap_allocations - before;
  CHECK(Device().memory_usage().reserved_bytes == reserved);
  return count;
}

}  // namespace

TEST_CASE("small tensors up to rank 6 need no heap allocation") {
  for (Shape shape{5}; shape.size() <= 6; shape.push_back(3)) {
    INFO(shape);
    CHECK(steady_allocations(shape) == 0);
  }
}

TEST_CASE("the count sees the core's allocations, which rank 7 needs") {
  const Shape shape{2, 2, 2, 2, 2, 2, 2};
  const int before = heap_allocations;
  empty(shape);
  CHECK(heap_allocations > before);
}

}  // namespace tenon::test
