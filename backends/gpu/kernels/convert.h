// Applies number_rules.h to packets. The result depends on none of the device's floating-point
// formats or modes.

TENON_FUNCTION struct Element convert_element(struct Variant variant, struct Element element) {
  const struct DType from = dtypes[variant.from];
  const struct DType to = dtypes[variant.to];
  uint64_t real = element.low;
  uint64_t imaginary = element.high;
  if (from.parts == 2 && from.format.bits == 32) {
    imaginary = real >> 32;
    real &= low_bits(32);
  }
  struct Element result = {convert_code(from.format, real, to.format, variant.clamp), 0};
  if (from.parts == 2) {
    imaginary = convert_code(from.format, imaginary, to.format, variant.clamp);
    if (to.format.bits == 32) result.low |= imaginary << 32;
    result.high = imaginary;
  }
  return result;
}

/// Takes the shortcut in every lane at once, and then corrects the rare lanes that had none.
TENON_FUNCTION void convert_narrow(struct Variant variant, const struct Packet* input,
                                   struct Packet* output) {
  const struct DType from = dtypes[variant.from];
  const struct DType to = dtypes[variant.to];
  uint32_t codes[most_lanes];
  uint32_t results[most_lanes];
  bool is_valid = true;
  TENON_EACH_LANE
  for (int32_t lane = 0; lane < variant.write_lanes; ++lane) {
    codes[lane] = (uint32_t)get_lane(input, from.format.bits, lane).low;
    const struct Shortcut shortcut = take_shortcut(from, codes[lane], to);
    results[lane] = shortcut.code;
    is_valid &= shortcut.is_valid;
  }
  if (!is_valid) {
    TENON_EACH_LANE
    for (int32_t lane = 0; lane < variant.write_lanes; ++lane) {
      if (take_shortcut(from, codes[lane], to).is_valid) continue;
      results[lane] = (uint32_t)convert_code(from.format, codes[lane], to.format, variant.clamp);
    }
  }
  TENON_EACH_LANE
  for (int32_t lane = 0; lane < variant.write_lanes; ++lane) {
    const struct Element element = {results[lane], 0};
    set_lane(output, to.format.bits, lane, element);
  }
}

/// Converts the variant's `write_lanes` elements, and stores them.
TENON_FUNCTION void store_converted(struct Variant variant, const struct Packet* input,
                                    TENON_GLOBAL uint8_t* memory, int64_t position) {
  const int32_t bits = bits_of(variant.to);
  if (variant.from == variant.to && !variant.clamp) {
    store_packet(memory, position, bits, variant.write_lanes, input);
    return;
  }
  struct Packet output;
  if (hardware_converts(variant)) {
    TENON_EACH_LANE
    for (int32_t lane = 0; lane < variant.write_lanes; ++lane) {
      const uint32_t code = (uint32_t)get_lane(input, bits_of(variant.from), lane).low;
      const struct Element element = {convert_in_hardware(variant, code), 0};
      set_lane(&output, bits, lane, element);
    }
  } else if (has_shortcut(dtypes[variant.from], dtypes[variant.to])) {
    convert_narrow(variant, input, &output);
  } else {
    TENON_EACH_LANE
    for (int32_t lane = 0; lane < variant.write_lanes; ++lane) {
      const struct Element element = get_lane(input, bits_of(variant.from), lane);
      set_lane(&output, bits, lane, convert_element(variant, element));
    }
  }
  store_packet(memory, position, bits, variant.write_lanes, &output);
}
