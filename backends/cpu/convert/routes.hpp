// Which kernels, in which order, take one dtype to another.
#pragma once

#include <vector>

#include "simd/kernels.hpp"

namespace tenon::cpu {

struct Stage {
  StageKernel kernel = nullptr;
  int out_bits = 0;  ///< For each element.
  StageArgs args;
};

/// Whether converting leaves every bit as it is.
bool keeps_bits(DType from, DType to, bool clamp);

/// Each of a four-bit dtype's 16 codes, as a `to` of 8 bits or fewer.
std::array<Byte, 16> nibble_table(DType from, DType to, bool clamp);

/// For a pair that does not keep its bits.
std::vector<Stage> route(const ConvertKernels& kernels, DType from, DType to, bool clamp);

}  // namespace tenon::cpu
