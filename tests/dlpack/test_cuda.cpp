// On the double of CUDA's driver, where work runs only when something waits for it.
#include "cuda/program.hpp"
#include "dlpack/producer.hpp"

namespace tenon::test {
namespace {

Tensor pinned_ints(Device gpu, const Ints& values) {
  Tensor tensor =
      empty({std::ssize(values)}, DType::i32, {}, gpu.memory_resource(MemoryKind::pinned));
  copy(from_values(values), tensor);
  return tensor;
}

void queue_two_ints(const void* from, void* to, CUstream stream) {
  check(cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to), reinterpret_cast<CUdeviceptr>(from), 8,
                      stream));
}

}  // namespace

TEST_CASE("a CUDA consumer sees the work that Tenon has queued") {
  const CudaProgram program(1);
  const bool names_its_stream = GENERATE(true, false);
  const int last = names_its_stream ? 3 : 4;
  const Tensor late = empty({3}, DType::i32, program.gpu);
  copy_async(pinned_ints(program.gpu, {1, 2, last}), late);

  const Tensor seen = pinned_ints(program.gpu, {0, 0});
  const Consumer consumer(late.slice(0, 1, 3), names_its_stream ? program.borrow() : Stream());
  CHECK(consumer.place() == Ints{kDLCUDA, 1});
  queue_two_ints(consumer.tensor.data, seen.data<int>(), program.stream);
  check(cuStreamSynchronize(program.stream));
  CHECK(seen.to_vector<int>() == Ints{2, last});
}

TEST_CASE("an export that is dropped under a CUDA consumer's queued work is not reused") {
  const CudaProgram program;
  const bool names_its_stream = GENERATE(true, false);
  const bool is_pinned = GENERATE(true, false);
  const auto make = [&](const Ints& values) {
    return is_pinned ? pinned_ints(program.gpu, values) : from_values(values, {2}, program.gpu);
  };
  const Tensor seen = pinned_ints(program.gpu, {0, 0});
  {
    const Consumer consumer(make({1, 2}), names_its_stream ? program.borrow() : Stream());
    queue_two_ints(consumer.tensor.data, seen.data<int>(), program.stream);
  }
  CHECK(make({8, 9}).to_vector<int>() == Ints{8, 9});
  check(cuStreamSynchronize(program.stream));
  CHECK(seen.to_vector<int>() == Ints{1, 2});
}

TEST_CASE("an export that is dropped during a capture is released after it") {
  CudaProgram program;
  const Stream stream = program.borrow();
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, 8));
  Producer producer(reinterpret_cast<void*>(address), {2});  // NOLINT(performance-no-int-to-ptr)
  producer.tensor.device = {kDLCUDA, 0};
  {
    const Consumer consumer(from_dlpack(&producer.managed));
    program.begin_capture();
  }
  CHECK(producer.deletions == 0);
  program.end_capture();
  program.gpu.synchronize();
  CHECK(producer.deletions == 1);
  check(cuMemFree(address));
}

TEST_CASE("Tenon sees the work that a CUDA producer has queued, and outlasts it") {
  const CudaProgram program;
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, 8));
  auto* const memory = reinterpret_cast<int*>(address);  // NOLINT(performance-no-int-to-ptr)
  const Tensor source = pinned_ints(program.gpu, {5, 6});
  queue_two_ints(source.data<int>(), memory, program.stream);

  Producer producer(memory + 1, {2}, {-1});
  producer.tensor.device = {kDLCUDA, 0};
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  const Tensor copied = empty({2}, DType::i32, program.gpu);
  copy(from_dlpack(&producer.managed, program.borrow()).flip({0}), copied);
  CHECK(producer.deletions == 0);
  CHECK(copied.to_vector<int>() == Ints{5, 6});
  program.gpu.synchronize();
  CHECK(producer.deletions == 1);
  check(cuMemFree(address));
}

}  // namespace tenon::test
