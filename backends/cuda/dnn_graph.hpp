// cuDNN's graph API, loaded at run time: its descriptors, and a graph of operations made of them.
#pragma once

#include <cudnn_graph.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "platform/library.hpp"

#define TENON_DNN_FUNCTIONS(X)     \
  X(cudnnGetVersion)               \
  X(cudnnGetErrorString)           \
  X(cudnnCreate)                   \
  X(cudnnSetStream)                \
  X(cudnnBackendCreateDescriptor)  \
  X(cudnnBackendDestroyDescriptor) \
  X(cudnnBackendSetAttribute)      \
  X(cudnnBackendGetAttribute)      \
  X(cudnnBackendFinalize)          \
  X(cudnnBackendExecute)

namespace tenon::cuda {

struct DnnError : std::runtime_error {
  DnnError(const std::string& text, cudnnStatus_t code) : std::runtime_error(text), status(code) {}

  cudnnStatus_t status;
};

using DnnDescriptor = std::shared_ptr<void>;

/// It points to its values, so it must not outlive the expression that makes it.
struct DnnAttribute {
  template <class Value>
  DnnAttribute(cudnnBackendAttributeName_t attribute, const Value& value)
      : name(attribute), type(type_of<Value>()), values(&value) {}

  template <class Value>
  DnnAttribute(cudnnBackendAttributeName_t attribute, const std::vector<Value>& list)
      : name(attribute), type(type_of<Value>()), count(std::ssize(list)), values(list.data()) {}

  DnnAttribute(cudnnBackendAttributeName_t attribute, const DnnDescriptor& one)
      : name(attribute), type(CUDNN_TYPE_BACKEND_DESCRIPTOR), descriptors{one.get()} {}
  DnnAttribute(cudnnBackendAttributeName_t attribute, const std::vector<DnnDescriptor>& list);

  template <class Value>
  static constexpr cudnnBackendAttributeType_t type_of() {
    using std::is_same_v;
    if constexpr (is_same_v<Value, bool>) return CUDNN_TYPE_BOOLEAN;
    if constexpr (is_same_v<Value, float>) return CUDNN_TYPE_FLOAT;
    if constexpr (is_same_v<Value, void*>) return CUDNN_TYPE_VOID_PTR;
    if constexpr (is_same_v<Value, cudnnHandle_t>) return CUDNN_TYPE_HANDLE;
    if constexpr (is_same_v<Value, cudnnDataType_t>) return CUDNN_TYPE_DATA_TYPE;
    if constexpr (is_same_v<Value, cudnnPointwiseMode_t>) return CUDNN_TYPE_POINTWISE_MODE;
    if constexpr (is_same_v<Value, cudnnReduceTensorOp_t>)
      return CUDNN_TYPE_REDUCTION_OPERATOR_TYPE;
    if constexpr (is_same_v<Value, cudnnConvolutionMode_t>) return CUDNN_TYPE_CONVOLUTION_MODE;
    if constexpr (is_same_v<Value, cudnnBackendHeurMode_t>) return CUDNN_TYPE_HEUR_MODE;
    if constexpr (is_same_v<Value, cudnnBackendNumericalNote_t>) return CUDNN_TYPE_NUMERICAL_NOTE;
    return CUDNN_TYPE_INT64;
  }

  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  std::int64_t count = 1;
  const void* values = nullptr;  ///< Null for `descriptors`.
  std::vector<void*> descriptors;
};

/// Its calls throw `OutOfMemory` or `DnnError`.
class DnnApi {
 public:
  explicit DnnApi(const platform::Library& library);

  void check(cudnnStatus_t status, const char* operation) const;

  /// For cuDNN to fill in.
  DnnDescriptor create(cudnnBackendDescriptorType_t type) const;

  /// A finished one.
  DnnDescriptor make(cudnnBackendDescriptorType_t type,
                     const std::vector<DnnAttribute>& attributes) const;

  /// Has cuDNN write up to `room.count` values where `room` points, and returns how many it has.
  std::int64_t get(const DnnDescriptor& descriptor, DnnAttribute room) const;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define TENON_MEMBER(name) decltype(&::name) name = nullptr;
  TENON_DNN_FUNCTIONS(TENON_MEMBER)
#undef TENON_MEMBER
};

using DnnAxes = std::array<std::int64_t, 4>;

/// An input or the output of a graph.
struct DnnOperand {
  /// One value in host memory, which is read when the graph is queued.
  static DnnOperand number(float& value) { return {CUDNN_DATA_FLOAT, one, one, &value, true}; }
  static DnnOperand number(std::int32_t& value) {
    return {CUDNN_DATA_INT32, one, one, &value, true};
  }

  bool is_aligned() const { return reinterpret_cast<std::uintptr_t>(address) % alignment == 0; }

  static constexpr DnnAxes one = {1, 1, 1, 1};
  static constexpr std::int64_t alignment = 16;  ///< Of any other's address.

  cudnnDataType_t type;
  DnnAxes extents;
  DnnAxes strides;
  void* address;
  bool is_number = false;
};

/// The strides of a tensor with no gaps, whose axes lie in `order`, the slowest first.
DnnAxes packed_strides(const DnnAxes& extents, const std::array<int, 4>& order = {0, 1, 2, 3});

class DnnGraph {
 public:
  struct Tensor {
    DnnDescriptor descriptor;
    DnnAxes extents{};
    DnnAxes strides{};
  };

  /// Operand `i` gets the id `i + 1`.
  DnnGraph(const DnnApi& api, const std::vector<DnnOperand>& operands);

  const DnnApi& api() const { return api_; }
  const Tensor& operand(std::size_t index) const { return operands_.at(index); }

  /// One that is never in memory.
  Tensor intermediate(cudnnDataType_t type, const DnnAxes& extents, const DnnAxes& strides);
  Tensor like(const Tensor& other, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return intermediate(type, other.extents, other.strides);
  }

  void add(cudnnBackendDescriptorType_t type, const std::vector<DnnAttribute>& attributes);

  // Each of these returns `output`, or makes a result in f32.

  Tensor pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Tensor> inputs) {
    return pointwise(mode, inputs, like(*inputs.begin()));
  }
  Tensor pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Tensor> inputs,
                   const Tensor& output, cudnnDataType_t arithmetic = CUDNN_DATA_FLOAT,
                   std::int64_t axis = -1);
  Tensor multiply(const Tensor& left, const Tensor& right, const Tensor& output);
  Tensor reduce_rows(cudnnReduceTensorOp_t reduction, const Tensor& input);

  const std::vector<DnnDescriptor>& operations() const { return operations_; }

 private:
  Tensor describe(const DnnOperand& operand);

  const DnnApi& api_;
  std::int64_t last_id_ = 0;
  std::vector<Tensor> operands_;
  std::vector<DnnDescriptor> operations_;
};

}  // namespace tenon::cuda
