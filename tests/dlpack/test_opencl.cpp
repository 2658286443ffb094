#include <CL/cl.h>

#include <tenon/plugin/opencl.hpp>

#include "dlpack/producer.hpp"

namespace tenon::test {

TEST_CASE("an OpenCL buffer travels as its handle and a byte_offset") {
  const Tensor whole = from_values<int>({1, 2, 3, 4}, {4}, device("opencl"));
  const Consumer consumer(whole.slice(0, 2, 4));
  CHECK(consumer.place() == Ints{kDLOpenCL, 0});
  CHECK(consumer.tensor.data == whole.native({}, Access::read).memory);
  CHECK(consumer.tensor.byte_offset == 8);

  Producer producer(consumer.tensor.data, {2});
  producer.tensor.device = {kDLOpenCL, 0};
  producer.tensor.byte_offset = 4;
  CHECK(from_dlpack(&producer.managed).to_vector<int>() == Ints{2, 3});
  whole.device().synchronize();
  producer.tensor.byte_offset = 2;
  CHECK_THROWS_WITH(from_dlpack(&producer.managed), contains("whole number of elements"));
}

TEST_CASE("an export that is dropped under an OpenCL consumer's queued work is not reused") {
  const Device opened = device("opencl");
  auto* const context = static_cast<cl_context>(opened.extension<IOpenCL>()->context());
  auto* const id = static_cast<cl_device_id>(opened.extension<IOpenCL>()->device_id());
  cl_command_queue queue = clCreateCommandQueue(context, id, 0, nullptr);
  cl_event gate = clCreateUserEvent(context, nullptr);
  const bool names_its_stream = GENERATE(true, false);
  Ints seen(2);
  {
    const Consumer consumer(from_values<int>({1, 2}, {2}, opened),
                            names_its_stream ? Stream::borrow(opened, queue) : Stream());
    REQUIRE(clEnqueueReadBuffer(queue, static_cast<cl_mem>(consumer.tensor.data), CL_FALSE, 0, 8,
                                seen.data(), 1, &gate, nullptr) == CL_SUCCESS);
  }
  CHECK(from_values<int>({8, 9}, {2}, opened).to_vector<int>() == Ints{8, 9});
  clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(queue);
  CHECK(seen == Ints{1, 2});
  clReleaseEvent(gate);
  clReleaseCommandQueue(queue);
}

}  // namespace tenon::test
