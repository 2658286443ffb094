#include "blas.hpp"

#include <cublasLt.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "cuda_hip/scopes.hpp"
#include "cuda_hip/stream.hpp"
#include "driver_api.hpp"
#include "library.hpp"
#include "platform/library.hpp"
#include "steps.hpp"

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

/// The library's functions, and a handle for one device, which is never destroyed.
struct BlasLibrary {
  /// With the device's context current.
  explicit BlasLibrary(const platform::Library& library) {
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

/// That which cuBLASLt assumes of a matrix unless told.
constexpr std::uint64_t blas_alignment = 256;

/// Some of its kernels load a bias in such vectors, whatever they are told, and have faulted.
constexpr std::uint32_t min_bias_alignment = 16;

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

/// One call takes the batch's last axis, and the others are a loop.
class BlasProduct {
 public:
  BlasProduct(const BlasLibrary& blas, const MatmulJob& job, const Gemm& gemm)
      : blas_(blas),
        job_(job),
        gemm_(gemm),
        last_(job.batch.rank - 1),
        operation_(describe_operation()),
        a_(describe(gemm.a)),
        b_(describe(gemm.b)),
        c_(describe(addend())),
        d_(describe(gemm.d)) {}

  /// False if the library has no algorithm for it.
  bool run(gpu::Launcher& launcher, std::uint64_t max_workspace) const {
    if (gemm_.bias.memory != nullptr && alignment_of(gemm_.bias) < min_bias_alignment) return false;
    const std::optional<cublasLtMatmulHeuristicResult_t> choice = choose(max_workspace);
    if (!choice) return false;
    void* const workspace = allocate_workspace(launcher, choice->workspaceSize);
    gpu::IterationSpace calls(
        job_.batch, {gemm_.a.elements, gemm_.b.elements, addend().elements, gemm_.d.elements});
    calls.extents[last_] = 1;
    bool is_accepted = true;
    calls.for_each_part(
        [&](const auto& call) { is_accepted = is_accepted && try_call(*choice, workspace, call); },
        {.rank = 1, .count = 1});
    return is_accepted;
  }

 private:
  bool has_residual() const { return gemm_.c.elements.memory != nullptr; }

  /// Without a residual, the library wants a matrix all the same, and does not read it.
  const ColumnMajor& addend() const { return has_residual() ? gemm_.c : gemm_.d; }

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
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, address_of(gemm_.bias));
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
    std::uint64_t bits = blas_alignment | reinterpret_cast<std::uintptr_t>(address_of(elements));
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
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
        std::min(written, alignment_of(addend().elements)));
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
                                             c_.get(), d_.get(), made, 1, &result, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return std::nullopt;
    blas_.check(status, "cublasLtMatmulAlgoGetHeuristic");
    if (count == 0 || result.state != CUBLAS_STATUS_SUCCESS) return std::nullopt;
    return result;
  }

  bool try_call(const cublasLtMatmulHeuristicResult_t& choice, void* workspace,
                const gpu::IterationSpace& call) const {
    static constexpr float narrow[] = {0, 1};
    static constexpr double wide[] = {0, 1};
    const auto scalar = [&](int value) -> const void* {
      if (job_.type == DType::f64) return &wide[value];
      return &narrow[value];
    };
    const auto start = [&](const ColumnMajor& each, int operand) {
      return address_of(each.elements, call.operands[operand].offset - each.elements.offset);
    };
    const cublasStatus_t status = blas_.cublasLtMatmul(
        blas_.handle, operation_.get(), scalar(1), start(gemm_.a, 0), a_.get(), start(gemm_.b, 1),
        b_.get(), scalar(has_residual() ? 1 : 0), start(addend(), 2),
        has_residual() ? c_.get() : d_.get(), start(gemm_.d, 3), d_.get(), &choice.algo, workspace,
        choice.workspaceSize,
        reinterpret_cast<cudaStream_t>(cuda_hip::Stream::handle_of(job_.context.stream)));
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    blas_.check(status, "cublasLtMatmul");
    return true;
  }

  const BlasLibrary& blas_;
  const MatmulJob& job_;
  const Gemm& gemm_;
  int last_;
  Descriptor<cublasLtMatmulDesc_t> operation_;
  Descriptor<cublasLtMatrixLayout_t> a_;
  Descriptor<cublasLtMatrixLayout_t> b_;
  Descriptor<cublasLtMatrixLayout_t> c_;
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

int newest_blas_for(const cuda_hip::Hardware& hardware) {
  return hardware.architecture >= oldest_current_architecture ? driver_major() : 12;
}

}  // namespace

Blas::Blas(const cuda_hip::Hardware& hardware)
    : hardware_(hardware),
      library_(newest_for_driver(newest_blas_for(hardware), [](const std::string& major) {
        return std::make_unique<const BlasLibrary>(
            platform::Library::find({"libcublasLt.so." + major, "cublasLt64_" + major + ".dll"}));
      })) {}

Blas::~Blas() = default;

bool Blas::try_multiply(gpu::Launcher& launcher, const MatmulJob& job,
                        const Matrices& residual) const {
  const std::optional<Gemm> gemm = as_gemm(job, residual);
  if (!gemm || !suits_blas_calls(job)) return false;
  const cuda_hip::ProfilerRange range("cublasLtMatmul");
  const cuda_hip::InContext scope(hardware_.context);
  const cuda_hip::RelaxedCapture relaxed;  // It loads each kernel at its first use.
  // The sizes are NVIDIA's advice. They decide the algorithm, and so the order of the sums.
  const std::uint64_t mebibytes = hardware_.architecture >= 90 ? 32 : 4;
  return BlasProduct(*library_, job, *gemm).run(launcher, mebibytes << 20);
}

}  // namespace tenon::cuda
