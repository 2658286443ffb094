#include "compute.hpp"

namespace tenon::vulkan {

bool Compute::has_matrices() {
  if (features_.matrix.volume() == 0 || !kernels_.abilities().has_kernels()) return false;
  std::call_once(has_asked_, [&] {
    gpu::call_driver([&] { compiles_matrices_ = Compiler::knows_cooperative_matrices(); });
    if (!compiles_matrices_) host_.log(LogLevel::info, "shaderc predates cooperative matrices");
  });
  return compiles_matrices_;
}

bool Compute::try_matmul(const MatmulJob& job) {
  const bool suits = job.type == DType::f32 && job.left.elements.dtype == DType::f16 &&
                     job.right.elements.dtype == DType::f16 && job.rows > gpu::max_few_rows;
  if (!suits || !has_matrices()) return gpu::Compute::try_matmul(job);
  const gpu::TileKernel tiles = cooperative_kernel(features_);
  return try_multiply(job, nullptr, &tiles);
}

}  // namespace tenon::vulkan
