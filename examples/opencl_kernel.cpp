// Runs an OpenCL kernel of your own between two of Tenon's ops, on another queue than theirs and
// with no wait on the host. The device's context comes from the backend's extension interface.
//
//   opencl_kernel [DEVICE]

#include <CL/cl.h>

#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <tenon/ops.hpp>
#include <tenon/plugin/opencl.hpp>
#include <tenon/tenon.hpp>

namespace {

// An op that Tenon does not have. Offsets count elements.
constexpr const char* source = R"(
kernel void count_bits(global const int* in, long in_offset, global int* out, long out_offset) {
  const size_t i = get_global_id(0);
  out[out_offset + i] = popcount(in[in_offset + i]);
})";

void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

class BitCounter {
 public:
  explicit BitCounter(tenon::Device device) : device_(device) {
    // A backend's own interface is asked for by type, and is null on any other backend.
    auto* const opencl = device.extension<tenon::IOpenCL>();
    if (opencl == nullptr) throw std::invalid_argument(device.name() + " is not an OpenCL device");

    const char* text = source;
    cl_int status = CL_SUCCESS;
    const std::unique_ptr<_cl_program, decltype(&clReleaseProgram)> program(
        clCreateProgramWithSource(static_cast<cl_context>(opencl->context()), 1, &text, nullptr,
                                  &status),
        clReleaseProgram);
    check(status);
    check(clBuildProgram(program.get(), 0, nullptr, nullptr, nullptr, nullptr));
    kernel_.reset(clCreateKernel(program.get(), "count_bits", &status));
    check(status);
  }

  /// Queues its work on `stream`, as any op does.
  tenon::Tensor operator()(const tenon::Tensor& input, const tenon::Stream& stream) const {
    const tenon::StreamScope scope(stream);
    const tenon::Tensor packed = input.to(device_, tenon::DType::i32).contiguous();
    tenon::Tensor counts = tenon::empty(input.shape(), tenon::DType::i32, device_);
    const auto size = static_cast<std::size_t>(input.numel());
    if (size == 0) return counts;

    // `native` has the stream wait for the tensor's earlier uses. Later uses, on any stream, and
    // the release of its memory then wait for the kernel.
    pass(0, packed.native(stream, tenon::Access::read));
    pass(2, counts.native(stream, tenon::Access::write));
    check(clEnqueueNDRangeKernel(static_cast<cl_command_queue>(stream.native_handle()),
                                 kernel_.get(), 1, nullptr, &size, nullptr, 0, nullptr, nullptr));
    return counts;
  }

 private:
  void pass(cl_uint first, const tenon::Elements& elements) const {
    check(clSetKernelArg(kernel_.get(), first, sizeof(cl_mem), &elements.memory));
    check(clSetKernelArg(kernel_.get(), first + 1, sizeof(cl_long), &elements.offset));
  }

  tenon::Device device_;
  std::unique_ptr<_cl_kernel, decltype(&clReleaseKernel)> kernel_{nullptr, clReleaseKernel};
};

}  // namespace

int main(int argc, char** argv) try {
  const tenon::Device device = tenon::device(argc > 1 ? argv[1] : "opencl");
  const BitCounter count_bits(device);
  const tenon::Stream side(device);

  // `arange` and `sum` run on the default stream. The numbers' handle is gone before they are read.
  constexpr int end = 1 << 20;
  const tenon::Tensor counts =
      count_bits(tenon::arange(end, tenon::DType::i32, device).slice(0, 8, end), side);
  std::cout << "the numbers from 8 to " << end - 1 << " have "
            << tenon::sum(counts).to_vector<int>()[0] << " bits set\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "opencl_kernel: " << error.what() << "\n";
  return 1;
}
