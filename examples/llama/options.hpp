#pragma once

#include <cstdint>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "sampler.hpp"

namespace llama {

/// The command line. `--help` and docs/llama.md describe it.
struct Options {
  std::string model;
  std::string device = "cpu";
  std::string quantize;
  bool exact = false;
  bool strict = false;

  // Exactly one of these three is given.
  std::optional<std::string> prompt;
  Tokens ids;
  std::vector<std::int64_t> bench;

  bool chat = false;
  std::string system = "You are a helpful assistant.";
  bool tokenize = false;
  bool perplexity = false;
  std::optional<std::int64_t> tokens;
  Sampling sampling;
  int runs = 1;
};

/// Fills `options`. After `--help` or a mistake, it prints the reason and gives the exit status.
std::optional<int> parse_options(int argc, char** argv, Options& options,
                                 std::ostream& out = std::cout, std::ostream& errors = std::cerr);

}  // namespace llama
