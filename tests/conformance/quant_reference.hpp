// GGUF's block formats, stated a second time: one plain loop for each, with nothing of Tenon's
// table.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/random.hpp"
#include "tenon/plugin/quant_format.hpp"

namespace tenon::test {

struct Weight {
  float value;
  float reach;  ///< No value that its sub-block can hold is larger, nor is either of its terms.
};

struct BlockFormat {
  QuantFormat format;
  const char* name;
  std::int64_t elements;
  std::int64_t bytes;
  int factors_at;  ///< The byte of its f16 factors.
  int factors;
  /// The root mean square error of llama.cpp's quantiser on normal values with a variance of 1.
  double peer_error;
  Weight (*decode)(const std::uint8_t* block, int element);

  std::vector<Weight> decode_all(std::span<const std::uint8_t> blocks) const;

  /// Any bytes. With `ordinary`, the factors are finite and the values moderate.
  std::vector<std::uint8_t> draw(std::int64_t count, Random& random, bool ordinary) const;
};

std::span<const BlockFormat> block_formats();

}  // namespace tenon::test
