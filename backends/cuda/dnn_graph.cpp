#include "dnn_graph.hpp"

#include "tenon/plugin/errors.hpp"

namespace tenon::cuda {

DnnAttribute::DnnAttribute(cudnnBackendAttributeName_t attribute,
                           const std::vector<DnnDescriptor>& list)
    : name(attribute), type(CUDNN_TYPE_BACKEND_DESCRIPTOR), count(std::ssize(list)) {
  for (const DnnDescriptor& each : list) descriptors.push_back(each.get());
}

DnnApi::DnnApi(const platform::Library& library) {
#define TENON_LOAD(name) name = library.function<decltype(name)>(#name);
  TENON_DNN_FUNCTIONS(TENON_LOAD)
#undef TENON_LOAD
}

void DnnApi::check(cudnnStatus_t status, const char* operation) const {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string text = std::string(operation) + ": " + cudnnGetErrorString(status);
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    throw OutOfMemory(text);
  }
  throw DnnError(text, status);
}

DnnDescriptor DnnApi::create(cudnnBackendDescriptorType_t type) const {
  cudnnBackendDescriptor_t made = nullptr;
  check(cudnnBackendCreateDescriptor(type, &made), "cudnnBackendCreateDescriptor");
  return {made, cudnnBackendDestroyDescriptor};
}

DnnDescriptor DnnApi::make(cudnnBackendDescriptorType_t type,
                           const std::vector<DnnAttribute>& attributes) const {
  DnnDescriptor made = create(type);
  for (const DnnAttribute& each : attributes) {
    check(cudnnBackendSetAttribute(made.get(), each.name, each.type, each.count,
                                   each.values != nullptr ? each.values : each.descriptors.data()),
          "cudnnBackendSetAttribute");
  }
  check(cudnnBackendFinalize(made.get()), "cudnnBackendFinalize");
  return made;
}

std::int64_t DnnApi::get(const DnnDescriptor& descriptor, DnnAttribute room) const {
  void* const values =
      room.values != nullptr ? const_cast<void*>(room.values) : room.descriptors.data();
  std::int64_t count = 0;
  check(
      cudnnBackendGetAttribute(descriptor.get(), room.name, room.type, room.count, &count, values),
      "cudnnBackendGetAttribute");
  return count;
}

DnnAxes packed_strides(const DnnAxes& extents, const std::array<int, 4>& order) {
  DnnAxes strides{};
  std::int64_t stride = 1;
  for (int place = 3; place >= 0; --place) {
    strides[order[place]] = stride;
    stride *= extents[order[place]];
  }
  return strides;
}

DnnGraph::DnnGraph(const DnnApi& api, const std::vector<DnnOperand>& operands) : api_(api) {
  for (const DnnOperand& each : operands) operands_.push_back(describe(each));
}

DnnGraph::Tensor DnnGraph::describe(const DnnOperand& operand) {
  const auto list = [](const DnnAxes& axes) { return std::vector(axes.begin(), axes.end()); };
  const std::int64_t id = ++last_id_;
  return {api_.make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                    {{CUDNN_ATTR_TENSOR_UNIQUE_ID, id},
                     {CUDNN_ATTR_TENSOR_DATA_TYPE, operand.type},
                     {CUDNN_ATTR_TENSOR_DIMENSIONS, list(operand.extents)},
                     {CUDNN_ATTR_TENSOR_STRIDES, list(operand.strides)},
                     {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, DnnOperand::alignment},
                     {CUDNN_ATTR_TENSOR_IS_VIRTUAL, operand.address == nullptr},
                     {CUDNN_ATTR_TENSOR_IS_BY_VALUE, operand.is_number}}),
          operand.extents, operand.strides};
}

DnnGraph::Tensor DnnGraph::intermediate(cudnnDataType_t type, const DnnAxes& extents,
                                        const DnnAxes& strides) {
  return describe({type, extents, strides, nullptr});
}

void DnnGraph::add(cudnnBackendDescriptorType_t type, const std::vector<DnnAttribute>& attributes) {
  operations_.push_back(api_.make(type, attributes));
}

DnnGraph::Tensor DnnGraph::pointwise(cudnnPointwiseMode_t mode,
                                     std::initializer_list<Tensor> inputs, const Tensor& output,
                                     cudnnDataType_t arithmetic, std::int64_t axis) {
  std::vector<DnnAttribute> settings = {{CUDNN_ATTR_POINTWISE_MODE, mode},
                                        {CUDNN_ATTR_POINTWISE_MATH_PREC, arithmetic}};
  if (axis >= 0) settings.emplace_back(CUDNN_ATTR_POINTWISE_AXIS, axis);
  const DnnDescriptor function = api_.make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, settings);
  std::vector<DnnAttribute> ports = {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function},
                                     {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output.descriptor}};
  static constexpr cudnnBackendAttributeName_t names[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                                          CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                                          CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  const cudnnBackendAttributeName_t* name = names;
  for (const Tensor& input : inputs) ports.emplace_back(*name++, input.descriptor);
  add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, ports);
  return output;
}

DnnGraph::Tensor DnnGraph::multiply(const Tensor& left, const Tensor& right, const Tensor& output) {
  add(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
      {{CUDNN_ATTR_OPERATION_MATMUL_DESC,
        api_.make(CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                  {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT}})},
       {CUDNN_ATTR_OPERATION_MATMUL_ADESC, left.descriptor},
       {CUDNN_ATTR_OPERATION_MATMUL_BDESC, right.descriptor},
       {CUDNN_ATTR_OPERATION_MATMUL_CDESC, output.descriptor}});
  return output;
}

DnnGraph::Tensor DnnGraph::reduce_rows(cudnnReduceTensorOp_t reduction, const Tensor& input) {
  const DnnAxes extents = {input.extents[0], input.extents[1], input.extents[2], 1};
  Tensor output = intermediate(CUDNN_DATA_FLOAT, extents, packed_strides(extents));
  add(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
      {{CUDNN_ATTR_OPERATION_REDUCTION_DESC,
        api_.make(CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
                  {{CUDNN_ATTR_REDUCTION_OPERATOR, reduction},
                   {CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT}})},
       {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, input.descriptor},
       {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, output.descriptor}});
  return output;
}

}  // namespace tenon::cuda
