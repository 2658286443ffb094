// bench_opencl: the cases of gpu_moves.hpp, beside the bare OpenCL calls.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <string>

#include "gpu_moves.hpp"

namespace {

using namespace tenon;

/// Its calls go to the device's default stream.
class OpenCL final : public bench::BareApi {
 public:
  explicit OpenCL(Device device) : stream_(Stream::default_of(device)) {}

 private:
  void prepare(const Tensor& values) override {
    for (int i = 0; i < 2; ++i) {
      tensors_[i] = values.to(stream_.device());
      buffers_[i] = static_cast<cl_mem>(tensors_[i].native(stream_, Access::write).memory);
    }
  }

  void upload(const Tensor& host) override {
    check(clEnqueueWriteBuffer(queue(), buffers_[1], CL_TRUE, 0, host.storage_bytes(),
                               host.data<float>(), 0, {}, {}));
  }

  void download(const Tensor& host) override {
    check(clEnqueueReadBuffer(queue(), buffers_[0], CL_TRUE, 0, host.storage_bytes(),
                              host.data<float>(), 0, {}, {}));
  }

  void copy(std::size_t bytes) override {
    check(clEnqueueCopyBuffer(queue(), buffers_[0], buffers_[1], 0, 0, bytes, 0, {}, {}));
  }

  static void check(cl_int code) {
    if (code != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(code));
  }

  cl_command_queue queue() const { return static_cast<cl_command_queue>(stream_.native_handle()); }

  Stream stream_;
  Tensor tensors_[2];
  cl_mem buffers_[2] = {};
};

}  // namespace

int main(int argc, char** argv) {
  return bench::time_moves(argc, argv, "opencl",
                           [](Device device) { return std::make_unique<OpenCL>(device); });
}
