// `first_load FILE` loads it as f32, and prints the seconds that this took.
#include <chrono>
#include <iostream>
#include <tenon/io.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto start = std::chrono::steady_clock::now();
  const tenon::Weights weights = tenon::load(argv[1], {.dtype = tenon::DType::f32});
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}
