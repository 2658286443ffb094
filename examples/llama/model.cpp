#include "model.hpp"

#include <string>
#include <tenon/ops.hpp>

namespace llama {
namespace {

using tenon::DType;
using tenon::Tensor;
using tenon::Value;

/// Products of two bf16 are at least twice as fast, which matters only for a long prompt.
constexpr std::int64_t min_tokens_for_bf16 = 64;

Layer read_layer(ModelFiles& files, std::int64_t index, bool exact) {
  const Config& config = files.config();
  const Name layer{"blk." + std::to_string(index), "model.layers." + std::to_string(index)};
  const auto linear = [&](const Name& name, std::int64_t out, std::int64_t in,
                          std::int64_t unit = 1) {
    return Linear{files.matrix(layer + name, out, in, unit), files.bias(layer + name, out, unit),
                  exact};
  };
  const std::int64_t width = config.width;
  const std::int64_t query_width = config.heads * config.head_size;
  const std::int64_t key_width = config.kv_heads * config.head_size;
  return {.attention_scale = files.scale(layer + Name{".attn_norm", ".input_layernorm"}, width),
          .query = linear({".attn_q", ".self_attn.q_proj"}, query_width, width,
                          query_width / config.kv_heads),
          .key = linear({".attn_k", ".self_attn.k_proj"}, key_width, width, config.head_size),
          .value = linear({".attn_v", ".self_attn.v_proj"}, key_width, width, config.head_size),
          .attention_out = linear({".attn_output", ".self_attn.o_proj"}, width, query_width),
          .mlp_scale = files.scale(layer + Name{".ffn_norm", ".post_attention_layernorm"}, width),
          .gate = linear({".ffn_gate", ".mlp.gate_proj"}, config.mlp_width, width),
          .up = linear({".ffn_up", ".mlp.up_proj"}, config.mlp_width, width),
          .down = linear({".ffn_down", ".mlp.down_proj"}, width, config.mlp_width)};
}

}  // namespace

Tensor Linear::operator()(const Tensor& x, Tensor out) const {
  if (const auto* const blocks = std::get_if<tenon::QuantizedTensor>(&weight)) {
    return linear(x, *blocks, bias, {.exact = exact, .out = out});
  }
  const auto& floats = std::get<Tensor>(weight);
  if (!out.defined()) out = tenon::empty({x.size(0), floats.size(0)}, x.device());
  const bool rounds = !exact && floats.dtype() == DType::bf16 && x.size(0) >= min_tokens_for_bf16;
  return linear(rounds ? x.to(DType::bf16) : x, floats, bias, {.out = out});
}

Model::Model(ModelFiles& files, bool exact)
    : config_(files.config()),
      team_(files.team()),
      kv_heads_(team_.share(config_.kv_heads).size()),
      rope_frequencies_(tenon::from_values(config_.rope_frequencies).to(files.device())),
      embeddings_(files.matrix(embeddings_name, config_.vocabulary_size, config_.width)),
      final_scale_(files.scale({"output_norm", "model.norm"}, config_.width)),
      output_{config_.tied_embeddings
                  ? embeddings_
                  : files.matrix(output_name, config_.vocabulary_size, config_.width),
              files.bias(output_name, config_.vocabulary_size), exact} {
  for (std::int64_t i = 0; i < config_.layers; ++i) layers_.push_back(read_layer(files, i, exact));
}

Tensor Model::make_cache(std::int64_t capacity) const {
  return tenon::empty({config_.layers, 2, kv_heads_, capacity, config_.head_size}, DType::f16,
                      device());
}

Tensor Model::forward(const Tensor& ids, const Tensor& positions, const Tensor& cache,
                      std::int64_t outputs) const {
  const std::int64_t tokens = ids.numel();
  Tensor x = team_.rows(ids, config_.vocabulary_size, [&](const Tensor& rows) {
    const auto embed = [&](const auto& table) { return index_select(table, 0, rows); };
    return std::visit(embed, embeddings_).to(DType::f32);
  });
  for (std::int64_t i = 0; i < config_.layers; ++i) {
    // Once the last layer's keys and values are cached, only the tokens that give logits matter.
    const std::int64_t first = i + 1 < config_.layers ? 0 : tokens - outputs;
    const Tensor mixed = attention(layers_[i], x, positions, cache.select(0, i), first);
    if (first == tokens) return tenon::empty({0, config_.vocabulary_size}, device());
    const std::int64_t query_width = config_.heads * config_.head_size;
    x = x.slice(0, first, tokens);
    x += team_.join(
        layers_[i].attention_out(team_.join(mixed, query_width, query_width / config_.kv_heads)),
        config_.width);
    x += team_.join(mlp(layers_[i], x), config_.width);
  }
  return team_.join(output_(norm(x, final_scale_)), config_.vocabulary_size);
}

Tensor Model::norm(const Tensor& x, const Tensor& scale) const {
  return rms_norm(x, {config_.width}, {.weight = scale, .eps = config_.norm_eps});
}

/// Caches the keys and values of `x`, and gives its queries.
Tensor Model::project(const Layer& layer, const Tensor& x, const Tensor& positions,
                      const Tensor& cache) const {
  // The three lie side by side, so that one call rotates queries and keys, and one call caches keys
  // and values.
  const std::int64_t tokens = x.size(0);
  const std::int64_t keys = kv_heads_ * (config_.heads / config_.kv_heads);
  const std::int64_t values = keys + kv_heads_;
  const std::int64_t end = values + kv_heads_;
  const Tensor heads = tenon::empty({tokens, end, config_.head_size}, device());
  const Tensor normed = norm(x, layer.attention_scale);
  layer.query(normed, heads.slice(1, 0, keys).view({tokens, -1}));
  layer.key(normed, heads.slice(1, keys, values).view({tokens, -1}));
  layer.value(normed, heads.slice(1, values, end).view({tokens, -1}));

  const Tensor rotated = heads.slice(1, 0, values);
  rope(rotated, positions.unsqueeze(1),
       {.frequencies = rope_frequencies_, .interleaved = config_.interleaved_rope, .out = rotated});
  const Tensor fresh = heads.slice(1, keys, end).view({tokens, 2, kv_heads_, -1});
  index_copy(cache, 2, positions, fresh.permute({1, 2, 0, 3}).to(cache.dtype()));
  return heads.slice(1, 0, keys);
}

/// Caches all of `x`, and mixes the cached values for its tokens from `first` on.
Tensor Model::attention(const Layer& layer, const Tensor& x, const Tensor& positions,
                        const Tensor& cache, std::int64_t first) const {
  const std::int64_t tokens = x.size(0);
  if (kv_heads_ == 0) return tenon::empty({tokens - first, 0}, device());
  const Tensor queries = project(layer, x, positions, cache).slice(0, first, tokens);
  if (first == tokens) return {};
  const Tensor mixed = tenon::empty(queries.shape(), device());
  scaled_dot_product_attention(
      queries.transpose(0, 1), cache.select(0, 0), cache.select(0, 1),
      {.is_causal = true, .past = positions.select(0, first), .out = mixed.transpose(0, 1)});
  return mixed.view({tokens - first, -1});
}

Tensor Model::mlp(const Layer& layer, const Tensor& x) const {
  const Tensor normed = norm(x, layer.mlp_scale);
  const Tensor gate = layer.gate(normed);
  const auto swiglu = [](const Value& g, const Value& up) { return silu(g) * up; };
  tenon::fuse({.out = gate}, swiglu, gate, layer.up(normed));
  return layer.down(team_.join(gate, config_.mlp_width));
}

}  // namespace llama
