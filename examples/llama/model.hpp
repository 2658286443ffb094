// The Llama architecture. Activations are f32, and weights are used as they are stored.
#pragma once

#include <cstdint>
#include <tenon/tenon.hpp>
#include <vector>

#include "model_files.hpp"

namespace llama {

struct Linear {
  tenon::Tensor operator()(const tenon::Tensor& x, tenon::Tensor out = {}) const;

  Matrix weight;
  tenon::Tensor bias;
  bool exact;  ///< Otherwise the input may be rounded for speed, as llama.cpp always does.
};

struct Layer {
  tenon::Tensor attention_scale;
  Linear query, key, value, attention_out;
  tenon::Tensor mlp_scale;
  Linear gate, up, down;
};

class Model {
 public:
  Model(ModelFiles& files, bool exact);

  const Config& config() const { return config_; }
  tenon::Device device() const { return final_scale_.device(); }

  /// Room for keys and values, as f16 [layers, 2, key heads, capacity, head size].
  tenon::Tensor make_cache(std::int64_t capacity) const;

  /// Adds the tokens `ids`, at consecutive `positions`, to `cache`. Gives the logits that follow
  /// each of the last `outputs` of them. It reads no value on the host, so it can be recorded.
  tenon::Tensor forward(const tenon::Tensor& ids, const tenon::Tensor& positions,
                        const tenon::Tensor& cache, std::int64_t outputs) const;

 private:
  tenon::Tensor norm(const tenon::Tensor& x, const tenon::Tensor& scale) const;
  tenon::Tensor project(const Layer& layer, const tenon::Tensor& x, const tenon::Tensor& positions,
                        const tenon::Tensor& cache) const;
  tenon::Tensor attention(const Layer& layer, const tenon::Tensor& x,
                          const tenon::Tensor& positions, const tenon::Tensor& cache,
                          std::int64_t first) const;
  tenon::Tensor mlp(const Layer& layer, const tenon::Tensor& x) const;

  Config config_;
  Team team_;
  std::int64_t kv_heads_;  ///< Of this process, which also has their query heads.
  tenon::Tensor rope_frequencies_;
  Matrix embeddings_;
  std::vector<Layer> layers_;
  tenon::Tensor final_scale_;
  Linear output_;
};

}  // namespace llama
