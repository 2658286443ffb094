// What is HIP's own. The host code that it shares with cuda has its tests in tests/cuda.
#include <numeric>
#include <tenon/ops.hpp>
#include <tenon/plugin/identity.hpp>
#include <tenon/record.hpp>
#include <tenon/tenon.hpp>

#include "double/control.hpp"
#include "stress/sweep.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"

namespace tenon::test {
namespace {

using enum DType;
using namespace cuda_double;
using Ints = std::vector<int>;

bool works(Device gpu) { return full({2}, 7, i32, gpu).to(f16).to_vector<int>() == Ints{7, 7}; }

int current_device() {
  int index = -1;
  hipGetDevice(&index);
  return index;
}

}  // namespace

TEST_CASE("each GPU is listed with its properties and its kinds of memory") {
  const DeviceProperties& properties = device("hip:1").properties();
  CHECK(properties.description == std::string("Test double of HIP"));
  CHECK(properties.instruction_set == std::string("gfx90a:sramecc+:xnack-"));
  CHECK(properties.memory_bytes == device_bytes);
  CHECK(properties.compute_units == 4);
  CHECK(!device("hip:1").memory_resource(MemoryKind::managed)->traits()->needs_host_sync);
  CHECK(!device("hip:1").memory_resource(MemoryKind::pinned)->traits()->atomics);
  CHECK(device("hip:2").memory_resource(MemoryKind::managed) == nullptr);
  const CardId& card = *device("hip:1").extension<IIdentity>()->card_id();
  CHECK(Ints{card.uuid[0], card.uuid[15], card.pci_domain, card.pci_bus, card.pci_device} ==
        Ints{'b', 'b', 1, 0x41, 2});
}

TEST_CASE("teams of every size add up, in wavefronts of 64 and of 32") {
  for (const char* name : {"hip:0", "hip:2"}) {
    for (const int length : {7, 100, 500, 1000, 2000, 5000}) {
      INFO(name << ", rows of " << length);
      Ints values(length);
      std::iota(values.begin(), values.end(), 0);
      const Tensor rows = from_values(values, {length}, device(name)).broadcast_to({3, length});
      CHECK(sum(rows, {1}).to_vector<int>() == Ints(3, length * (length - 1) / 2));
      std::partial_sum(values.begin(), values.end(), values.begin());
      CHECK(cumsum(rows, 1).select(0, 2).to_vector<int>() == values);
    }
  }
}

TEST_CASE("the caller's current device is left as it was, and changed only where it must be") {
  CHECK(works(device("hip:1")));
  CHECK(current_device() == 0);
  hipSetDevice(1);
  const int changes = calls_of("hipSetDevice");
  CHECK(works(device("hip:1")));
  CHECK(calls_of("hipSetDevice") == changes);
  CHECK(works(device("hip:0")));
  CHECK(current_device() == 1);
  hipSetDevice(0);
}

TEST_CASE("a failure is named, and is not left for the program's hipGetLastError") {
  const Device gpu = device("hip");
  const Tensor held = zeros({4}, f32, gpu);
  CHECK_THROWS_WITH(empty({device_bytes}, u8, gpu),
                    contains("hipMalloc: hipErrorOutOfMemory (its description); the GPU has"));
  CHECK(hipGetLastError() == 0);
  CHECK(works(gpu));
}

TEST_CASE("asking about unfinished work leaves the program's own last error") {
  const Event event = Stream(device("hip")).record();
  CUdeviceptr memory = 0;
  REQUIRE(hipMalloc(&memory, 2 * device_bytes) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(!event.done());
  CHECK(hipGetLastError() == CUDA_ERROR_OUT_OF_MEMORY);
}

TEST_CASE("a program's stream can be borrowed and captured, on its own device alone") {
  const Device gpu = device("hip");
  const Tensor values = zeros({40'000}, i32, gpu);
  const Tensor total = sum(values);
  CUstream own = nullptr;
  REQUIRE(hipStreamCreateWithFlags(&own, CU_STREAM_NON_BLOCKING) == 0);
  CHECK_THROWS_WITH(Stream::borrow(device("hip:1"), own), contains("after hipSetDevice"));
  {
    const StreamScope scope(Stream::borrow(gpu, own));
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    hipStreamBeginCapture(own, CU_STREAM_CAPTURE_MODE_GLOBAL);
    sum(values, {}, {.out = total});
    hipStreamEndCapture(own, &graph);
    hipGraphInstantiateWithFlags(&executable, graph, 0);
    hipGraphDestroy(graph);
    fill(values, 2);
    hipGraphLaunch(executable, own);
    hipStreamSynchronize(own);
    CHECK(total.to_vector<int>() == Ints{80'000});
    hipGraphExecDestroy(executable);
  }
  hipStreamDestroy(own);
}

TEST_CASE("a replay is one launch of a graph") {
  const Device gpu = device("hip");
  const Tensor x = zeros({4}, i32, gpu);
  const Recording step = record(gpu, [&] { copy(x * 2 + 1, x); });
  const int kernels = calls_of("cuLaunchKernel");
  const int graphs = calls_of("cuGraphLaunch");
  step.replay();
  step.replay();
  CHECK(calls_of("cuLaunchKernel") == kernels);
  CHECK(calls_of("cuGraphLaunch") == graphs + 2);
  CHECK(x.to_vector<int>() == Ints(4, 3));
}

TEST_CASE("any call of HIP that makes or queues something may fail", "[.sweep]") {
  const Folder folder;
  const Fault fault{[](int successes) { fail_after(successes, CUDA_ERROR_OUT_OF_MEMORY); },
                    stop_failing};
  CHECK(sweep_jobs_for_leaks({device("hip:0"), device("hip:1"), folder.root(), 9}, fault,
                             live_objects) > 0);
}

}  // namespace tenon::test
