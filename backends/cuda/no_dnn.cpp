// For a build without cuDNN's headers.
#include <stdexcept>

#include "dnn_routes.hpp"

namespace tenon::cuda {

std::shared_ptr<Dnn> load_dnn(const cuda_hip::Hardware& /*hardware*/, IHost& /*host*/) {
  throw std::runtime_error("Tenon was built without its headers");
}

bool try_dnn_attention(const DnnSource& /*source*/, const Steps& /*steps*/,
                       const AttentionJob& /*job*/) {
  return false;
}

bool try_dnn_convolution(const DnnSource& /*source*/, const Steps& /*steps*/,
                         const ConvolutionJob& /*job*/) {
  return false;
}

}  // namespace tenon::cuda
