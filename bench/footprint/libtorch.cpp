// tenon.cpp on ATen, which is lighter than <torch/torch.h>.
#include <ATen/ATen.h>

int main() {
  const at::Device cpu("cpu");
  const at::Tensor ones = at::full({4, 4}, 1.0F, at::dtype(at::kFloat).device(cpu));
  const at::Tensor halves = ones.t().to(at::kHalf);
  const auto corner = halves.select(0, 3).select(0, 3).item<float>();
  return corner == 1.0F ? 0 : 1;
}
