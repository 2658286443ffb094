// PyTorch's call for each op of tenon_bench/op_cases.py.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/add.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/exp.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/silu.h>

#include <map>
#include <string>

namespace bench {

struct TorchOperands {
  at::Tensor a, b, c;
  mutable at::Tensor out;
};

using TorchOp = at::Tensor (*)(const TorchOperands&);

inline TorchOp torch_op(const std::string& name) {
  using In = const TorchOperands&;
  static const std::map<std::string, TorchOp> ops = {
      {"add", [](In x) { return x.a.add(x.b); }},
      {"add_into", [](In x) { return at::add_out(x.out, x.a, x.b); }},
      {"scale", [](In x) { return x.a.mul(0.3); }},
      {"multiply_add", [](In x) { return at::addcmul(x.c, x.a, x.b); }},
      {"gate", [](In x) { return at::silu(x.a).mul_(x.b); }},
      {"choose", [](In x) { return x.a.where(x.a.gt(0), x.b); }},
      {"exp", [](In x) { return x.a.exp(); }},
      {"exp_into", [](In x) { return at::exp_out(x.out, x.a); }},
      {"tanh", [](In x) { return x.a.tanh(); }},
      {"sin", [](In x) { return x.a.sin(); }},
      {"gelu", [](In x) { return at::gelu(x.a); }},
      {"gelu_tanh", [](In x) { return at::gelu(x.a, "tanh"); }},
      {"sum", [](In x) { return x.a.sum(); }},
      {"sum_0", [](In x) { return x.a.sum(0); }},
      {"mean_1", [](In x) { return x.a.mean(1); }},
      {"max", [](In x) { return x.a.max(); }},
      {"argmax_1", [](In x) { return x.a.argmax(1); }},
      {"cumsum", [](In x) { return x.a.cumsum(1); }},
      {"top_8", [](In x) { return std::get<0>(x.a.topk(8)); }},
      {"arange", [](In x) { return at::arange(x.out.numel(), x.out.options()); }},
      {"uniform", [](In x) { return x.out.uniform_(); }},
      {"normal", [](In x) { return x.out.normal_(); }},
      {"index_select", [](In x) { return x.a.index_select(0, x.b); }},
      {"gather", [](In x) { return x.a.gather(1, x.b); }},
      {"index_copy", [](In x) { return x.out.index_copy_(0, x.b, x.a); }},
      {"softmax", [](In x) { return x.a.softmax(-1); }},
      {"layer_norm", [](In x) { return at::layer_norm(x.a, x.b.sizes(), x.b, x.c); }},
      {"rms_norm", [](In x) { return at::rms_norm(x.a, x.b.sizes(), x.b); }},
      {"matmul", [](In x) { return x.a.matmul(x.b); }},
      {"linear", [](In x) { return at::linear(x.a, x.b, x.c); }},
      {"conv2d", [](In x) { return at::conv2d(x.a, x.b, x.c, 1, "same"); }},
      {"conv2d_nhwc",
       [](In x) {
         return at::conv2d(x.a.permute({0, 3, 1, 2}), x.b.permute({0, 3, 1, 2}), x.c, 1, "same")
             .permute({0, 2, 3, 1});
       }},
      {"attention",
       [](In x) { return at::scaled_dot_product_attention(x.a, x.b, x.c, {}, 0, true); }},
  };
  return ops.at(name);
}

}  // namespace bench
