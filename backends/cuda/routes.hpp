// The routes through NVIDIA's libraries, each of which TENON_CUDA_DISABLE can switch off.
#pragma once

#include "tenon/plugin/backend.hpp"

namespace tenon::cuda {

struct Routes {
  /// Warns of a name that it does not know.
  static Routes from_environment(IHost& host);

  bool cublaslt = true;  ///< The next three need it.
  bool mixed_matmul = true;
  bool fused_matmul = true;
  bool unfused_attention = true;
  bool cudnn = true;  ///< The next two need it.
  bool cudnn_attention = true;
  bool cudnn_convolution = true;
};

}  // namespace tenon::cuda
