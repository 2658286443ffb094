// Granlund and Montgomery's division by a multiplication. The host compiles this file too.
#pragma once

struct Divisor {
  uint32_t extent;
  uint32_t multiplier;
  uint32_t shift;
};

/// `value` is below 2^31.
TENON_RULE uint32_t quotient(uint32_t value, struct Divisor divisor) {
  return ((uint32_t)(((uint64_t)value * divisor.multiplier) >> 32) + value) >> divisor.shift;
}
