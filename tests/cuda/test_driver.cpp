// What only the double can show or cause. A case that is tagged as hidden needs a process of its
// own.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <tenon/ops.hpp>
#include <tenon/plugin/errors.hpp>
#include <tenon/plugin/identity.hpp>
#include <tenon/record.hpp>

#include "double/control.hpp"
#include "program.hpp"
#include "stress/sweep.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"

namespace tenon::test {
namespace {

using enum DType;
using namespace cuda_double;
using Ints = std::vector<int>;

bool works(Device gpu) { return full({2}, 7, i32, gpu).to(f16).to_vector<int>() == Ints{7, 7}; }

/// Small whole numbers, which start `skipped` elements into their memory.
Tensor counted(const Shape& shape, DType dtype, Device on, std::int64_t skipped = 0) {
  const Tensor all = (arange(skipped + shape.numel()) % 7 - 3).to(on, dtype);
  return all.slice(0, skipped, all.numel()).view(shape);
}

/// Checks the product against the cpu's, and returns how many calls of cuBLASLt it took.
template <class Product>
int blas_calls(Product product) {
  const int before = calls_of("cublasLtMatmul");
  CHECK(product(device("cuda")).template to_vector<int>() ==
        product(Device()).template to_vector<int>());
  return calls_of("cublasLtMatmul") - before;
}

/// The driver's calls in the second run of `work`.
template <class Work>
int warm_calls(Work work) {
  static_cast<void>(work());
  const int before = driver_calls();
  static_cast<void>(work());
  return driver_calls() - before;
}

Tensor square_product(Device on) {
  return matmul(counted({9, 9}, f32, on), counted({9, 9}, f32, on));
}

Tensor mixed_product(Device on) {
  return matmul(counted({9, 128}, f32, on), counted({128, 128}, bf16, on));
}

/// Equal scores, over values that are the same for every key.
auto attention_of(std::int64_t length, DType dtype = bf16) {
  return [=](Device on) {
    const Tensor zero = zeros({length, 8}, dtype, on);
    const Tensor values = counted({8}, dtype, on).broadcast_to({length, 8}).contiguous();
    return (scaled_dot_product_attention(zero, zero, values) + 3.5).to(i32);
  };
}

}  // namespace

TEST_CASE("each GPU is listed with its properties and its kinds of memory") {
  CHECK_THROWS_AS(device("cuda:3"), std::runtime_error);
  const DeviceProperties& properties = device("cuda:2").properties();
  CHECK(properties.description == std::string("Test double of sm_75"));
  CHECK(properties.instruction_set == std::string("sm_75"));
  CHECK(properties.memory_bytes == device_bytes);
  CHECK(properties.compute_units == 4);
  const CardId& card = *device("cuda:2").extension<IIdentity>()->card_id();
  CHECK(Ints{card.uuid[0], card.uuid[15], card.pci_bus} == Ints{102, 102, 3});
  const auto managed = [](const char* name) {
    return *device(name).memory_resource(MemoryKind::managed)->traits();
  };
  CHECK(!managed("cuda:0").needs_host_sync);
  CHECK(managed("cuda:2").needs_host_sync);
}

TEST_CASE("without concurrent access, the cpu waits for the GPU before it uses managed memory") {
  const Device gpu = device("cuda:2");
  const Tensor managed = full({4}, 3, i32, {}, gpu.memory_resource(MemoryKind::managed));
  const auto waits = [&](auto use) {
    const Tensor other = zeros({4}, i32, gpu);
    const Event unrelated = Stream::default_of(gpu).record();
    const int before = calls_of("cuStreamSynchronize");
    use();
    return calls_of("cuStreamSynchronize") > before && unrelated.done();
  };
  CHECK(waits([&] { CHECK(managed.at<const int>({0}) == 3); }));
  CHECK(waits([&] { CHECK(sum(managed).to_vector<int>() == Ints{12}); }));
  CHECK(waits([&] { CHECK(managed.clone().numel() == 4); }));
  CHECK(waits([&] { fill(managed, 1); }));
}

TEST_CASE("a forked child gets an error, and never calls the driver") {
  const Device gpu = device("cuda");
  Tensor inherited = zeros({4}, i32, gpu, gpu.backend_resource());
  const pid_t child = fork();
  if (child == 0) {
    const int calls = driver_calls();
    inherited = {};
    try {
      works(gpu);
    } catch (const DeviceLost&) {
      _exit(driver_calls() == calls && works(Device()) ? 0 : 1);
    }
    _exit(2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(works(gpu));
}

TEST_CASE("pageable memory passes through pinned memory, and pinned memory goes straight") {
  const Device gpu = device("cuda");
  const Tensor host = full({3'500'001}, 5, i32);
  const int copies = calls_of("cuMemcpyAsync");
  const std::uint64_t pageable = pageable_bytes();
  const Tensor remote = host.to(gpu);
  CHECK(calls_of("cuMemcpyAsync") == copies + 4);
  CHECK(std::ranges::equal(remote.to(Device()).span<const int>(), host.span<const int>()));
  CHECK(pageable_bytes() == pageable);

  const Tensor pinned = empty(host.shape(), i32, {}, gpu.memory_resource(MemoryKind::pinned));
  copy(remote, pinned);
  CHECK(calls_of("cuMemcpyAsync") == copies + 9);
}

TEST_CASE("a warm op is three calls of the driver: a push, a launch and a pop") {
  const Tensor source = zeros({4, 4}, f32, device("cuda"));
  CHECK(warm_calls([&] { return source.to(f16); }) == 3);
  CHECK(warm_calls([&] { return source + source; }) == 3);
  CHECK(warm_calls([&] { return matmul(source, source); }) == 3);
}

TEST_CASE("a stream whose handle was handed out is watched for captures") {
  const CudaProgram program;
  const Stream stream(program.gpu);
  const Tensor x = zeros({4}, f32, program.gpu);
  const StreamScope scope(stream);
  CHECK(warm_calls([&] { return x + x; }) == 3);
  auto* const handle = static_cast<CUstream>(stream.native_handle());
  CHECK(warm_calls([&] { return x + x; }) <= 10);
  check(cuStreamBeginCapture(handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK_THROWS_WITH(x + x, contains("is being captured"));
  CUgraph graph = nullptr;
  check(cuStreamEndCapture(handle, &graph));
  check(cuGraphDestroy(graph));
}

TEST_CASE("a token takes three calls of the driver for each launch, or three in all if replayed") {
  const Device gpu = device("cuda");
  const Tensor position = zeros({}, i32, gpu);
  const Tensor table = counted({5, 16}, f32, gpu);
  const Tensor weights = counted({16, 16}, f32, gpu);
  const Tensor cache = zeros({2, 8, 8}, f32, gpu);
  const Tensor token = zeros({1}, i64, gpu);
  const auto decode = [&] {
    Tensor x = index_select(table, 0, token);
    for (int layer = 0; layer < 3; ++layer) {
      const Tensor query = linear(rms_norm(x, {16}), weights).view({2, 1, 8});
      x += scaled_dot_product_attention(query, cache, cache, {.is_causal = true, .past = position})
               .view({1, 16});
    }
    return argmax(linear(x, table), 1, {.out = token});
  };
  const int before = calls_of("cuLaunchKernel");
  const int calls = warm_calls(decode);
  CHECK(calls <= 3 * (calls_of("cuLaunchKernel") - before) / 2);
  const Recording step = record(gpu, decode);
  CHECK(warm_calls([&] { return step.replay(), 0; }) == 3);
}

TEST_CASE("a replay is one launch of a graph, with cuBLASLt's products in it") {
  const Device gpu = device("cuda");
  const Tensor x = full({9, 9}, 1, f32).to(gpu);
  const Recording step = record(gpu, [&] { copy(matmul(x, x) + 1, x); });
  const auto counts = [] {
    return Ints{calls_of("cuGraphLaunch"), calls_of("cuLaunchKernel"), calls_of("cublasLtMatmul"),
                calls_of("cuMemcpyAsync"), calls_of("cuMemAlloc")};
  };
  Ints expected = counts();
  expected[0] += 2;
  step.replay();
  step.replay();
  CHECK(counts() == expected);
  CHECK(x.to_vector<int>() == Ints(81, 901));
}

TEST_CASE("peers copy directly, and other GPUs through the host") {
  const Tensor source = from_values<int>({1, 2, 3}, {3}, device("cuda:0"));
  for (const auto& [name, peer_copies] : {std::pair{"cuda:1", 1}, {"cuda:2", 0}}) {
    const int before = calls_of("cuMemcpyPeerAsync");
    CHECK(source.to(device(name)).to_vector<int>() == Ints{1, 2, 3});
    CHECK(calls_of("cuMemcpyPeerAsync") == before + peer_copies);
    CHECK(device(name).fallback_count(Fallback::peer_copy) == 1U - peer_copies);
  }

  const CudaProgram first(0);
  CUcontext second = CudaProgram(1).context;
  check(cuCtxEnablePeerAccess(second, 0));  // The program was first to enable this direction.
  CHECK(full({2}, 4, i32, device("cuda:1")).to(first.gpu).to_vector<int>() == Ints{4, 4});

  const auto managed = [](Device gpu) {
    return full({2}, gpu.index(), i32, gpu, gpu.memory_resource(MemoryKind::managed));
  };
  const Tensor destination = managed(first.gpu);
  copy(managed(device("cuda:1")), destination);
  CHECK(destination.to_vector<int>() == Ints{1, 1});
}

TEST_CASE("a graph's ops share its scratch memory, which passes on only when the graph is gone") {
  const Tensor values = zeros({40'000}, f32, device("cuda"));
  const Tensor total = sum(values);
  const auto allocations_of = [&](CudaProgram& program) {
    const StreamScope scope(program.borrow());
    const int before = calls_of("cuMemAlloc");
    program.begin_capture();
    for (int i = 0; i < 3; ++i) sum(values, {}, {.out = total});
    program.end_capture();
    return calls_of("cuMemAlloc") - before;
  };
  {
    CudaProgram first;
    CudaProgram second;
    CHECK(allocations_of(first) == 1);
    CHECK(allocations_of(second) == 1);
  }
  CudaProgram third;
  CHECK(allocations_of(third) == 0);
}

TEST_CASE("a stream of another GPU is refused") {
  const CudaProgram program(1);
  CHECK_THROWS_WITH(Stream::borrow(device("cuda:0"), program.stream),
                    contains("is of another device or context"));
}

TEST_CASE("running out of memory says what is free, and the device goes on") {
  const Device gpu = device("cuda:1");
  gpu.synchronize();
  gpu.release_cached();
  const Tensor held = empty({1 << 20}, u8, gpu);
  CHECK_THROWS_WITH(empty({device_bytes}, u8, gpu),
                    contains("cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY (its description); the GPU has "
                             "3071 MiB free of 3072 MiB"));
  CHECK(works(gpu));
  fail_next("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY);  // The cache is emptied, and it tries again.
  CHECK_NOTHROW(empty({12345}, u8, gpu));
}

TEST_CASE("a failing call is named, leaks nothing, and the device goes on") {
  const Device gpu = device("cuda");
  const auto settle = [&] {
    gpu.synchronize();
    Stream::default_of(gpu).record().wait();  // A stream keeps its latest event.
    gpu.release_cached();
    return live_objects();
  };
  const auto work = [&] {
    const Stream stream(gpu);
    const Tensor tensor = from_values<int>({1, 2}, {2}, gpu);
    const Event start = stream.record({.timed = true});
    fill(tensor, 3, stream);
    stream.record({.timed = true}).seconds_since(start);
    stream.synchronize();
  };
  work();
  const std::size_t objects = settle();
  for (const std::string function :
       {"cuCtxPushCurrent", "cuMemAlloc", "cuMemHostAlloc", "cuMemcpyAsync", "cuLaunchKernel",
        "cuStreamCreate", "cuStreamWaitEvent", "cuEventElapsedTime"}) {
    fail_next(function, CUDA_ERROR_INVALID_VALUE);
    const char* const user = function == "cuMemHostAlloc" ? "cpu:0" : "cuda:0";
    CHECK_THROWS_WITH(work(), contains(user) && contains(function) &&
                                  contains(": CUDA_ERROR_INVALID_VALUE (its description)"));
    settle();
    CHECK_NOTHROW(work());
    CHECK(settle() == objects);
  }
  for (const std::string function : {"cuEventCreate", "cuEventRecord", "cuStreamSynchronize"}) {
    fail_next(function, CUDA_ERROR_INVALID_VALUE);
    CHECK_THROWS_WITH(settle(), contains(function));
    CHECK(settle() == objects);
  }
}

TEST_CASE("a profiler sees each piece of work as a range") {
  const Device gpu = device("cuda");
  gpu.synchronize();
  gpu.release_cached();
  take_ranges();
  CHECK(works(gpu));
  const std::vector<std::string> ranges = take_ranges();
  for (const std::string name : {"allocate", "tenon_copy, generic", "download", "wait"}) {
    INFO(name);
    CHECK(std::ranges::count(ranges, "tenon: " + name) != 0);
  }
}

TEST_CASE("cuBLASLt takes products of one dtype, in the layouts that it has") {
  CHECK(blas_calls([](Device on) {
          return linear(counted({20, 6}, bf16, on, 1), counted({11, 6}, bf16, on),
                        counted({11}, bf16, on, 8));
        }) == 1);
  CHECK(blas_calls([](Device on) {
          return matmul(counted({3, 5, 9}, f16, on).transpose(),
                        counted({3, 5, 12}, f16, on).slice(2, 1, 11),
                        {.out = empty({3, 10, 9}, f32, on).transpose()});
        }) == 1);
  CHECK(blas_calls([](Device on) {
          return matmul(counted({2, 9, 3, 4}, f64, on).transpose(1, 2),
                        counted({2, 1, 4, 9}, f64, on));
        }) == 2);
}

TEST_CASE("Tenon's own kernels take the products that cuBLASLt does not") {
  const auto calls_with = [](std::int64_t rows, DType weights, std::int64_t step) {
    return blas_calls([=](Device on) {
      return matmul(counted({rows, 12}, f32, on).slice(1, 0, 6 * step, step),
                    counted({6, 9}, weights, on));
    });
  };
  CHECK(calls_with(9, f32, 1) == 1);
  CHECK(calls_with(8, f32, 1) == 0);
  CHECK(calls_with(9, bf16, 1) == 0);
  CHECK(calls_with(9, f32, 2) == 0);
  fail_next("cublasLtMatmulAlgoGetHeuristic", static_cast<CUresult>(15));  // Not supported.
  CHECK(calls_with(9, f32, 1) == 0);
  fail_next("cublasLtMatmul", static_cast<CUresult>(15));
  CHECK(calls_with(9, f32, 1) == 1);
  CHECK(
      blas_calls([](Device on) {
        return linear(counted({9, 8}, f32, on), counted({8, 8}, f32, on), counted({8}, f32, on, 2));
      }) == 0);  // The bias is aligned to 8 bytes.
  CHECK(device("cuda").fallback_count(Fallback::matmul) == 0);
}

TEST_CASE("a job passes to the next route when a library declines it") {
  fail_next("cublasLtMatmul", static_cast<CUresult>(15));
  CHECK(blas_calls(mixed_product) == 1);
#if HAS_CUDNN
  CHECK(blas_calls(attention_of(32)) == 0);
  fail_next("cudnnBackendExecute", CUDA_ERROR_NOT_SUPPORTED);
  CHECK(blas_calls(attention_of(32)) == 2);
  fail_next("cudnnBackendExecute", CUDA_ERROR_UNKNOWN);
  CHECK_THROWS_WITH(attention_of(32)(device("cuda")), contains("CUDNN_STATUS_EXECUTION_FAILED"));

  // A shape that it could not plan is not tried again, so its bits never change.
  fail_next("cudnnPlan", CUDA_ERROR_UNKNOWN);
  CHECK(blas_calls(attention_of(40)) + blas_calls(attention_of(40)) == 4);
  fail_next("cublasLtMatmulAlgoGetHeuristic", static_cast<CUresult>(15));
  CHECK(blas_calls(attention_of(40)) == 0);
#endif
  CHECK(device("cuda").fallback_count(Fallback::attention) == 0);
}

TEST_CASE("a card without tensor cores for bf16 keeps to Tenon's kernels") {
  const int before = calls_of("cublasLtMatmul") + calls_of("cudnnBackendExecute");
  static_cast<void>(mixed_product(device("cuda:2")));
  static_cast<void>(attention_of(32)(device("cuda:2")));
  CHECK(calls_of("cublasLtMatmul") + calls_of("cudnnBackendExecute") == before);
}

TEST_CASE("a variable switches routes off, and an unknown name gets a warning", "[.disable]") {
  std::vector<std::string> log;
  set_log_handler([&](LogLevel, std::string_view line) { log.emplace_back(line); });
  CHECK(blas_calls(square_product) == 1);
  CHECK(blas_calls(mixed_product) == 0);
  CHECK(blas_calls(attention_of(32)) == 2);
  CHECK(calls_of("cudnnCreate") == 0);
  set_log_handler({});
  REQUIRE(log.size() == 1);
  CHECK_THAT(log[0], contains(R"("cublas" is ignored; the names are all, cublaslt, )"));
}

TEST_CASE("a failure of cuBLASLt is named, and leaks nothing") {
  const Device gpu = device("cuda");
  square_product(gpu).to_vector<int>();
  const std::size_t objects = live_objects();
  for (const std::string function : {"cublasLtMatrixLayoutCreate", "cublasLtMatmul"}) {
    fail_next(function, static_cast<CUresult>(13));
    CHECK_THROWS_WITH(square_product(gpu), contains(function + ": CUBLAS_STATUS_EXECUTION_FAILED"));
  }
  square_product(gpu).to_vector<int>();
  CHECK(live_objects() == objects);
}

TEST_CASE("without the libraries there is one warning, and products stay on the GPU",
          "[.no_blas]") {
  std::vector<std::string> log;
  set_log_handler([&](LogLevel, std::string_view line) { log.emplace_back(line); });
  device("cuda").set_strict(true);
  CHECK(blas_calls(square_product) + blas_calls(square_product) == 0);
  CHECK(blas_calls(mixed_product) + blas_calls(attention_of(32)) == 0);
  set_log_handler({});
  REQUIRE(log.size() == 1);
  CHECK_THAT(log[0], contains("Install cuBLAS") && contains("libcublasLt.so.12"));
}

TEST_CASE("libraries that have dropped a card are not started on it", "[.volta]") {
  set_architecture(0, 70);
  const Device gpu = device("cuda");
  gpu.set_strict(true);
  CHECK(blas_calls(square_product) == (CUDA_VERSION < 13000 ? 1 : 0));
  const Tensor image = ones({1, 1, 2, 2}).to(gpu);
  CHECK(conv2d(image, image).item<float>() == 4);
  CHECK(calls_of("cudnnCreate") == 0);
}

TEST_CASE("auto takes the first GPU, and starts no context on the others", "[.auto]") {
  CHECK(device("auto").name() == "cuda:0");
  CHECK(calls_of("cuDevicePrimaryCtxRetain") == 1);
}

TEST_CASE("a fault loses its GPU alone", "[.fault]") {
  const Device lost = device("cuda:1");
  const Tensor tensor = zeros({4}, f32, lost);
  fault_next_work(1, CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK_THROWS_WITH(tensor.to_vector<int>(),
                    contains("cuda:1 is lost") && contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
  CHECK_THROWS_AS(works(lost), DeviceLost);
  CHECK(works(device("cuda:0")));
}

TEST_CASE("handles and queued work outlive the driver", "[.shutdown]") {
  const Device gpu = device("cuda");
  static const Stream stream(gpu);
  static const Tensor host = zeros({4}, f32, {}, gpu.memory_resource(MemoryKind::pinned));
  static const Tensor remote = empty({4}, f32, gpu, gpu.backend_resource());
  static const Event sent = copy_async(host, remote, stream);
  static const Tensor converted = remote.to(f16);
  CHECK(!sent.done());
  REQUIRE(std::atexit(shut_down) == 0);  // It runs before those are destroyed.
}

TEST_CASE("a driver that finds no GPU says so", "[.no_gpu]") {
  CHECK(works(Device()));
  CHECK(calls_of("cuGetProcAddress") == 0);
  fail_next("cuInit", CUDA_ERROR_NO_DEVICE);
  CHECK_THROWS_WITH(device("cuda"), contains("cuInit: CUDA_ERROR_NO_DEVICE"));
}

TEST_CASE("without NVRTC there is one warning, and kernels fall back", "[.no_nvrtc]") {
  std::vector<std::string> log;
  set_log_handler([&](LogLevel, std::string_view line) { log.emplace_back(line); });
  const Device gpu = device("cuda");
  CHECK(from_values<int>({1, 2}, {2}, gpu).clone().to_vector<int>() == Ints{1, 2});
  CHECK(log.empty());
  CHECK(works(gpu));
  set_log_handler({});
  CHECK(gpu.fallback_count() == 2);
  REQUIRE(log.size() == 1);
  CHECK_THAT(log[0], contains("GPU 0 has no kernels") && contains("libnvrtc.so.12"));
}

TEST_CASE("any call of the driver that makes or queues something may fail", "[.sweep]") {
  const Folder folder;
  const Setting setting{device("cuda:0"), device("cuda:1"), folder.root(), 9};
  const Fault fault{[](int successes) { fail_after(successes, CUDA_ERROR_OUT_OF_MEMORY); },
                    stop_failing};
  int count = sweep_jobs_for_leaks(setting, fault, live_objects);
  const auto use_libraries = [](const Setting& where) {
    const auto agrees = [&](auto work) {
      return work(where.device).template to_vector<int>() ==
             work(Device()).template to_vector<int>();
    };
    return agrees(mixed_product) && agrees(attention_of(32)) && agrees(attention_of(32, f16));
  };
  count += sweep_for_leaks({"use the libraries", use_libraries}, setting, fault, live_objects);
  CHECK(count > 8 * std::ssize(swept_jobs()));
}

}  // namespace tenon::test
