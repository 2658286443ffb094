// Attention and convolution by cuDNN. Without its headers, no_dnn.cpp stands in for them.
#pragma once

#include <functional>
#include <memory>

#include "cuda_hip/hardware.hpp"
#include "steps.hpp"
#include "tenon/plugin/attention.hpp"
#include "tenon/plugin/convolution.hpp"

namespace tenon::cuda {

class Dnn;

/// With the device's context current. Throws `std::runtime_error` if cuDNN is not installed.
std::shared_ptr<Dnn> load_dnn(const cuda_hip::Hardware& hardware, IHost& host);

/// It gives the library or null, and is called only for a job that suits.
using DnnSource = std::function<Dnn*()>;

/// The job `suits_tensor_cores`. False if it does not suit cuDNN, or that declines.
bool try_dnn_attention(const DnnSource& source, const Steps& steps, const AttentionJob& job);

bool try_dnn_convolution(const DnnSource& source, const Steps& steps, const ConvolutionJob& job);

}  // namespace tenon::cuda
