// Up to rank 6, making, viewing and copying a tensor needs no heap allocation once it has been
// done.
#include "support/catch.hpp"
#include "support/heap.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

void work_on(const Shape& shape) {
  const Tensor tensor = empty(shape);
  const Tensor other = zeros(shape, DType::bf16);
  fill(tensor, 1);
  copy(tensor, other);
  copy(other.flip({0}), other);
  static_cast<void>(
      tensor.slice(0, 0, 2, 2).broadcast_to(shape).transpose(0, -1).contiguous().to(DType::i4));
  static_cast<void>(tensor.select(0, 1)
                        .unsqueeze(0)
                        .squeeze()
                        .reshape({-1})
                        .bitcast(DType::u8)
                        .read_only()
                        .clone());
  tensor.view(shape).data<float>();
}

/// Of the heap, by repeats of the work. The memory that the device reserves must not grow either.
std::int64_t steady_allocations(const Shape& shape) {
  for (int warm_up = 0; warm_up < 3; ++warm_up) work_on(shape);
  const std::uint64_t reserved = Device().memory_usage().reserved_bytes;
  const std::int64_t before = heap::allocations();
  for (int round = 0; round < 20; ++round) work_on(shape);
  const std::int64_t count = heap::allocations() - before;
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
  const std::int64_t before = heap::allocations();
  static_cast<void>(empty(shape));
  CHECK(heap::allocations() > before);
}

}  // namespace tenon::test
