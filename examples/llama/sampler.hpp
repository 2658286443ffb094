#pragma once

#include <cstdint>
#include <random>
#include <tenon/tensor.hpp>

#include "common.hpp"

namespace llama {

/// Applied in this order, as transformers does.
struct Sampling {
  double temperature = 0;   ///< 0 always picks the likeliest token.
  std::int64_t top_k = 40;  ///< Keeps this many tokens; 0 keeps all.
  double top_p = 0.95;      ///< Of those, keeps the fewest that hold this share of the probability.
  std::uint64_t seed = std::random_device()();
};

class Sampler {
 public:
  explicit Sampler(const Sampling& sampling) : sampling_(sampling), random_(sampling.seed) {}

  /// Only the `top_k` largest of `logits` leave their device.
  Token operator()(const tenon::Tensor& logits);

 private:
  Sampling sampling_;
  std::mt19937_64 random_;
};

}  // namespace llama
