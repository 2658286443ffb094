#include "sampler.hpp"

#include <algorithm>
#include <cmath>
#include <tenon/ops.hpp>

namespace llama {

Token Sampler::operator()(const tenon::Tensor& logits) {
  const std::int64_t size = logits.numel();
  const std::int64_t kept = sampling_.top_k == 0 ? size : std::min(sampling_.top_k, size);
  const tenon::TopK best = topk(logits.view({size}), sampling_.temperature == 0 ? 1 : kept);
  const std::vector<float> scores = best.values.to_vector<float>();
  if (!std::isfinite(scores[0])) fail("the model gave a logit of {}", scores[0]);
  if (scores.size() == 1) return best.indices.item<Token>();

  std::vector<double> running_sums;
  running_sums.reserve(scores.size());
  double sum = 0;
  for (const float score : scores) {
    running_sums.push_back(sum += std::exp((score - scores[0]) / sampling_.temperature));
  }
  const auto first_to_reach = [&](double mass) {
    return std::ranges::lower_bound(running_sums, mass);
  };
  const double nucleus = *first_to_reach(sampling_.top_p * sum);
  const auto drawn = first_to_reach(std::uniform_real_distribution(0.0, nucleus)(random_));
  return best.indices.select(0, drawn - running_sums.begin()).item<Token>();
}

}  // namespace llama
