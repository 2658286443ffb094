#include "blas.hpp"

#include <cublasLt.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "cuda_hip/scopes.hpp"
#include "cuda_hip/stream.hpp"
#include "driver_api.hpp"
#include "gemm.hpp"
#include "gpu/launcher.hpp"
#include "library.hpp"
#include "platform/library.hpp"

#define TENON_BLAS_FUNCTIONS(X)           \
  X(cublasLtGetStatusName)                \
  X(cublasLtCreate)                       \
  X(cublasLtMatrixLayoutCreate)           \
  X(cublasLtMatrixLayoutSetAttribute)     \
  X(cublasLtMatrixLayoutDestroy)          \
  X(cublasLtMatmulDescCreate)             \
  X(cublasLtMatmulDescSetAttribute)       \
  X(cublasLtMatmulDescDestroy)            \
  X(cublasLtMatmulPreferenceCreate)       \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatmulPreferenceDestroy)      \
  X(cublasLtMatmulAlgoGetHeuristic)       \
  X(cublasLtMatmul)

#define TENON_BLAS(name, ...) blas_.check(blas_.name(__VA_ARGS__), #name)

namespace tenon::cuda {

using namespace cuda_hip;

/// The library's functions, and a handle for one device, which is never destroyed.
class Blas {
 public:
  /// With the device's context current.
  explicit Blas(const platform::Library& library) {
#define TENON_LOAD(name) name = library.function<decltype(name)>(#name);
    TENON_BLAS_FUNCTIONS(TENON_LOAD)
#undef TENON_LOAD
    check(cublasLtCreate(&handle), "cublasLtCreate");
  }

  void check(cublasStatus_t status, const char* operation) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const std::string text = std::string(operation) + ": " + cublasLtGetStatusName(status);
    if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(text);
    throw std::runtime_error(text);
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define TENON_MEMBER(name) decltype(&::name) name = nullptr;
  TENON_BLAS_FUNCTIONS(TENON_MEMBER)
#undef TENON_MEMBER
  cublasLtHandle_t handle = nullptr;
};

namespace {

/// That which cuBLASLt assumes of a matrix unless told, and needs of its workspace.
constexpr std::uint64_t blas_alignment = 256;

template <class Handle>
using Descriptor = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

cudaDataType_t blas_type_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return CUDA_R_16F;
    case DType::bf16: return CUDA_R_16BF;
    case DType::f32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

char* element_at(const Elements& elements, std::int64_t offset) {
  return static_cast<char*>(elements.memory) + offset * gpu::bytes_of(elements.dtype);
}

/// One call takes the batch's last axis, and the others are a loop.
class BlasProduct {
 public:
  BlasProduct(const Blas& blas, const MatmulJob& job, const Gemm& gemm)
      : blas_(blas),
        job_(job),
        gemm_(gemm),
        last_(job.batch.rank - 1),
        operation_(describe_operation()),
        a_(describe(gemm.a)),
        b_(describe(gemm.b)),
        d_(describe(gemm.d)) {}

  /// False if the library has no algorithm for it.
  bool run(gpu::Launcher& launcher, std::uint64_t max_workspace) const {
    const std::optional<cublasLtMatmulHeuristicResult_t> choice = choose(max_workspace);
    if (!choice) return false;
    char* workspace = nullptr;
    if (choice->workspaceSize != 0) {
      // A resource of the program's own may be less aligned.
      workspace =
          static_cast<char*>(launcher.allocate_scratch(choice->workspaceSize + blas_alignment));
      workspace += -reinterpret_cast<std::uintptr_t>(workspace) % blas_alignment;
    }
    gpu::IterationSpace calls(job_.batch, {gemm_.a.elements, gemm_.b.elements, gemm_.d.elements});
    calls.extents[last_] = 1;
    calls.for_each_part([&](const auto& call) { multiply(*choice, workspace, call); },
                        {.rank = 1, .count = 1});
    return true;
  }

 private:
  Descriptor<cublasLtMatmulDesc_t> describe_operation() const {
    cublasLtMatmulDesc_t made = nullptr;
    TENON_BLAS(cublasLtMatmulDescCreate, &made,
               job_.type == DType::f64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
               blas_type_of(job_.type));
    Descriptor<cublasLtMatmulDesc_t> operation(made, blas_.cublasLtMatmulDescDestroy);
    const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
      TENON_BLAS(cublasLtMatmulDescSetAttribute, made, name, &value, sizeof value);
    };
    if (gemm_.a.is_transposed) set(CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{CUBLAS_OP_T});
    if (gemm_.b.is_transposed) set(CUBLASLT_MATMUL_DESC_TRANSB, std::int32_t{CUBLAS_OP_T});
    if (gemm_.bias.memory != nullptr) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{CUBLASLT_EPILOGUE_BIAS});
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, element_at(gemm_.bias, gemm_.bias.offset));
    }
    return operation;
  }

  Descriptor<cublasLtMatrixLayout_t> describe(const ColumnMajor& matrices) const {
    cublasLtMatrixLayout_t made = nullptr;
    TENON_BLAS(cublasLtMatrixLayoutCreate, &made, blas_type_of(matrices.elements.dtype),
               matrices.rows, matrices.columns, matrices.leading);
    Descriptor<cublasLtMatrixLayout_t> layout(made, blas_.cublasLtMatrixLayoutDestroy);
    const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
      TENON_BLAS(cublasLtMatrixLayoutSetAttribute, made, name, &value, sizeof value);
    };
    if (const std::int64_t count = job_.batch.extents[last_]; count > 1) {
      set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(count));
      set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.elements.strides[last_]);
    }
    return layout;
  }

  /// In bytes, of the start of every item.
  std::uint32_t alignment_of(const Elements& elements) const {
    std::uint64_t bits =
        blas_alignment | reinterpret_cast<std::uintptr_t>(element_at(elements, elements.offset));
    for (int axis = 0; elements.strides != nullptr && axis <= last_; ++axis) {
      if (job_.batch.extents[axis] > 1)
        bits |= elements.strides[axis] * gpu::bytes_of(elements.dtype);
    }
    return static_cast<std::uint32_t>(bits & -bits);
  }

  /// The library keeps its own cache of these.
  std::optional<cublasLtMatmulHeuristicResult_t> choose(std::uint64_t max_workspace) const {
    cublasLtMatmulPreference_t made = nullptr;
    TENON_BLAS(cublasLtMatmulPreferenceCreate, &made);
    const Descriptor<cublasLtMatmulPreference_t> owner(made, blas_.cublasLtMatmulPreferenceDestroy);
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      TENON_BLAS(cublasLtMatmulPreferenceSetAttribute, made, name, &value, sizeof value);
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, max_workspace);
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(gemm_.a.elements));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(gemm_.b.elements));
    // The bias has no attribute of its own, and may be read in vectors as wide as the output's.
    std::uint32_t written = alignment_of(gemm_.d.elements);
    if (gemm_.bias.memory != nullptr) written = std::min(written, alignment_of(gemm_.bias));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, written);
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, written);
    // The other schemes round partial sums to the output's dtype.
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    // The compute type does not ask for TF32, but NVIDIA_TF32_OVERRIDE might.
    set(CUBLASLT_MATMUL_PREF_IMPL_MASK, ~std::uint64_t{CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32});

    cublasLtMatmulHeuristicResult_t result{};
    int count = 0;
    const cublasStatus_t status =
        blas_.cublasLtMatmulAlgoGetHeuristic(blas_.handle, operation_.get(), a_.get(), b_.get(),
                                             d_.get(), d_.get(), made, 1, &result, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return std::nullopt;
    blas_.check(status, "cublasLtMatmulAlgoGetHeuristic");
    if (count == 0 || result.state != CUBLAS_STATUS_SUCCESS) return std::nullopt;
    return result;
  }

  void multiply(const cublasLtMatmulHeuristicResult_t& choice, void* workspace,
                const gpu::IterationSpace& call) const {
    static constexpr float narrow[] = {0, 1};
    static constexpr double wide[] = {0, 1};
    const auto scalar = [&](int value) -> const void* {
      if (job_.type == DType::f64) return &wide[value];
      return &narrow[value];
    };
    void* const output = element_at(gemm_.d.elements, call.operands[2].offset);
    TENON_BLAS(cublasLtMatmul, blas_.handle, operation_.get(), scalar(1),
               element_at(gemm_.a.elements, call.operands[0].offset), a_.get(),
               element_at(gemm_.b.elements, call.operands[1].offset), b_.get(), scalar(0), output,
               d_.get(), output, d_.get(), &choice.algo, workspace, choice.workspaceSize,
               reinterpret_cast<cudaStream_t>(Stream::handle_of(job_.context.stream)));
  }

  const Blas& blas_;
  const MatmulJob& job_;
  const Gemm& gemm_;
  int last_;
  Descriptor<cublasLtMatmulDesc_t> operation_;
  Descriptor<cublasLtMatrixLayout_t> a_;
  Descriptor<cublasLtMatrixLayout_t> b_;
  Descriptor<cublasLtMatrixLayout_t> d_;
};

/// Whether the batch is few calls, or calls that outlast their launches.
bool suits_blas_calls(const MatmulJob& job) {
  constexpr std::int64_t max_items = 65535;  // The height of a grid.
  const std::int64_t items = job.batch.extents[job.batch.rank - 1];
  const std::int64_t calls = gpu::IterationSpace(job.batch).count() / items;
  const double work =
      static_cast<double>(items * job.rows * job.columns) * static_cast<double>(job.depth);
  return items <= max_items && (calls <= 8 || work >= 0x1p26);
}

}  // namespace

Compute::Compute(const Hardware& hardware, gpu::KernelCache& kernels, IHost& host)
    : gpu::Compute(kernels), hardware_(hardware), host_(host) {}

Compute::~Compute() = default;

const Blas* Compute::blas() {
  std::call_once(has_searched_, [&] {
    try {
      gpu::call_driver([&] {
        const InContext scope(hardware_.context);
        const RelaxedCapture relaxed;
        blas_ = newest_for_driver(driver_major(), [](const std::string& major) {
          return std::make_unique<const Blas>(
              platform::Library::find({"libcublasLt.so." + major, "cublasLt64_" + major + ".dll"}));
        });
      });
    } catch (const std::runtime_error& error) {
      const std::string warning =
          "GPU " + std::to_string(hardware_.index) +
          " multiplies matrices without tensor cores. Install cuBLAS: " + error.what();
      host_.log(LogLevel::warn, warning.c_str());
    }
  });
  return blas_.get();
}

bool Compute::try_matmul(const MatmulJob& job) {
  gpu::refuse_forked_child();
  gpu::Launcher launcher(kernels_, job.context);
  const bool suits = job.rows > gpu::max_few_rows && suits_blas_calls(job) &&
                     launcher.can_access(std::array{job.left.elements, job.right.elements,
                                                    job.bias.elements, job.output.elements});
  const std::optional<Gemm> gemm = suits ? as_gemm(job) : std::nullopt;
  if (gemm && blas() != nullptr) {
    const ProfilerRange range("cublasLtMatmul");
    const InContext scope(hardware_.context);
    // The sizes are NVIDIA's advice. They decide the algorithm, and so the order of the sums.
    const std::uint64_t mebibytes = hardware_.architecture >= 90 ? 32 : 4;
    if (BlasProduct(*blas_, job, *gemm).run(launcher, mebibytes << 20)) return true;
  }
  return gpu::Compute::try_matmul(job);
}

}  // namespace tenon::cuda
