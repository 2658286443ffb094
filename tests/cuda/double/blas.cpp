// The double of cuBLASLt: as much of it as Tenon uses, with the checks of its documentation. It
// also refuses any choice that would let the real one lose precision.
#include <cublasLt.h>

#include <cstring>

#include "model.hpp"

namespace cuda_double {
namespace {

constexpr std::size_t workspace_bytes = 1000;

/// Each attribute's value, widened to 64 bits.
template <class Opaque>
struct Attributes : Opaque {
  std::int64_t operator[](int name) const { return values.at(name).second; }

  /// By name: its size, which the header states, and its value.
  std::map<int, std::pair<std::size_t, std::int64_t>> values;
};

template <class Opaque>
const Attributes<Opaque>& attributes_of(Opaque* handle) {
  return *static_cast<Attributes<Opaque>*>(handle);
}

template <class Body>
cublasStatus_t blas_call(const char* function, Needs needs, Body body) {
  return static_cast<cublasStatus_t>(call(function, needs, body));
}

template <class Opaque>
cublasStatus_t create(const char* function, Opaque** handle,
                      const decltype(Attributes<Opaque>::values)& values) {
  return blas_call(function, Needs::nothing, [&] {
    *handle = new Attributes<Opaque>{{}, values};
    ++model().descriptors;
  });
}

template <class Opaque>
cublasStatus_t set_attribute(Opaque* handle, int name, const void* value, std::size_t size) {
  auto& values = static_cast<Attributes<Opaque>*>(handle)->values;
  require(values.contains(name), "an attribute that the double lacks");
  require(values[name].first == size, "an attribute of the wrong size");
  values[name].second = 0;
  std::memcpy(&values[name].second, value, size);
  return CUBLAS_STATUS_SUCCESS;
}

template <class Opaque>
cublasStatus_t destroy(Opaque* handle) {
  const std::lock_guard guard(model().mutex);
  delete static_cast<Attributes<Opaque>*>(handle);
  --model().descriptors;
  return CUBLAS_STATUS_SUCCESS;
}

/// The items of one operand, as the product sees them.
struct Operand {
  Operand(cublasLtMatrixLayout_t handle, bool is_transposed) {
    const auto& layout = attributes_of(handle);
    type = layout[CUBLASLT_MATRIX_LAYOUT_TYPE];
    rows = layout[CUBLASLT_MATRIX_LAYOUT_ROWS];
    columns = layout[CUBLASLT_MATRIX_LAYOUT_COLS];
    column_stride = layout[CUBLASLT_MATRIX_LAYOUT_LD];
    items = layout[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT];
    item_stride = layout[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET];
    require(rows > 0 && columns > 0 && column_stride >= rows, "columns that overlap");
    require(items > 0 && item_stride >= 0, "a bad batch");
    if (!is_transposed) return;
    std::swap(rows, columns);
    std::swap(row_stride, column_stride);
  }

  std::int64_t size() const { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }

  std::int64_t offset(std::int64_t item, std::int64_t row, std::int64_t column) const {
    return (item * item_stride + row * row_stride + column * column_stride) * size();
  }

  void bind(const void* pointer, std::uint64_t alignment) {
    const auto address = reinterpret_cast<CUdeviceptr>(pointer);
    require(
        (address | offset(items > 1 ? 1 : 0, 0, 0)) % std::max<std::uint64_t>(alignment, size()) ==
            0,
        "a matrix that is less aligned than the heuristic was told");
    memory = resolve(address, offset(items - 1, rows - 1, columns - 1) + size(), current_context());
    require(memory.allocation != nullptr, "pageable memory");
  }

  template <class Visit>
  auto at(std::int64_t item, std::int64_t row, std::int64_t column, Visit visit) const {
    void* const element = static_cast<char*>(memory.on_host) + offset(item, row, column);
    if (type == CUDA_R_16F) return visit(*static_cast<__half*>(element));
    if (type == CUDA_R_16BF) return visit(*static_cast<__nv_bfloat16*>(element));
    if (type == CUDA_R_32F) return visit(*static_cast<float*>(element));
    return visit(*static_cast<double*>(element));
  }

  double read(std::int64_t item, std::int64_t row, std::int64_t column) const {
    return at(item, row, column, [](auto value) { return static_cast<double>(value); });
  }

  std::int64_t type, rows, columns, items, item_stride, column_stride;
  std::int64_t row_stride = 1;
  Reference memory{};
};

struct Multiplication {
  Multiplication(cublasLtMatmulDesc_t handle, cublasLtMatrixLayout_t left,
                 cublasLtMatrixLayout_t right, cublasLtMatrixLayout_t addend,
                 cublasLtMatrixLayout_t output)
      : a(left, attributes_of(handle)[CUBLASLT_MATMUL_DESC_TRANSA] == CUBLAS_OP_T),
        b(right, attributes_of(handle)[CUBLASLT_MATMUL_DESC_TRANSB] == CUBLAS_OP_T),
        c(addend, false),
        d(output, false),
        bias(d) {
    const auto& operation = attributes_of(handle);
    const bool is_wide = a.type == CUDA_R_64F;
    const int scale = is_wide ? CUDA_R_64F : CUDA_R_32F;
    require(operation[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] ==
                    (is_wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) &&
                operation[CUBLASLT_MATMUL_DESC_SCALE_TYPE] == scale && a.type == b.type &&
                (d.type == a.type || d.type == scale),
            "types that are not in the table");
    require(a.rows == d.rows && a.columns == b.rows && b.columns == d.columns &&
                a.items == d.items && b.items == d.items && c.rows == d.rows &&
                c.columns == d.columns && c.items == d.items && c.type == d.type,
            "shapes that do not fit");
    bias.item_stride = bias.column_stride = 0;
    if (operation[CUBLASLT_MATMUL_DESC_EPILOGUE] == CUBLASLT_EPILOGUE_DEFAULT) return;
    require(operation[CUBLASLT_MATMUL_DESC_EPILOGUE] == CUBLASLT_EPILOGUE_BIAS, "an epilogue");
    require(operation[CUBLASLT_MATMUL_DESC_BIAS_POINTER] % 16 == 0,
            "a bias that has faulted on some cards");
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    bias.bind(reinterpret_cast<const void*>(operation[CUBLASLT_MATMUL_DESC_BIAS_POINTER]), 1);
  }

  void operator()() const {
    if (workspace.allocation) std::memset(workspace.on_host, 0xFF, workspace_bytes);
    for (std::int64_t i = 0; i < d.items * d.rows * d.columns; ++i) {
      const std::int64_t row = i % d.rows;
      const std::int64_t column = i / d.rows % d.columns;
      const std::int64_t item = i / d.rows / d.columns;
      double sum = bias.memory.allocation ? bias.read(0, row, 0) : 0;
      if (c.memory.allocation) sum += c.read(item, row, column);
      for (std::int64_t k = 0; k < a.columns; ++k) {
        sum += a.read(item, row, k) * b.read(item, k, column);
      }
      d.at(item, row, column, [&]<class Type>(Type& element) { element = static_cast<Type>(sum); });
    }
  }

  Operand a, b, c, d, bias;
  Reference workspace{};
};

/// What an algorithm's `data` holds.
enum AlgorithmField {
  alignment_of_a,
  alignment_of_b,
  alignment_of_c,
  alignment_of_d,
  needed_bytes
};

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cublasLt.h has another style.

const char* cublasLtGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_EXECUTION_FAILED ? "CUBLAS_STATUS_EXECUTION_FAILED" : "another";
}

// A handle belongs to the context that is current when it is made.
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return blas_call(__func__, Needs::unsafe,
                   [&] { *handle = reinterpret_cast<cublasLtHandle_t>(current_context()); });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return create(__func__, layout,
                {{CUBLASLT_MATRIX_LAYOUT_TYPE, {4, type}},
                 {CUBLASLT_MATRIX_LAYOUT_ROWS, {8, rows}},
                 {CUBLASLT_MATRIX_LAYOUT_COLS, {8, columns}},
                 {CUBLASLT_MATRIX_LAYOUT_LD, {8, leading}},
                 {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {4, 1}},
                 {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {8, 0}}});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  return create(__func__, operation,
                {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, {4, compute}},
                 {CUBLASLT_MATMUL_DESC_SCALE_TYPE, {4, scale}},
                 {CUBLASLT_MATMUL_DESC_TRANSA, {4, CUBLAS_OP_N}},
                 {CUBLASLT_MATMUL_DESC_TRANSB, {4, CUBLAS_OP_N}},
                 {CUBLASLT_MATMUL_DESC_EPILOGUE, {4, CUBLASLT_EPILOGUE_DEFAULT}},
                 {CUBLASLT_MATMUL_DESC_BIAS_POINTER, {8, 0}}});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(__func__, preference,
                {{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {8, 0}},
                 {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, {4, CUBLASLT_REDUCTION_SCHEME_MASK}},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, {4, 256}},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, {4, 256}},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, {4, 256}},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, {4, 256}},
                 {CUBLASLT_MATMUL_PREF_IMPL_MASK, {8, -1}}});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t size) {
  return set_attribute(layout, name, value, size);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t size) {
  return set_attribute(operation, name, value, size);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t size) {
  return set_attribute(preference, name, value, size);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy(layout);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return destroy(operation);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(preference);
}

// It chooses an algorithm that needs all the alignment, and some of the workspace, that it may.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  return blas_call(__func__, Needs::unsafe, [&] {
    require(reinterpret_cast<CUcontext>(handle) == current_context(), "another device's handle");
    require(wanted > 0, "no algorithm is wanted");
    const Multiplication checked(operation, a, b, c, d);
    require(checked.d.items <= 65535, "more items than a grid is high");
    const auto& allowed = attributes_of(preference);
    require(
        (allowed[CUBLASLT_MATMUL_PREF_IMPL_MASK] & CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32) == 0,
        "TF32 is allowed");
    require((allowed[CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK] &
             ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) == 0,
            "partial sums may be rounded");
    results[0] = {};
    for (int i = alignment_of_a; i <= alignment_of_d; ++i) {
      results[0].algo.data[i] = allowed[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i];
    }
    results[0].workspaceSize = results[0].algo.data[needed_bytes] =
        allowed[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES] != 0 ? workspace_bytes : 0;
    *count = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t bytes,
                              cudaStream_t stream) {
  return blas_call(__func__, Needs::unsafe, [&] {
    require(reinterpret_cast<CUcontext>(handle) == current_context(), "another device's handle");
    Multiplication product(operation, a_layout, b_layout, c_layout, d_layout);
    const auto scalar = [&](const void* value) {
      return product.a.type == CUDA_R_64F ? *static_cast<const double*>(value)
                                          : *static_cast<const float*>(value);
    };
    require(scalar(alpha) == 1 && (scalar(beta) == 0 || scalar(beta) == 1),
            "a kind that the double lacks");
    require(c != d || c_layout == d_layout, "in place, with two layouts");
    if (scalar(beta) == 1) product.c.bind(c, algorithm->data[alignment_of_c]);
    product.a.bind(a, algorithm->data[alignment_of_a]);
    product.b.bind(b, algorithm->data[alignment_of_b]);
    product.d.bind(d, algorithm->data[alignment_of_d]);
    const auto bias = attributes_of(operation)[CUBLASLT_MATMUL_DESC_BIAS_POINTER];
    require(bias % algorithm->data[alignment_of_d] == 0,
            "a bias that is less aligned than the heuristic was told");
    const auto address = reinterpret_cast<CUdeviceptr>(workspace);
    require(bytes >= algorithm->data[needed_bytes] && address % 256 == 0, "a bad workspace");
    if (bytes != 0) product.workspace = resolve(address, bytes, current_context());
    queue_of(stream)->add(std::move(product));
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
