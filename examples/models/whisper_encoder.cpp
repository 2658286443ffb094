// The encoder of openai/whisper-tiny. The input is a log-mel spectrogram: [batch, 80, 3000].
//
//   whisper_encoder --device auto FOLDER features.npy states.npy

#include <stdexcept>
#include <string>
#include <tenon/ops.hpp>

#include "setup.hpp"

namespace {

using tenon::Activation;
using tenon::Tensor;

/// Reads each parameter when it is needed, since the encoder runs once.
class Encoder {
 public:
  explicit Encoder(const ModelFiles& files) : files_(files) {}

  Tensor operator()(const Tensor& features) const {
    Tensor x = convolve(convolve(features, "conv1", 1), "conv2", 2).transpose();
    const Tensor positions = weight("embed_positions");
    if (x.rank() != 3 || x.size(1) > positions.size(0)) {
      throw std::invalid_argument("the input must be [batch, mel bins, frames], with up to " +
                                  std::to_string(2 * positions.size(0)) + " frames");
    }
    x = x + positions.slice(0, 0, x.size(1));
    for (std::int64_t i = 0; i < files_.count("encoder_layers"); ++i) {
      const std::string layer = "layers." + std::to_string(i) + ".";
      x = project(attend(normalize(x, layer + "self_attn_layer_norm"), layer + "self_attn."),
                  layer + "self_attn.out_proj", {.residual = x});
      const Tensor hidden = project(normalize(x, layer + "final_layer_norm"), layer + "fc1",
                                    {.activation = Activation::gelu});
      x = project(hidden, layer + "fc2", {.residual = x});
    }
    return normalize(x, "layer_norm");
  }

 private:
  Tensor weight(const std::string& name) const { return files_.matrix(prefix + name + ".weight"); }
  Tensor bias(const std::string& name) const { return files_.vector(prefix + name + ".bias"); }

  Tensor convolve(const Tensor& x, const std::string& name, int stride) const {
    return conv1d(x, weight(name), bias(name),
                  {.stride = stride, .padding = 1, .activation = Activation::gelu});
  }

  Tensor project(const Tensor& x, const std::string& name,
                 const tenon::LinearOptions& options = {}) const {
    return linear(x, weight(name), bias(name), options);
  }

  Tensor normalize(const Tensor& x, const std::string& name) const {
    return layer_norm(x, {x.size(-1)},
                      {.weight = files_.vector(prefix + name + ".weight"), .bias = bias(name)});
  }

  Tensor attend(const Tensor& x, const std::string& name) const {
    const auto by_heads = [&](const Tensor& all) {
      return all.view({x.size(0), x.size(1), files_.count("encoder_attention_heads"), -1})
          .transpose(1, 2);
    };
    Tensor mixed = tenon::empty(x.shape(), x.dtype(), x.device());
    scaled_dot_product_attention(by_heads(project(x, name + "q_proj")),
                                 by_heads(linear(x, weight(name + "k_proj"))),
                                 by_heads(project(x, name + "v_proj")), {.out = by_heads(mixed)});
    return mixed;
  }

  static constexpr const char* prefix = "model.encoder.";
  const ModelFiles& files_;
};

Tensor encode(const ModelFiles& files, const Tensor& features) { return Encoder(files)(features); }

}  // namespace

int main(int argc, char** argv) {
  return run_example(
      {.description = "Writes the hidden states: one for each two frames.", .apply = encode}, argc,
      argv);
}
