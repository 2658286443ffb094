// Runs a graph of cuDNN's, one operation after another. Values are computed in f64, and rounded to
// their tensor's dtype.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>

#include "dnn_descriptor.hpp"

namespace cuda_double {
namespace {

using Index = std::array<std::int64_t, 4>;

struct Tensor {
  explicit Tensor(const Descriptor& descriptor)
      : type(descriptor.number(CUDNN_ATTR_TENSOR_DATA_TYPE)) {
    std::ranges::copy(descriptor.list(CUDNN_ATTR_TENSOR_DIMENSIONS), extents.begin());
    std::ranges::copy(descriptor.list(CUDNN_ATTR_TENSOR_STRIDES), strides.begin());
  }

  std::int64_t bytes() const {
    const bool is_narrow = type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
    return (offset({extents[0] - 1, extents[1] - 1, extents[2] - 1, extents[3] - 1}) + 1) *
           (is_narrow ? 2 : 4);
  }

  /// An axis of one element is broadcast.
  std::int64_t offset(const Index& index) const {
    std::int64_t total = 0;
    for (int axis = 0; axis < 4; ++axis)
      total += extents[axis] > 1 ? index[axis] * strides[axis] : 0;
    return total;
  }

  template <class Visit>
  auto at(const Index& index, Visit visit) const {
    void* const data = memory.on_host;
    if (type == CUDNN_DATA_HALF) return visit(static_cast<__half*>(data)[offset(index)]);
    if (type == CUDNN_DATA_BFLOAT16) return visit(static_cast<__nv_bfloat16*>(data)[offset(index)]);
    if (type == CUDNN_DATA_INT32) return visit(static_cast<std::int32_t*>(data)[offset(index)]);
    return visit(static_cast<float*>(data)[offset(index)]);
  }

  double operator[](const Index& index) const {
    return at(index, [](auto value) { return static_cast<double>(value); });
  }

  std::int64_t type;
  Index extents{};
  Index strides{};
  Reference memory{};
  std::shared_ptr<std::vector<char>> own{};  ///< Of a virtual tensor, or a copy of a number.
};

using Formula = std::function<double(const Index&)>;

Formula pointwise(const Descriptor& settings, const std::vector<Tensor>& in) {
  const std::int64_t mode = settings.number(CUDNN_ATTR_POINTWISE_MODE);
  const std::int64_t axis =
      mode == CUDNN_POINTWISE_GEN_INDEX ? settings.number(CUDNN_ATTR_POINTWISE_AXIS) : 0;
  return [=](const Index& i) -> double {
    switch (mode) {
      case CUDNN_POINTWISE_GEN_INDEX: return static_cast<double>(i.at(axis));
      case CUDNN_POINTWISE_EXP: return std::exp(in[0][i]);
      case CUDNN_POINTWISE_LOG: return std::log(in[0][i]);
      case CUDNN_POINTWISE_ADD: return in[0][i] + in.at(1)[i];
      case CUDNN_POINTWISE_SUB: return in[0][i] - in.at(1)[i];
      case CUDNN_POINTWISE_MUL: return in[0][i] * in.at(1)[i];
      case CUDNN_POINTWISE_DIV: return in[0][i] / in.at(1)[i];
      case CUDNN_POINTWISE_CMP_GE: return in[0][i] >= in.at(1)[i] ? 1 : 0;
      case CUDNN_POINTWISE_BINARY_SELECT: return in.at(2)[i] != 0 ? in[0][i] : in[1][i];
      default: misuse("a pointwise mode that the double lacks");
    }
  };
}

Formula reduction(const Descriptor& settings, const Tensor& x) {
  const bool adds = settings.number(CUDNN_ATTR_REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_ADD;
  return [=](Index i) {
    double result = x[i];
    while (++i[3] < x.extents[3]) result = adds ? result + x[i] : std::max(result, x[i]);
    return result;
  };
}

/// Each head of `b` serves a group of neighbouring heads of `a`.
Formula product(const Tensor& a, const Tensor& b) {
  require(a.type == b.type && a.extents[0] == b.extents[0] && a.extents[1] % b.extents[1] == 0 &&
              a.extents[3] == b.extents[2],
          "factors that do not fit");
  for (const Tensor* each : {&a, &b}) {
    const auto is_ragged = [](std::int64_t stride) { return stride != 1 && stride % 8 != 0; };
    require(each->own || std::ranges::none_of(each->strides, is_ragged), "misaligned rows");
  }
  return [=](const Index& i) {
    const std::int64_t head = i[1] / (a.extents[1] / b.extents[1]);
    double sum = 0;
    for (std::int64_t k = 0; k < a.extents[3]; ++k) {
      sum += a[{i[0], i[1], i[2], k}] * b[{i[0], head, k, i[3]}];
    }
    return sum;
  };
}

Formula convolution(const Descriptor& settings, const Tensor& x, const Tensor& w, const Tensor& y) {
  const auto& stride = settings.list(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const auto& dilation = settings.list(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const auto& before = settings.list(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  const auto& after = settings.list(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
  require(settings.number(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION &&
              x.extents[1] == w.extents[1] && y.extents[1] == w.extents[0],
          "a convolution that the double lacks");
  for (int i = 0; i < 2; ++i) {
    const std::int64_t room =
        x.extents[2 + i] + before[i] + after[i] - (w.extents[2 + i] - 1) * dilation[i] - 1;
    require(
        before[i] >= 0 && after[i] >= 0 && room >= 0 && y.extents[2 + i] == room / stride[i] + 1,
        "an output that does not follow from the padding");
  }
  return [=](const Index& i) {
    double sum = 0;
    for (std::int64_t tap = 0; tap < w.extents[2] * w.extents[3]; ++tap) {
      const std::int64_t down = tap / w.extents[3];
      const std::int64_t across = tap % w.extents[3];
      const std::int64_t row = i[2] * stride[0] + down * dilation[0] - before[0];
      const std::int64_t column = i[3] * stride[1] + across * dilation[1] - before[1];
      const bool is_inside = row >= 0 && row < x.extents[2] && column >= 0 && column < x.extents[3];
      for (std::int64_t c = 0; c < w.extents[1]; ++c) {
        sum += (is_inside ? x[{i[0], c, row, column}] : 0) * w[{i[1], c, down, across}];
      }
    }
    return sum;
  };
}

class Binder {
 public:
  explicit Binder(const Descriptor& pack) {
    const auto& ids = pack.list(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto& addresses = pack.list(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    require(ids.size() == addresses.size(), "ids and pointers that differ in number");
    for (std::size_t i = 0; i < ids.size(); ++i) addresses_[ids[i]] = addresses[i];
  }

  bool has_used_all() const { return addresses_.empty(); }

  /// Its output, and the formula of that.
  std::pair<Tensor, Formula> bind(const Descriptor& operation) {
    const auto port = [&](cudnnBackendAttributeName_t name) {
      return tensor(operation.child(name));
    };
    if (operation.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
      return {port(CUDNN_ATTR_OPERATION_MATMUL_CDESC),
              product(port(CUDNN_ATTR_OPERATION_MATMUL_ADESC),
                      port(CUDNN_ATTR_OPERATION_MATMUL_BDESC))};
    }
    if (operation.type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
      return {port(CUDNN_ATTR_OPERATION_REDUCTION_YDESC),
              reduction(operation.child(CUDNN_ATTR_OPERATION_REDUCTION_DESC),
                        port(CUDNN_ATTR_OPERATION_REDUCTION_XDESC))};
    }
    if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
      const Tensor y = port(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
      return {y, convolution(operation.child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC),
                             port(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X),
                             port(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W), y)};
    }
    std::vector<Tensor> inputs;
    for (const auto name :
         {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
          CUDNN_ATTR_OPERATION_POINTWISE_TDESC}) {
      if (operation.has(name)) inputs.push_back(port(name));
    }
    return {port(CUDNN_ATTR_OPERATION_POINTWISE_YDESC),
            pointwise(operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR), inputs)};
  }

 private:
  const Tensor& tensor(const Descriptor& descriptor) {
    const std::int64_t id = descriptor.number(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    const auto [entry, is_new] = tensors_.try_emplace(id, descriptor);
    Tensor& made = entry->second;
    if (!is_new) return made;
    const auto address = addresses_.extract(id);
    require(address.empty() == (descriptor.number(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0),
            "a pointer for a virtual tensor, or none for another");
    if (address.empty() || descriptor.number(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0) {
      made.own = std::make_shared<std::vector<char>>(made.bytes());
      made.memory.on_host = made.own->data();
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      if (address) std::memcpy(made.own->data(), reinterpret_cast<void*>(address.mapped()), 4);
      return made;
    }
    require(address.mapped() % descriptor.number(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) == 0,
            "a tensor that is less aligned than its descriptor says");
    made.memory = resolve(address.mapped(), made.bytes(), current_context());
    require(made.memory.allocation != nullptr, "pageable memory");
    return made;
  }

  std::map<std::int64_t, std::int64_t> addresses_;  ///< Those not yet used, by id.
  std::map<std::int64_t, Tensor> tensors_;
};

void evaluate(const Tensor& output, const Formula& formula) {
  const Index& extents = output.extents;
  for (std::int64_t flat = 0; flat < extents[0] * extents[1] * extents[2] * extents[3]; ++flat) {
    const Index index = {flat / extents[3] / extents[2] / extents[1],
                         flat / extents[3] / extents[2] % extents[1],
                         flat / extents[3] % extents[2], flat % extents[3]};
    output.at(index,
              [&]<class Type>(Type& element) { element = static_cast<Type>(formula(index)); });
  }
}

}  // namespace

Work bind_graph(const std::vector<Descriptor>& operations, const Descriptor& pack) {
  Binder binder(pack);
  std::vector<std::pair<Tensor, Formula>> steps;
  steps.reserve(operations.size());
  for (const Descriptor& operation : operations) steps.push_back(binder.bind(operation));
  require(binder.has_used_all(), "a pointer for a tensor that is not in the graph");
  return [steps] {
    for (const auto& [output, formula] : steps) evaluate(output, formula);
  };
}

}  // namespace cuda_double
