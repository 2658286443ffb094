#include "compute.hpp"

#include <array>
#include <stdexcept>
#include <string>

#include "attention.hpp"
#include "blas.hpp"
#include "cuda_hip/scopes.hpp"
#include "dnn_routes.hpp"
#include "split_product.hpp"

namespace tenon::cuda {
namespace {

/// Below this, the passes that split and add cost more than the tensor cores save.
constexpr std::int64_t min_split_side = 128;

/// Whether the output has no gaps.
bool is_dense(const MatmulJob& job) {
  const Matrices& output = job.output;
  return job.batch.rank == 1 &&
         (job.batch.extents[0] == 1 || output.elements.strides[0] == job.rows * job.columns) &&
         ((output.column_stride == 1 && output.row_stride == job.columns) ||
          (output.row_stride == 1 && output.column_stride == job.rows));
}

}  // namespace

Compute::Compute(const cuda_hip::Hardware& hardware, gpu::KernelCache& kernels, IHost& host)
    : gpu::Compute(kernels),
      hardware_(hardware),
      host_(host),
      routes_(Routes::from_environment(host)),
      steps_{*this, kernels} {}

template <class Library, class Make>
Library* Compute::load(Lazy<Library>& lazy, bool is_allowed, LogLevel level, const char* loss,
                       Make make) {
  if (!is_allowed) return nullptr;
  gpu::refuse_forked_child();
  std::call_once(lazy.has_searched, [&] {
    try {
      gpu::call_driver([&] {
        const cuda_hip::InContext scope(hardware_.context);
        const cuda_hip::RelaxedCapture relaxed;
        lazy.library = make();
      });
    } catch (const std::runtime_error& error) {
      const std::string text = "GPU " + std::to_string(hardware_.index) + loss + error.what();
      host_.log(level, text.c_str());
    }
  });
  return lazy.library.get();
}

const Blas* Compute::blas() {
  return load(blas_, routes_.cublaslt, LogLevel::warn,
              " multiplies matrices without tensor cores. Install cuBLAS: ", [&] {
                return std::make_shared<const Blas>(hardware_);
              });
}

Dnn* Compute::dnn() {
  return load(dnn_, routes_.cudnn, LogLevel::info,
              " works without cuDNN: ", [&] { return load_dnn(hardware_, host_); });
}

bool Compute::has_tensor_cores(DType dtype) const {
  return hardware_.architecture >= (dtype == DType::bf16 ? 80 : 70);
}

bool Compute::try_blas(const MatmulJob& job, const Matrices& residual) {
  gpu::Launcher launcher(kernels_, job.context);
  if (job.rows <= gpu::max_few_rows ||
      !launcher.can_access(std::array{job.left.elements, job.right.elements, job.bias.elements,
                                      residual.elements, job.output.elements})) {
    return false;
  }
  // The library takes a bias only in the output's dtype.
  MatmulJob product = job;
  Matrices& bias = product.bias;
  const bool widens = bias.elements.memory != nullptr && job.output.elements.dtype == DType::f32 &&
                      bits_of(bias.elements.dtype) < 32 && launcher.can_run(DType::f32, {});
  if (widens) bias.elements.dtype = DType::f32;
  if (!as_gemm(product, residual) || blas() == nullptr) return false;
  if (widens) {
    const std::int64_t count = bias.row_stride != 0 ? job.rows : job.columns;
    bias.elements = {DType::f32, launcher.allocate_scratch(count * gpu::bytes_of(DType::f32))};
    MatrixMap map(1, 1, count);
    map.load({job.bias.elements, 0, 1});
    map.store(steps_, job.context, {bias.elements, 0, 1});
  }
  return blas()->try_multiply(launcher, product, residual);
}

bool Compute::try_mixed(const MatmulJob& job) {
  const MatmulJob product = job.left.elements.dtype == DType::f32 ? job : transposed(job);
  return routes_.mixed_matmul && has_tensor_cores(DType::bf16) && job.type == DType::f32 &&
         product.left.elements.dtype == DType::f32 && product.right.elements.dtype == DType::bf16 &&
         job.batch.rank == 1 && job.rows > gpu::max_few_rows && product.depth >= min_split_side &&
         product.columns >= min_split_side &&
         gpu::Launcher(kernels_, job.context)
             .can_run(DType::f32, {job.left.elements, job.right.elements, job.bias.elements,
                                   job.output.elements}) &&
         blas() != nullptr && try_split_product(steps_, *blas(), product, exact_bf16_parts);
}

bool Compute::try_matmul(const MatmulJob& job) {
  return try_blas(job, {}) || try_mixed(job) || gpu::Compute::try_matmul(job);
}

// cuBLASLt's GELU is approximate beyond Tenon's bound. The core does the other activations with a
// product in f32 and one more pass.
bool Compute::try_fused_matmul(const FusedMatmulJob& job) {
  MatmulJob product = job.product;
  product.context = job.context;
  const bool has_relu = job.activation == Activation::relu && product.type == DType::f32 &&
                        is_dense(product) &&
                        gpu::Launcher(kernels_, job.context).can_run(DType::f32, {});
  if (!routes_.fused_matmul || (job.activation != Activation::none && !has_relu) ||
      !try_blas(product, job.residual)) {
    return false;
  }
  if (has_relu) {
    apply_relu(steps_, job.context, product.output.elements,
               product.batch.extents[0] * product.rows * product.columns);
  }
  return true;
}

bool Compute::try_attention(const AttentionJob& job) {
  if (suits_tensor_cores(job) && has_tensor_cores(job.query.elements.dtype) &&
      gpu::Launcher(kernels_, job.context)
          .can_run(DType::f32, {job.query.elements, job.key.elements, job.value.elements,
                                job.mask.elements, job.output.elements})) {
    if (routes_.cudnn_attention && try_dnn_attention([&] { return dnn(); }, steps_, job))
      return true;
    if (routes_.unfused_attention && suits_unfused_attention(job) && blas() != nullptr &&
        try_unfused_attention(steps_, *blas(), job)) {
      return true;
    }
  }
  return gpu::Compute::try_attention(job);
}

bool Compute::try_convolution(const ConvolutionJob& job) {
  return routes_.cudnn_convolution && try_dnn_convolution([&] { return dnn(); }, steps_, job);
}

}  // namespace tenon::cuda
