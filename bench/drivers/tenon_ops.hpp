// Tenon's call for each op of tenon_bench/op_cases.py.
#pragma once

#include <map>
#include <string>

#include "tenon/tenon.hpp"

namespace bench {

struct TenonOperands {
  tenon::Tensor a, b, c;
  tenon::Tensor out;
};

using TenonOp = tenon::Tensor (*)(const TenonOperands&);

inline TenonOp tenon_op(const std::string& name) {
  using In = const TenonOperands&;
  static const std::map<std::string, TenonOp> ops = {
      {"add", [](In x) { return x.a + x.b; }},
      {"add_into", [](In x) { return add(x.a, x.b, {.out = x.out}); }},
      {"scale", [](In x) { return x.a * 0.3; }},
      {"multiply_add",
       [](In x) { return fuse([](auto a, auto b, auto c) { return a * b + c; }, x.a, x.b, x.c); }},
      {"gate", [](In x) { return fuse([](auto a, auto b) { return silu(a) * b; }, x.a, x.b); }},
      {"choose",
       [](In x) { return fuse([](auto a, auto b) { return where(a > 0, a, b); }, x.a, x.b); }},
      {"exp", [](In x) { return exp(x.a); }},
      {"exp_into", [](In x) { return exp(x.a, {.out = x.out}); }},
      {"tanh", [](In x) { return tanh(x.a); }},
      {"sin", [](In x) { return sin(x.a); }},
      {"gelu", [](In x) { return gelu(x.a); }},
      {"gelu_tanh", [](In x) { return gelu_tanh(x.a); }},
      {"sum", [](In x) { return sum(x.a); }},
      {"sum_0", [](In x) { return sum(x.a, 0); }},
      {"mean_1", [](In x) { return mean(x.a, 1); }},
      {"max", [](In x) { return max(x.a); }},
      {"argmax_1", [](In x) { return argmax(x.a, 1); }},
      {"cumsum", [](In x) { return cumsum(x.a, 1); }},
      {"top_8", [](In x) { return topk(x.a, 8).values; }},
      {"arange", [](In x) { return tenon::arange(x.out.numel(), x.out.dtype(), x.out.device()); }},
      {"uniform", [](In x) { return fill_uniform(x.out), x.out; }},
      {"normal", [](In x) { return fill_normal(x.out), x.out; }},
      {"index_select", [](In x) { return index_select(x.a, 0, x.b); }},
      {"gather", [](In x) { return gather(x.a, 1, x.b); }},
      {"index_copy", [](In x) { return index_copy(x.out, 0, x.b, x.a), x.out; }},
      {"softmax", [](In x) { return softmax(x.a); }},
      {"layer_norm",
       [](In x) { return layer_norm(x.a, x.b.shape(), {.weight = x.b, .bias = x.c}); }},
      {"rms_norm", [](In x) { return rms_norm(x.a, x.b.shape(), {.weight = x.b}); }},
      {"matmul", [](In x) { return matmul(x.a, x.b); }},
      {"linear", [](In x) { return linear(x.a, x.b, x.c); }},
      {"conv2d", [](In x) { return conv2d(x.a, x.b, x.c, {.padding = "same"}); }},
      {"conv2d_nhwc",
       [](In x) {
         return conv2d(x.a.permute({0, 3, 1, 2}), x.b.permute({0, 3, 1, 2}), x.c,
                       {.padding = "same"})
             .permute({0, 2, 3, 1});
       }},
      {"attention",
       [](In x) { return scaled_dot_product_attention(x.a, x.b, x.c, {.is_causal = true}); }},
  };
  return ops.at(name);
}

}  // namespace bench
