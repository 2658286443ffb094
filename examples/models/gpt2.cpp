// Greedy generation with openai-community/gpt2 and a KV cache.
//
//   gpt2 --device auto --dtype bf16 FOLDER 464,2068,7586,21831

#include <chrono>
#include <iostream>
#include <stdexcept>
#include <string>
#include <tenon/ops.hpp>
#include <vector>

#include "layers.hpp"
#include "setup.hpp"

namespace {

using tenon::DType;
using tenon::Tensor;
using tenon::Value;

/// GPT-2 stores its weights as [in, out]. The transpose is a view.
Linear read_linear(const ModelFiles& files, const std::string& name) {
  Linear layer(files, name);
  layer.weight = layer.weight.transpose();
  return layer;
}

LayerNorm read_norm(const ModelFiles& files, const std::string& name) {
  return {files, name, files.number("layer_norm_epsilon")};
}

class Block {
 public:
  Block(const ModelFiles& files, const std::string& name)
      : attention_norm_(read_norm(files, name + ".ln_1")),
        qkv_(read_linear(files, name + ".attn.c_attn")),
        attention_out_(read_linear(files, name + ".attn.c_proj")),
        mlp_norm_(read_norm(files, name + ".ln_2")),
        up_(read_linear(files, name + ".mlp.c_fc")),
        down_(read_linear(files, name + ".mlp.c_proj")) {}

  /// Updates `x`, [tokens, width], for tokens that follow `past` others. `cache` holds the keys and
  /// the values, as [2, heads, capacity, features].
  void apply(const Tensor& x, const Tensor& cache, std::int64_t past) const {
    const std::int64_t tokens = x.size(0);
    const std::int64_t heads = cache.size(1);
    const Tensor qkv = qkv_(attention_norm_(x)).view({tokens, 3, heads, -1}).permute({1, 2, 0, 3});
    copy(qkv.slice(0, 1, 3), cache.slice(2, past, past + tokens));

    // Each head writes straight into its columns of `mixed`.
    const Tensor seen = cache.slice(2, 0, past + tokens);
    const Tensor mixed = tenon::empty(x.shape(), x.dtype(), x.device());
    scaled_dot_product_attention(
        qkv.select(0, 0), seen.select(0, 0), seen.select(0, 1),
        {.is_causal = true, .past = past, .out = mixed.view({tokens, heads, -1}).transpose(0, 1)});
    x += attention_out_(mixed);

    const Tensor hidden = up_(mlp_norm_(x));
    x += down_(gelu_tanh(hidden, {.out = hidden}));
  }

 private:
  LayerNorm attention_norm_;
  Linear qkv_;
  Linear attention_out_;
  LayerNorm mlp_norm_;
  Linear up_;
  Linear down_;
};

class Gpt2 {
 public:
  explicit Gpt2(const ModelFiles& files)
      : heads_(files.count("n_head")),
        words_(files.matrix("wte.weight")),
        positions_(files.matrix("wpe.weight")),
        final_norm_(read_norm(files, "ln_f")) {
    for (std::int64_t i = 0; i < files.count("n_layer"); ++i) {
      blocks_.emplace_back(files, "h." + std::to_string(i));
    }
  }

  /// The ids stay on the device, so the host never waits for it until the end.
  TokenIds generate(const TokenIds& prompt, std::int64_t count) const {
    const std::int64_t given = std::ssize(prompt);
    const std::int64_t total = given + count;
    if (total - 1 > positions_.size(0)) {
      throw std::invalid_argument(std::to_string(total) + " tokens are too many for " +
                                  std::to_string(positions_.size(0)) + " positions");
    }
    const tenon::Device device = words_.device();
    const Tensor caches = tenon::empty(
        {std::ssize(blocks_), 2, heads_, total, words_.size(1) / heads_}, DType::f32, device);
    const Tensor ids = tenon::empty({total}, DType::i64, device);
    copy(tenon::from_values(prompt), ids.slice(0, 0, given));
    for (std::int64_t past = 0, end = given; end < total; past = end++) {
      argmax(next_logits(ids.slice(0, past, end), caches, past), -1, {.out = ids.select(0, end)});
    }
    return ids.slice(0, given, total).to_vector<std::int64_t>();
  }

 private:
  Tensor next_logits(const Tensor& ids, const Tensor& caches, std::int64_t past) const {
    const Tensor x = fuse(
        [](const Value& word, const Value& at) { return word.to(DType::f32) + at.to(DType::f32); },
        index_select(words_, 0, ids), positions_.slice(0, past, past + ids.numel()));
    for (std::int64_t i = 0; i < std::ssize(blocks_); ++i) {
      blocks_[i].apply(x, caches.select(0, i), past);
    }
    return linear(final_norm_(x.select(0, -1)), words_);
  }

  std::int64_t heads_;
  Tensor words_;
  Tensor positions_;
  std::vector<Block> blocks_;
  LayerNorm final_norm_;
};

void continue_prompt(const ModelFiles& files, const Request& request) {
  const Gpt2 model(files);
  TokenIds ids;
  for (int run = 0; run < request.runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    ids = model.generate(request.sequences[0], request.new_tokens);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::cerr << static_cast<double>(ids.size()) / time.count() << " tokens/s, with the prompt\n";
  }
  for (std::size_t i = 0; i < ids.size(); ++i) std::cout << (i == 0 ? "" : ",") << ids[i];
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return run_example({.description = "Prints the token ids with which GPT-2 continues a prompt.",
                      .generates = true,
                      .run = continue_prompt},
                     argc, argv);
}
