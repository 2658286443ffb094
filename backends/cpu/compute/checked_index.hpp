// Reading an index that a user gave.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include "simd/kernels.hpp"

namespace tenon::cpu {

[[noreturn, gnu::cold]] inline void throw_out_of_range(std::int64_t index, std::int64_t extent) {
  throw std::invalid_argument("index " + std::to_string(index) +
                              " is out of range for an axis of " + std::to_string(extent));
}

template <class Index>
std::int64_t checked_index(const Byte* at, std::int64_t extent) {
  Index index;
  std::memcpy(&index, at, sizeof index);
  if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(extent))
    throw_out_of_range(index, extent);
  return index;
}

}  // namespace tenon::cpu
