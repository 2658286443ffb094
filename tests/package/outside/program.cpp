// program DEVICE FILE: saves a matrix to FILE, loads it onto DEVICE, and says what was used.
#include <iostream>
#include <tenon/io.hpp>
#include <tenon/tenon.hpp>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const tenon::Tensor matrix = tenon::from_values<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  tenon::save(argv[2], {{"w", matrix.permute({1, 0})}});

  const auto weights =
      tenon::load(argv[2], {.device = tenon::device(argv[1]), .dtype = tenon::DType::bf16});
  const tenon::Tensor loaded = weights.at("w").to(tenon::DType::f32);  // A kernel, on a GPU.
  std::cout << loaded.device() << " holds";
  for (const float value : loaded.to_vector<float>()) std::cout << ' ' << value;
  std::cout << '\n';

  for (const tenon::PluginStatus& plugin : tenon::DeviceRegistry::instance().plugins()) {
    std::cout << plugin.path << '\n';
  }
}
