// Applies number_rules.h to packets. The result depends on none of the device's floating-point
// formats or modes.
#pragma once

#include "fast_convert.h"
#include "hardware_convert.h"
#include "packet.h"

TENON_FUNCTION struct Element convert_element(struct Conversion conversion,
                                              struct Element element) {
  const struct DType from = dtypes[conversion.from];
  const struct DType to = dtypes[conversion.to];
  uint64_t real = element.low;
  uint64_t imaginary = element.high;
  if (from.parts == 2 && from.format.bits == 32) {
    imaginary = real >> 32;
    real &= low_bits(32);
  }
  struct Element result = {convert_code(from.format, real, to.format, conversion.clamp), 0};
  if (from.parts == 2) {
    imaginary = convert_code(from.format, imaginary, to.format, conversion.clamp);
    if (to.format.bits == 32) result.low |= imaginary << 32;
    result.high = imaginary;
  }
  return result;
}

/// Takes the fast path in every lane at once, and then corrects the rare lanes that it missed.
TENON_FUNCTION void convert_narrow(struct Conversion conversion, const struct Packet* input,
                                   struct Packet* output) {
  const struct DType from = dtypes[conversion.from];
  const struct DType to = dtypes[conversion.to];
  uint32_t codes[max_packet_lanes];
  uint32_t results[max_packet_lanes];
  bool is_valid = true;
  TENON_UNROLL_FIXED
  for (int32_t lane = 0; lane < conversion.lanes; ++lane) {
    codes[lane] = (uint32_t)get_lane(input, from.format.bits, lane).low;
    const struct FastResult fast = convert_fast(from, codes[lane], to);
    results[lane] = fast.code;
    is_valid &= fast.is_valid;
  }
  if (!is_valid) {
    TENON_UNROLL_FIXED
    for (int32_t lane = 0; lane < conversion.lanes; ++lane) {
      if (convert_fast(from, codes[lane], to).is_valid) continue;
      results[lane] = (uint32_t)convert_code(from.format, codes[lane], to.format, conversion.clamp);
    }
  }
  TENON_UNROLL_FIXED
  for (int32_t lane = 0; lane < conversion.lanes; ++lane) {
    const struct Element element = {results[lane], 0};
    set_lane(output, to.format.bits, lane, element);
  }
}

/// Converts the conversion's lanes, and stores them.
TENON_FUNCTION void store_converted(struct Conversion conversion, const struct Packet* input,
                                    TENON_GLOBAL uint8_t* memory, int64_t position) {
  const int32_t bits = bits_of(conversion.to);
  if (conversion.from == conversion.to && !conversion.clamp) {
    store_packet(memory, position, bits, conversion.lanes, input);
    return;
  }
  struct Packet output;
  if (hardware_converts(conversion)) {
    TENON_UNROLL_FIXED
    for (int32_t lane = 0; lane < conversion.lanes; ++lane) {
      const uint64_t code = get_lane(input, bits_of(conversion.from), lane).low;
      const struct Element element = {convert_in_hardware(conversion, code), 0};
      set_lane(&output, bits, lane, element);
    }
  } else if (has_fast_path(dtypes[conversion.from], dtypes[conversion.to])) {
    convert_narrow(conversion, input, &output);
  } else {
    TENON_UNROLL_FIXED
    for (int32_t lane = 0; lane < conversion.lanes; ++lane) {
      const struct Element element = get_lane(input, bits_of(conversion.from), lane);
      set_lane(&output, bits, lane, convert_element(conversion, element));
    }
  }
  store_packet(memory, position, bits, conversion.lanes, &output);
}
