// Sentence embeddings with sentence-transformers/all-MiniLM-L6-v2, for a padded batch.
//
//   minilm --device auto --dtype f16 FOLDER 101,7592,2088,102 101,3407,102

#include <algorithm>
#include <iomanip>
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

LayerNorm read_norm(const ModelFiles& files, const std::string& name) {
  return {files, name + ".LayerNorm", files.number("layer_norm_eps")};
}

class Layer {
 public:
  Layer(const ModelFiles& files, const std::string& name)
      : heads_(files.count("num_attention_heads")),
        qkv_({files, name + ".attention.self.query"}, {files, name + ".attention.self.key"},
             {files, name + ".attention.self.value"}),
        attention_out_(files, name + ".attention.output.dense"),
        attention_norm_(read_norm(files, name + ".attention.output")),
        up_(files, name + ".intermediate.dense"),
        down_(files, name + ".output.dense"),
        output_norm_(read_norm(files, name + ".output")) {}

  /// `x` is [batch, tokens, width], and `is_real` is [batch, 1, 1, tokens].
  Tensor operator()(const Tensor& x, const Tensor& is_real) const {
    const std::int64_t batch = x.size(0);
    const std::int64_t tokens = x.size(1);
    const Tensor qkv = qkv_(x).view({batch, tokens, 3, heads_, -1}).permute({2, 0, 3, 1, 4});

    // Each head writes straight into its columns of `mixed`.
    const Tensor mixed = tenon::empty(x.shape(), x.dtype(), x.device());
    scaled_dot_product_attention(
        qkv.select(0, 0), qkv.select(0, 1), qkv.select(0, 2),
        {.mask = is_real, .out = mixed.view({batch, tokens, heads_, -1}).transpose(1, 2)});
    const Tensor attended = attention_norm_(attention_out_(mixed, {.residual = x}));

    const Tensor hidden = up_(attended, {.activation = tenon::Activation::gelu});
    return output_norm_(down_(hidden, {.residual = attended}));
  }

 private:
  std::int64_t heads_;
  Linear qkv_;
  Linear attention_out_;
  LayerNorm attention_norm_;
  Linear up_;
  Linear down_;
  LayerNorm output_norm_;
};

class MiniLm {
 public:
  explicit MiniLm(const ModelFiles& files)
      : words_(files.matrix("embeddings.word_embeddings.weight")),
        positions_(files.matrix("embeddings.position_embeddings.weight")),
        first_segment_(files.matrix("embeddings.token_type_embeddings.weight").select(0, 0)),
        norm_(read_norm(files, "embeddings")) {
    for (std::int64_t i = 0; i < files.count("num_hidden_layers"); ++i) {
      layers_.emplace_back(files, "encoder.layer." + std::to_string(i));
    }
  }

  /// From [batch, tokens] ids, in which padding is false in `is_real`, to unit vectors.
  Tensor embed(const Tensor& ids, const Tensor& is_real) const {
    if (ids.size(1) > positions_.size(0)) {
      throw std::invalid_argument(std::to_string(ids.size(1)) + " tokens are too many for " +
                                  std::to_string(positions_.size(0)) + " positions");
    }
    Tensor x = norm_(fuse(
        [](const Value& word, const Value& segment, const Value& at) {
          return word.to(DType::f32) + segment.to(DType::f32) + at.to(DType::f32);
        },
        index_select(words_, 0, ids), first_segment_, positions_.slice(0, 0, ids.size(1))));
    for (const Layer& layer : layers_) x = layer(x, is_real.unsqueeze(1).unsqueeze(1));

    // The sum over the real tokens has the direction of their mean.
    const Tensor sums = matmul(is_real.to(x.dtype()).unsqueeze(1), x).squeeze(1);
    return fuse([](const Value& sum, const Value& squares) { return sum * rsqrt(squares); }, sums,
                sum(sums * sums, -1, {.keepdim = true}));
  }

 private:
  Tensor words_;
  Tensor positions_;
  Tensor first_segment_;
  LayerNorm norm_;
  std::vector<Layer> layers_;
};

void embed_sentences(const ModelFiles& files, const Request& request) {
  std::size_t longest = 0;
  for (const TokenIds& sentence : request.sequences) longest = std::max(longest, sentence.size());
  TokenIds ids;
  std::vector<bool> is_real;
  for (const TokenIds& sentence : request.sequences) {
    for (std::size_t i = 0; i < longest; ++i) {
      ids.push_back(i < sentence.size() ? sentence[i] : 0);
      is_real.push_back(i < sentence.size());
    }
  }

  const tenon::Shape shape{std::ssize(request.sequences), static_cast<std::int64_t>(longest)};
  const Tensor embeddings = MiniLm(files).embed(tenon::from_values(ids, shape, files.device()),
                                                tenon::from_values(is_real, shape, files.device()));
  std::int64_t printed = 0;
  for (const float value : embeddings.to_vector<float>()) {
    std::cout << std::setprecision(9) << value
              << (++printed % embeddings.size(1) == 0 ? '\n' : ' ');
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_example({.description = "Prints a line with the embedding of each sequence.",
                      .generates = false,
                      .run = embed_sentences},
                     argc, argv);
}
