// Runs a language model of the Llama or Qwen2 architecture. docs/llama.md is its manual.
//
//   llama SmolLM2-135M-Instruct --chat --prompt "What is a mortise?"

#include <iostream>

#include "run.hpp"

int main(int argc, char** argv) try {
  llama::Options options;
  if (const auto status = parse_options(argc, argv, options)) return *status;
  run(options, tenon::device(options.device), {}, std::cout);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "llama: " << error.what() << '\n';
  return 1;
}
