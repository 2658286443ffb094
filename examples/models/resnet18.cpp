// Classifies images with timm/resnet18.a1_in1k. The input is normalised: [batch, 3, height, width].
//
//   resnet18 --device auto FOLDER images.npy logits.npy

#include <optional>
#include <string>
#include <tenon/ops.hpp>
#include <vector>

#include "setup.hpp"

namespace {

using tenon::Activation;
using tenon::Tensor;

/// A convolution, with the batch norm that follows it folded into its weight and bias.
class Convolution {
 public:
  Convolution(const ModelFiles& files, const std::string& name, const std::string& norm, int stride)
      : stride_(stride) {
    const Tensor scale =
        files.vector(norm + ".weight") * rsqrt(files.vector(norm + ".running_var") + 1e-5);
    bias_ = files.vector(norm + ".bias") - files.vector(norm + ".running_mean") * scale;
    // With the output channels last in memory, the cpu reads the weight fastest, and the result is
    // channels-last.
    const Tensor stored = files.vector(name + ".weight").permute({1, 2, 3, 0}) * scale;
    weight_ = stored.to(files.dtype()).contiguous().permute({3, 0, 1, 2});
  }

  Tensor operator()(const Tensor& x, Activation activation, const Tensor& residual = {}) const {
    return conv2d(x, weight_, bias_,
                  {.stride = stride_,
                   .padding = weight_.size(-1) / 2,
                   .residual = residual,
                   .activation = activation});
  }

 private:
  int stride_;
  Tensor weight_;
  Tensor bias_;
};

class Block {
 public:
  Block(const ModelFiles& files, const std::string& name, int stride)
      : first_(files, name + ".conv1", name + ".bn1", stride),
        second_(files, name + ".conv2", name + ".bn2", 1) {
    if (stride != 1)
      shortcut_.emplace(files, name + ".downsample.0", name + ".downsample.1", stride);
  }

  Tensor operator()(const Tensor& x) const {
    const Tensor residual = shortcut_ ? (*shortcut_)(x, Activation::none) : x;
    return second_(first_(x, Activation::relu), Activation::relu, residual);
  }

 private:
  Convolution first_;
  Convolution second_;
  std::optional<Convolution> shortcut_;
};

Tensor classify(const ModelFiles& files, const Tensor& images) {
  const Convolution stem(files, "conv1", "bn1", 2);
  std::vector<Block> blocks;
  for (int layer = 1; layer <= 4; ++layer) {
    blocks.emplace_back(files, "layer" + std::to_string(layer) + ".0", layer == 1 ? 1 : 2);
    blocks.emplace_back(files, "layer" + std::to_string(layer) + ".1", 1);
  }

  Tensor x = max_pool2d(stem(images, Activation::relu), 3, {.stride = 2, .padding = 1});
  for (const Block& block : blocks) x = block(x);
  return linear(adaptive_avg_pool2d(x, 1).squeeze(-1).squeeze(-1), files.matrix("fc.weight"),
                files.vector("fc.bias"));
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(
      {.description = "Writes the logits of ImageNet's classes for each image.", .apply = classify},
      argc, argv);
}
