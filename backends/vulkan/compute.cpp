#include "compute.hpp"

#include <cstdlib>
#include <string_view>

namespace tenon::vulkan {

bool allows_cooperative_matrices(IHost& host) {
  const char* const variable = std::getenv("TENON_VULKAN_DISABLE");
  const std::string_view name = variable != nullptr ? variable : "";
  if (name == "cooperative_matrix") return false;
  if (!name.empty()) {
    host.log(LogLevel::warn, "TENON_VULKAN_DISABLE is ignored; its one name is cooperative_matrix");
  }
  return true;
}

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
