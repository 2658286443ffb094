// Tenon inside a CUDA program. These use only the driver's own API, so they run on a GPU too.
#include <tenon/ops.hpp>
#include <tenon/plugin/sdk.hpp>
#include <thread>

#include "gpu/tested_backend.hpp"
#include "program.hpp"
#include "support/catch.hpp"

namespace tenon::test {

const char* const tested_backend = "cuda";

namespace {

using enum DType;
using Ints = std::vector<int>;

void* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): CUDA's type.
}

CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, bytes));
  return address;
}

Tensor pinned(Device gpu, const Ints& values) {
  Tensor tensor = empty({std::ssize(values)}, i32, {}, gpu.memory_resource(MemoryKind::pinned));
  copy(from_values(values, tensor.shape()), tensor);
  return tensor;
}

class Allocator final : public plugin::MemoryResource {
 public:
  explicit Allocator(Device gpu) : MemoryResource(*gpu.backend_resource()->traits()) {}

  void deallocate(void* memory, std::uint64_t /*bytes*/, IWorkQueue* /*queue*/) noexcept override {
    live -= cuMemFree(address_of(memory)) == CUDA_SUCCESS ? 1 : 0;
  }

  int live = 0;

 private:
  Allocation do_allocate(const AllocationRequest& request) override {
    return ++live, Allocation{pointer_to(test::allocate(request.bytes))};
  }
};

}  // namespace

TEST_CASE("the caller's current context is left as it was") {
  const auto work = [] {
    const Tensor values = from_values<int>({1, 2}, {2}, device("cuda")).to(f16);
    const Stream stream(values.device());
    return copy_async(values, empty({2}, f32, values.device()), stream).wait(), current_context();
  };
  CHECK(work() == nullptr);
  int count = 0;
  check(cuDeviceGetCount(&count));
  const CudaProgram program(count - 1);
  CHECK(work() == program.context);
}

TEST_CASE("the program's own work on a borrowed stream is ordered with Tenon's") {
  const CudaProgram program;
  const Stream stream = program.borrow();
  CHECK(stream.native_handle() == program.stream);
  const Tensor source = full({4}, 7, i32, program.gpu);
  const Tensor destination = zeros({4}, i32, program.gpu);
  check(cuMemcpyAsync(address_of(destination.native(stream, Access::write).memory),
                      address_of(source.native(stream, Access::read).memory), 8, program.stream));
  fill(source, 9);
  CHECK(destination.to_vector<int>() == Ints{7, 7, 0, 0});
  const Event done = stream.record();
  CHECK(cuEventSynchronize(static_cast<CUevent>(done.native_handle())) == CUDA_SUCCESS);
}

TEST_CASE("a stream that means another on each thread is refused") {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the macro's.
  CHECK_THROWS_WITH(Stream::borrow(device("cuda"), CU_STREAM_PER_THREAD),
                    contains("another stream on each thread"));
}

TEST_CASE("a wrapped device pointer works at any alignment") {
  const CudaProgram program;
  const Tensor values = from_values<std::int16_t>({1, 2, 3, 4, 5, 6, 7, 8}, {8});
  const Tensor repeated = values.broadcast_to({1000, 8});
  const CUdeviceptr address = allocate(16'100);
  for (const int skipped : {0, 1, 2, 8, 16}) {
    INFO(skipped << " bytes in");
    const Tensor wrapped =
        wrap(pointer_to(address + skipped), repeated.shape(), i16, {.device = program.gpu});
    const std::uint64_t fallbacks = program.gpu.fallback_count();
    copy(repeated, wrapped);
    CHECK(wrapped.to(f32).to_vector<int>() == repeated.to_vector<int>());
    CHECK((program.gpu.fallback_count() != fallbacks) == (skipped == 1));
  }
  check(cuMemFree(address));
}

TEST_CASE("the program's allocator gets its memory back when the work is done") {
  const CudaProgram program;
  const auto allocator = std::make_shared<Allocator>(program.gpu);
  program.gpu.set_memory_resource(allocator);
  Tensor result = full({3}, 2.5F, f32, program.gpu).to(i32);
  program.gpu.set_memory_resource(nullptr);
  CHECK(result.to_vector<int>() == Ints{2, 2, 2});
  program.gpu.synchronize();
  CHECK(allocator->live == 1);
  result = {};
  CHECK(allocator->live == 0);
}

TEST_CASE("a graph replays uploads, kernels and downloads") {
  const Device gpu = device("cuda");
  const Tensor input = pinned(gpu, {1, 2, 3, 4});
  const Tensor output = pinned(gpu, {0, 0, 0, 0});
  const Tensor wide = empty({4}, i32, gpu);
  const Tensor narrow = empty({2, 2}, f16, gpu);
  const std::span<int> values = input.span<int>();
  const std::span<const int> results = output.span<const int>();
  CudaProgram program;
  const Stream stream = program.borrow();
  const auto step = [&] {
    const StreamScope scope(stream);
    copy_async(input, wide);
    copy(wide.view({2, 2}).transpose(), narrow);
    fill(narrow.select(0, 1).select(0, 1), 9);
    copy(narrow.view({4}), wide);
    return copy_async(wide, output);
  };
  step();
  program.begin_capture();
  const Event captured = step();
  CHECK(!captured.done());
  CHECK_THROWS_WITH(captured.wait(), contains("is being captured"));
  program.end_capture();
  captured.wait();
  for (const int first : {5, 6}) {
    values[0] = first;
    program.replay();
    CHECK(Ints(results.begin(), results.end()) == Ints{first, 3, 2, 9});
  }
}

TEST_CASE("a graph replays ops that take scratch memory, and reports a bad index") {
  const Device gpu = device("cuda");
  const Tensor table = arange(3, f32, gpu).unsqueeze(1).broadcast_to({3, 512}).contiguous();
  const Tensor ids = zeros({16}, i32, gpu);
  const Tensor rows = empty({16, 512}, f32, gpu);
  const Tensor products = empty({16, 16}, f32, gpu);
  const Tensor total = empty({}, f32, gpu);
  CudaProgram program;
  const Stream stream = program.borrow();
  const StreamScope scope(stream);
  gpu.synchronize();
  program.begin_capture();
  index_select(table, 0, ids, {.out = rows});
  linear(rows, rows, {}, {.out = products});
  sum(products.view({256, 1}).broadcast_to({256, 32}), {}, {.out = total});
  program.end_capture();
  fill(ids, 2);
  program.replay();
  CHECK(total.to_vector<int>() == Ints{4 * 512 * 256 * 32});
  fill(ids, 3);
  program.replay();
  CHECK_THROWS_WITH(stream.synchronize(), contains("index 3 is out of range"));
}

TEST_CASE("captured ops give the bits that they give outside a graph") {
  const Device gpu = device("cuda");
  const Tensor values = sin(arange(40'000, f32)).to(gpu);
  const Tensor totals = zeros({2}, f32, gpu);
  const auto add_up = [&] {
    sum(values, {}, {.out = totals.select(0, 0)});
    sum(values.slice(0, 8, 40'000), {}, {.out = totals.select(0, 1)});
  };
  add_up();
  const std::vector<float> expected = totals.to_vector<float>();
  for (int graph = 0; graph < 2; ++graph) {
    CudaProgram program;
    const StreamScope scope(program.borrow());
    fill(totals, 0);
    program.begin_capture();
    add_up();
    program.end_capture();
    program.replay();
    CHECK(totals.to_vector<float>() == expected);
  }
}

TEST_CASE("what would allocate, stage or wait is refused, and the capture goes on") {
  const Device gpu = device("cuda");
  const Tensor tensor = zeros({4}, i32, gpu);
  const Tensor other = zeros({4}, i32, gpu);
  const Tensor host = pinned(gpu, {1, 2, 3, 4});
  CudaProgram program;
  const Stream stream = program.borrow();
  const auto refused = [](const std::string& action) {
    return contains("a stream of cuda:0 is being captured into a graph, so Tenon cannot " + action);
  };
  program.begin_capture();
  {
    const StreamScope scope(stream);
    fill(tensor, 3);
    CHECK_THROWS_WITH(tensor.clone(), refused("allocate"));
    CHECK_THROWS_WITH(copy(tensor.flip({0}), tensor), refused("allocate"));
    CHECK_THROWS_WITH(copy(zeros({4}, i32), tensor), refused("stage"));
    CHECK_THROWS_WITH(tensor.to_vector<int>(), refused("stage"));
    CHECK_THROWS_WITH(copy(tensor, host), refused("wait for a transfer"));
    CHECK_THROWS_WITH(stream.record({.timed = true}), refused("record a timed event"));
  }
  CHECK_THROWS_WITH(stream.synchronize(), refused("wait for its work"));
  CHECK_THROWS_WITH(gpu.synchronize(), refused("wait for the device"));
  CHECK_THROWS_WITH(copy(tensor, other), refused("have another stream wait"));
  program.end_capture();
  program.replay();
  CHECK(tensor.to_vector<int>() == Ints(4, 3));
  CHECK(host.to_vector<int>() == Ints{1, 2, 3, 4});
}

TEST_CASE("work on other streams and threads leaves a capture intact") {
  const Device gpu = device("cuda");
  const Tensor tensor = zeros({4}, i32, gpu);
  CudaProgram program;
  const Stream stream = program.borrow();
  const auto unrelated = [&](DType dtype) {
    const Ints values = full({5000}, 2, i32, gpu).to(dtype).to_vector<int>();
    gpu.release_cached();
    return values == Ints(5000, 2);
  };
  program.begin_capture();
  fill(tensor, 3, stream);
  CHECK(unrelated(u8));
  bool is_right = false;
  std::thread([&] { is_right = unrelated(i8); }).join();
  CHECK(is_right);
  program.end_capture();
  program.replay();
  CHECK(tensor.to_vector<int>() == Ints(4, 3));
}

TEST_CASE("memory that earlier work still uses is not freed during a capture") {
  const Device gpu = device("cuda");
  const Tensor results = zeros({2, 4}, i32, gpu);
  const Tensor marked = zeros({1}, i32, gpu);
  CudaProgram program;
  const Stream stream = program.borrow();
  const StreamScope scope(stream);
  copy(full({4}, 1, f32, gpu), results.select(0, 0));  // Its source is now in the cache.
  bool is_deleted = false;
  const auto free = [&](void* memory) { is_deleted = cuMemFree(address_of(memory)) == 0; };
  Tensor lent = wrap(pointer_to(allocate(16)), {4}, i32, {.device = gpu, .deleter = free});
  fill(lent, 2);
  copy(lent, results.select(0, 1));

  program.begin_capture();
  fill(marked, 1);
  lent = {};
  gpu.release_cached();
  CHECK(!is_deleted);
  program.end_capture();
  CHECK(results.to_vector<int>() == Ints{1, 1, 1, 1, 2, 2, 2, 2});
  gpu.synchronize();
  CHECK(is_deleted);
}

TEST_CASE("handles may be made and dropped inside a capture") {
  const Device gpu = device("cuda");
  const Tensor memory = zeros({2, 4}, i32, gpu);
  void* const address = memory.native({}, Access::read).memory;
  CudaProgram program;
  fill(memory, 1, program.borrow());
  Stream earlier = program.borrow();
  const Tensor before = empty({4}, i32, gpu);
  fill(before, 4, earlier);

  program.begin_capture();
  earlier = {};
  fill(memory.select(0, 0), 2, program.borrow());
  copy(memory.select(0, 0), memory.select(0, 1), program.borrow());
  fill(wrap(address, {1}, i32, {.device = gpu}), 3, program.borrow());
  program.end_capture();

  CHECK(before.to_vector<int>() == Ints(4, 4));
  CHECK(memory.to_vector<int>() == Ints(8, 1));
  program.replay();
  CHECK(memory.to_vector<int>() == Ints{3, 2, 2, 2, 2, 2, 2, 2});
}

}  // namespace tenon::test
