// Tenon inside a program that calls OpenCL itself.
#include <CL/cl.h>

#include <atomic>
#include <tenon/plugin/opencl.hpp>
#include <tenon/tenon.hpp>
#include <thread>

#include "gpu/tested_backend.hpp"
#include "support/catch.hpp"

namespace tenon::test {

const char* const tested_backend = "opencl";

namespace {

using Ints = std::vector<int>;

Device tested() { return device("opencl"); }
cl_context context() { return static_cast<cl_context>(tested().extension<IOpenCL>()->context()); }
cl_device_id id() { return static_cast<cl_device_id>(tested().extension<IOpenCL>()->device_id()); }
void ok(cl_int code) { REQUIRE(code == CL_SUCCESS); }

cl_command_queue queue_of(const Stream& stream) {
  return static_cast<cl_command_queue>(stream.native_handle());
}

/// Holds a stream's later work back.
class Gate {
 public:
  explicit Gate(const Stream& stream) : event_(clCreateUserEvent(context(), nullptr)) {
    ok(clEnqueueBarrierWithWaitList(queue_of(stream), 1, &event_, &barrier_));
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() {
    if (!is_open_) open();
    clReleaseEvent(event_);
    clReleaseEvent(barrier_);
  }

  void open(cl_int status = CL_COMPLETE) {
    clSetUserEventStatus(event_, status);
    is_open_ = true;
  }

 private:
  cl_event event_;
  cl_event barrier_ = nullptr;  // PoCL 3.1 aborts when a command fails whose event nobody holds.
  bool is_open_ = false;
};

void expect_refusal(cl_command_queue queue, const std::string& reason) {
  REQUIRE(queue != nullptr);
  CHECK_THROWS_AS(Stream::borrow(tested(), queue), std::invalid_argument);
  CHECK_THROWS_WITH(Stream::borrow(tested(), queue), contains(reason));
  ok(clReleaseCommandQueue(queue));
}

}  // namespace

TEST_CASE("a kernel of the user's runs in order on a borrowed queue") {
  const char* source =
      "kernel void twice(global int* data, long offset) { data[offset + get_global_id(0)] *= 2; }";
  cl_program program = clCreateProgramWithSource(context(), 1, &source, nullptr, nullptr);
  ok(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, "twice", nullptr);
  cl_command_queue queue = clCreateCommandQueue(context(), id(), 0, nullptr);
  const Tensor tensor = zeros({4}, DType::i32, tested());
  {
    const Stream borrowed = Stream::borrow(tested(), queue);
    CHECK(borrowed.native_handle() == queue);
    CHECK_THROWS_WITH(borrowed.record({.timed = true}), contains("CL_QUEUE_PROFILING_ENABLE"));

    const Gate gate(Stream::default_of(tested()));
    fill(tensor, 3);
    const Elements elements = tensor.slice(0, 1, 3).native(borrowed, Access::write);
    const std::size_t threads = 2;
    ok(clSetKernelArg(kernel, 0, sizeof(cl_mem), &elements.memory));
    ok(clSetKernelArg(kernel, 1, sizeof(cl_long), &elements.offset));
    ok(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &threads, nullptr, 0, nullptr, nullptr));
    CHECK(!borrowed.record().done());
  }
  CHECK(tensor.to_vector<int>() == Ints{3, 6, 6, 3});
  ok(clFinish(queue));
  ok(clReleaseCommandQueue(queue));
  ok(clReleaseKernel(kernel));
  ok(clReleaseProgram(program));
}

TEST_CASE("a queue of another context, or out of order, is refused") {
  cl_device_id device = id();
  cl_context other = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  expect_refusal(clCreateCommandQueue(other, device, 0, nullptr), "is of another context");
  ok(clReleaseContext(other));
  expect_refusal(
      clCreateCommandQueue(context(), device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr),
      "runs out of order");
}

TEST_CASE("a buffer of the user's is wrapped, even over memory that is not 16-byte aligned") {
  alignas(16) int memory[9] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
  cl_mem buffer = clCreateBuffer(context(), CL_MEM_USE_HOST_PTR, 32, memory + 1, nullptr);
  const Tensor tensor = wrap(buffer, {2, 4}, DType::i32, {.device = tested()});
  fill(tensor.select(0, 0), 9);
  CHECK(tensor.flip({0}).clone().to_vector<int>() == Ints{5, 6, 7, 8, 9, 9, 9, 9});
  CHECK_THROWS_WITH(wrap(buffer, {9}, DType::i32, {.device = tested()}).to_vector<int>(),
                    contains("download from opencl:0: clEnqueueReadBuffer: CL_INVALID_VALUE"));
  ok(clReleaseMemObject(buffer));
}

TEST_CASE("failed work is reported by the next wait, once") {
  for (const bool by_event : {false, true}) {
    const Stream stream(tested());
    const Tensor tensor = empty({4}, DType::i32, tested());
    Gate gate(stream);
    fill(tensor, 1, stream);
    const Event event = stream.record();
    gate.open(CL_OUT_OF_RESOURCES);
    CHECK_THROWS_WITH(by_event ? event.wait() : stream.synchronize(),
                      contains("opencl:0: queued work failed: clEnqueueNDRangeKernel: CL_"));
    stream.synchronize();
    fill(tensor, 2, stream);
    CHECK(tensor.to_vector<int>() == Ints{2, 2, 2, 2});
  }
}

TEST_CASE("timed events measure the device's clock") {
  const Stream stream(tested());
  const Event start = stream.record({.timed = true});
  start.wait();
  Gate gate(stream);
  const Event end = stream.record({.timed = true});
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  gate.open();
  CHECK(end.seconds_since(start) >= 0.015);
  CHECK(end.seconds_since(start) < 1000);  // Not in a smaller unit.
  CHECK(start.seconds_since(end) == -end.seconds_since(start));
}

TEST_CASE("pinned memory is transferred without blocking") {
  const Tensor pinned = full({4}, 7, {}, {}, tested().memory_resource(MemoryKind::pinned));
  const Tensor remote = full({4}, 5, {}, tested());
  const int* const first = pinned.data<int>();
  const Stream stream(tested());
  Gate gate(stream);
  const Event done = copy_async(remote, pinned, stream);
  CHECK((!done.done() && *first == 7));
  gate.open();
  done.wait();
  CHECK(*first == 5);
}

TEST_CASE("threads that share a kernel keep their own arguments") {
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&wrong, thread] {
      const StreamScope scope(thread % 2 == 0 ? Stream(tested()) : Stream());
      Ints expected;
      const Tensor tensor = empty({300}, DType::i32, tested());
      for (int i = 0; i < 300; ++i)
        fill(tensor.select(0, i), expected.emplace_back(i * 4 + thread));
      wrong += tensor.to_vector<int>() != expected;
    });
  }
  threads.clear();
  CHECK(wrong == 0);
}

}  // namespace tenon::test
