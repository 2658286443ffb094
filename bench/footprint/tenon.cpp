// The smallest useful program, whose compile time and run time are measured.
#include <tenon/tenon.hpp>

int main() {
  const tenon::Device cpu = tenon::device("cpu");
  const tenon::Tensor ones = tenon::full({4, 4}, 1.0F, tenon::DType::f32, cpu);
  const tenon::Tensor halves = ones.transpose().to(tenon::DType::f16);
  const auto corner = halves.select(0, 3).select(0, 3).item<float>();
  return corner == 1.0F ? 0 : 1;
}
