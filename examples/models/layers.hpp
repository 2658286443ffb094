// The layers that the transformers share.
#pragma once

#include <string>
#include <tenon/ops.hpp>

#include "setup.hpp"

struct Linear {
  /// Reads NAME.weight, which is [out, in], and NAME.bias.
  Linear(const ModelFiles& files, const std::string& name)
      : weight(files.matrix(name + ".weight")), bias(files.vector(name + ".bias")) {}

  /// One product that gives the outputs of three, side by side.
  Linear(const Linear& a, const Linear& b, const Linear& c)
      : weight(tenon::cat({a.weight, b.weight, c.weight})),
        bias(tenon::cat({a.bias, b.bias, c.bias})) {}

  tenon::Tensor operator()(const tenon::Tensor& x, const tenon::LinearOptions& options = {}) const {
    return linear(x, weight, bias, options);
  }

  tenon::Tensor weight;
  tenon::Tensor bias;
};

struct LayerNorm {
  LayerNorm(const ModelFiles& files, const std::string& name, double eps)
      : options{.weight = files.vector(name + ".weight"),
                .bias = files.vector(name + ".bias"),
                .eps = eps} {}

  tenon::Tensor operator()(const tenon::Tensor& x) const {
    return layer_norm(x, {x.size(-1)}, options);
  }

  tenon::NormOptions options;
};
