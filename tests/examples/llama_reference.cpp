#include "llama_reference.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "support/random.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

using Row = LlamaReference::Row;
using Rows = LlamaReference::Rows;

constexpr int layers = 2;
constexpr int width = 64;
constexpr int mlp_width = 160;
constexpr int heads = 6;
constexpr int kv_heads = 2;
constexpr int head_size = 16;  // Not width / heads.
constexpr double eps = 0.01;   // Large enough to be missed.
constexpr double base = 500;

double plain_frequency(int pair) { return std::pow(base, -2.0 * pair / head_size); }

/// For the last of `keys`.
Row mix_values(const Row& query, const Rows& keys, const Rows& values) {
  Row mixed(query.size());
  for (int head = 0; head < heads; ++head) {
    const int own = head * head_size;
    const int shared = head / (heads / kv_heads) * head_size;
    double total = 0;
    for (std::size_t t = 0; t < keys.size(); ++t) {
      double score = 0;
      for (int i = 0; i < head_size; ++i) score += query[own + i] * keys[t][shared + i];
      const double share = std::exp(score / std::sqrt(head_size));
      total += share;
      for (int i = 0; i < head_size; ++i) mixed[own + i] += share * values[t][shared + i];
    }
    for (int i = 0; i < head_size; ++i) mixed[own + i] /= total;
  }
  return mixed;
}

void accumulate_into(Row& x, const Row& y) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += y[i];
}

}  // namespace

LlamaReference::LlamaReference(Family family) : family_(family) {
  Random random(7);
  // Every value is exact in bf16.
  const auto draw = [&](const std::string& name, const std::string& gguf_name, const Shape& shape,
                        double center = 0) {
    Row values(shape.numel());
    for (double& value : values)
      value = center + static_cast<double>(random.between(-32, 32)) / 128;
    parameters_[name] = {gguf_name, shape, values};
  };
  draw("model.embed_tokens.weight", "token_embd.weight", {vocabulary, width});
  draw("model.norm.weight", "output_norm.weight", {width}, 1);
  if (family == Family::llama3) draw("lm_head.weight", "output.weight", {vocabulary, width});
  for (int layer = 0; layer < layers; ++layer) {
    const std::string at = "model.layers." + std::to_string(layer) + ".";
    const std::string blk = "blk." + std::to_string(layer) + ".";
    draw(at + "input_layernorm.weight", blk + "attn_norm.weight", {width}, 1);
    draw(at + "post_attention_layernorm.weight", blk + "ffn_norm.weight", {width}, 1);
    for (const char part : {'q', 'k', 'v'}) {
      const int out = (part == 'q' ? heads : kv_heads) * head_size;
      const std::string name = at + "self_attn." + part + "_proj";
      draw(name + ".weight", blk + "attn_" + part + ".weight", {out, width});
      if (family == Family::qwen2) draw(name + ".bias", blk + "attn_" + part + ".bias", {out});
    }
    draw(at + "self_attn.o_proj.weight", blk + "attn_output.weight", {width, heads * head_size});
    draw(at + "mlp.gate_proj.weight", blk + "ffn_gate.weight", {mlp_width, width});
    draw(at + "mlp.up_proj.weight", blk + "ffn_up.weight", {mlp_width, width});
    draw(at + "mlp.down_proj.weight", blk + "ffn_down.weight", {width, mlp_width});
  }
}

Rows LlamaReference::logits(const Ids& ids) const {
  Rows x;
  for (const int id : ids) {
    const auto first = parameters_.at("model.embed_tokens.weight").values.begin() + id * width;
    x.emplace_back(first, first + width);
  }
  for (int layer = 0; layer < layers; ++layer) {
    const std::string at = "model.layers." + std::to_string(layer) + ".";
    Rows keys, values;
    for (int t = 0; t < std::ssize(x); ++t) {
      Row in = norm(at + "input_layernorm", x[t]);
      keys.push_back(rotate(dense(at + "self_attn.k_proj", in), t));
      values.push_back(dense(at + "self_attn.v_proj", in));
      const Row mixed = mix_values(rotate(dense(at + "self_attn.q_proj", in), t), keys, values);
      accumulate_into(x[t], dense(at + "self_attn.o_proj", mixed));

      in = norm(at + "post_attention_layernorm", x[t]);
      const Row gate = dense(at + "mlp.gate_proj", in);
      Row up = dense(at + "mlp.up_proj", in);
      for (int i = 0; i < mlp_width; ++i) up[i] *= gate[i] / (1 + std::exp(-gate[i]));
      accumulate_into(x[t], dense(at + "mlp.down_proj", up));
    }
  }
  const char* const output = family_ == Family::llama3 ? "lm_head" : "model.embed_tokens";
  for (Row& row : x) row = dense(output, norm("model.norm", row));
  return x;
}

Row LlamaReference::dense(const std::string& name, const Row& x) const {
  const Parameter& weight = parameters_.at(name + ".weight");
  const auto bias = parameters_.find(name + ".bias");
  Row y = bias == parameters_.end() ? Row(weight.shape[0]) : bias->second.values;
  for (std::size_t i = 0; i < y.size(); ++i) {
    y[i] = std::inner_product(x.data(), x.data() + x.size(), &weight.values[i * x.size()], y[i]);
  }
  return y;
}

Row LlamaReference::norm(const std::string& name, Row x) const {
  const Row& weight = parameters_.at(name + ".weight").values;
  const double root =
      std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / width + eps);
  for (int i = 0; i < width; ++i) x[i] *= weight[i] / root;
  return x;
}

Row LlamaReference::rotate(Row x, int position) const {
  for (std::size_t head = 0; head < x.size(); head += head_size) {
    for (int pair = 0; pair < head_size / 2; ++pair) {
      const double angle = position * plain_frequency(pair) / slowdown(pair);
      const double a = x[head + pair], b = x[head + pair + head_size / 2];
      x[head + pair] = a * std::cos(angle) - b * std::sin(angle);
      x[head + pair + head_size / 2] = a * std::sin(angle) + b * std::cos(angle);
    }
  }
  return x;
}

/// The wavelengths are 6, 14, 30, 65 and so on, so each of the three cases has a pair.
double LlamaReference::slowdown(int pair) const {
  const double wavelength = 2 * std::numbers::pi / plain_frequency(pair);
  if (family_ != Family::llama3 || wavelength < 32.0 / 4) return 1;
  if (wavelength > 32) return 8;
  const double smooth = (32 / wavelength - 1) / (4 - 1);
  return 1 / ((1 - smooth) / 8 + smooth);
}

std::string LlamaReference::config_json() const {
  const char* const own = family_ == Family::llama3 ? R"(
      "model_type": "llama", "rope_theta": 500, "rope_scaling": {"rope_type": "llama3", "factor": 8,
      "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 32}})"
                                                    : R"(
      "model_type": "qwen2", "tie_word_embeddings": true, "use_sliding_window": false,
      "rope_parameters": {"rope_type": "default", "rope_theta": 500}})";
  return std::string(R"({
      "num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 160, "hidden_act": "silu",
      "num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 16, "rms_norm_eps": 0.01,
      "max_position_embeddings": 48,)") +
         own;
}

void LlamaReference::save_folder(const Folder& folder) const {
  Weights weights;
  for (const auto& [name, parameter] : parameters_) {
    weights.set(name, from_values(parameter.values, parameter.shape).to(DType::bf16));
  }
  save(folder.root(), weights);
  folder.write("config.json", config_json());
}

Weights LlamaReference::gguf() const {
  const bool is_llama = family_ == Family::llama3;
  Weights weights;
  for (const auto& [name, parameter] : parameters_) {
    Tensor values = from_values(parameter.values, parameter.shape).to(DType::f32);
    if (is_llama && (name.ends_with("q_proj.weight") || name.ends_with("k_proj.weight"))) {
      values = values.view({-1, 2, head_size / 2, width}).transpose(1, 2).reshape(parameter.shape);
    }
    weights.set(parameter.gguf_name, values);
  }
  if (is_llama) {
    std::vector<float> divisors(head_size / 2);
    for (int i = 0; i < head_size / 2; ++i) divisors[i] = static_cast<float>(slowdown(i));
    weights.set("rope_freqs.weight", from_values(divisors));
  }

  const std::string architecture = is_llama ? "llama" : "qwen2";
  weights.metadata()["general.architecture"] = architecture;
  const auto set = [&](const char* key, const MetadataValue& value) {
    weights.typed_metadata()[architecture + "." + key] = value;
  };
  set("block_count", std::uint32_t{layers});
  set("context_length", std::uint32_t{48});
  set("embedding_length", std::uint32_t{width});
  set("feed_forward_length", std::uint32_t{mlp_width});
  set("attention.head_count", std::uint32_t{heads});
  set("attention.head_count_kv", std::uint32_t{kv_heads});
  set("attention.key_length", std::uint32_t{head_size});
  set("attention.layer_norm_rms_epsilon", static_cast<float>(eps));
  set("rope.freq_base", static_cast<float>(base));
  return weights;
}

}  // namespace tenon::test
