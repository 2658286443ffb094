// Tenon inside a CUDA program: on the program's stream, with its allocator and its memory, beside
// its kernel, and in its graph.
//
//   nvcc -std=c++20 -I PREFIX/include interop.cu -L PREFIX/lib -ltenon
#include <cuda_runtime.h>

#include <iostream>
#include <memory>
#include <stdexcept>
#include <tenon/plugin/sdk.hpp>
#include <tenon/tenon.hpp>
#include <vector>

namespace {

using tenon::Access;
using tenon::DType;
using tenon::Tensor;

void check(cudaError_t code) {
  if (code != cudaSuccess) throw std::runtime_error(cudaGetErrorString(code));
}

__global__ void add_one(float* values, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] += 1;
}

/// Stands for the program's own pool. Tenon gives memory back only when no work uses it.
class Allocator final : public tenon::plugin::MemoryResource {
 public:
  explicit Allocator(tenon::Device gpu) : MemoryResource(*gpu.backend_resource()->traits()) {}

  void deallocate(void* memory, std::uint64_t, tenon::IWorkQueue*) noexcept override {
    cudaFree(memory);
  }

 private:
  tenon::Allocation do_allocate(const tenon::AllocationRequest& request) override {
    void* memory = nullptr;
    return {cudaMalloc(&memory, request.bytes) == cudaSuccess ? memory : nullptr};
  }
};

/// Adds one to a contiguous `matrix`, and writes its transpose to `result`.
void step(const Tensor& matrix, const Tensor& result, const tenon::Stream& stream) {
  // Orders the stream after earlier uses of the tensor, and later uses after the kernel.
  const tenon::Elements elements = matrix.native(stream, Access::write);
  const int count = static_cast<int>(matrix.numel());
  add_one<<<(count + 255) / 256, 256, 0, static_cast<cudaStream_t>(stream.native_handle())>>>(
      static_cast<float*>(elements.memory) + elements.offset, count);
  check(cudaGetLastError());
  tenon::copy(matrix.transpose(), result, stream);
}

std::vector<float> run(tenon::Device gpu, cudaStream_t own_stream, float* own_memory) {
  const tenon::Stream stream = tenon::Stream::borrow(gpu, own_stream);
  const Tensor matrix = tenon::wrap(own_memory, {2, 3}, DType::f32, {.device = gpu});
  const Tensor result = tenon::empty({3, 2}, DType::bf16, gpu);
  tenon::copy(tenon::from_values<float>({1, 2, 3, 4, 5, 6}, {2, 3}), matrix);
  step(matrix, result, stream);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(own_stream, cudaStreamCaptureModeGlobal));
  step(matrix, result, stream);
  check(cudaStreamEndCapture(own_stream, &graph));
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));

  // To Tenon, a graph is one more kernel of the program's.
  matrix.native(stream, Access::write);
  result.native(stream, Access::write);
  for (int replay = 0; replay < 9; ++replay) check(cudaGraphLaunch(executable, own_stream));
  std::vector<float> values = result.to_vector<float>();
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  return values;
}

}  // namespace

int main() try {
  const tenon::Device gpu = tenon::device("cuda:0");
  gpu.set_memory_resource(std::make_shared<Allocator>(gpu));

  cudaStream_t stream = nullptr;
  float* memory = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaMalloc(&memory, 6 * sizeof(float)));
  const std::vector<float> values = run(gpu, stream, memory);
  check(cudaFree(memory));
  check(cudaStreamDestroy(stream));

  for (const float value : values) std::cout << value << ' ';
  std::cout << '\n';
  return values == std::vector<float>{11, 14, 12, 15, 13, 16} ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
