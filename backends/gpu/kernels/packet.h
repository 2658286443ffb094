// Neighbouring elements, which one thread moves in accesses of up to 16 bytes.

/// The bits of one element. Only the widest dtype uses `high`.
struct Element {
  uint64_t low;
  uint64_t high;
};

enum { most_lanes = 32 };

union Packet {
  Bytes16 wide[2];
  uint64_t u64[4];
  uint32_t u32[8];
  uint16_t u16[16];
  uint8_t u8[32];
};

TENON_FUNCTION struct Element get_lane(const union Packet* packet, int32_t bits, int32_t lane) {
  struct Element element = {0, 0};
  switch (bits) {
    case 4: element.low = (packet->u8[lane / 2] >> (lane % 2 * 4)) & 15; break;
    case 8: element.low = packet->u8[lane]; break;
    case 16: element.low = packet->u16[lane]; break;
    case 32: element.low = packet->u32[lane]; break;
    case 64: element.low = packet->u64[lane]; break;
    default: element.low = packet->u64[2 * lane]; element.high = packet->u64[2 * lane + 1];
  }
  return element;
}

/// Four-bit lanes must be set in rising order.
TENON_FUNCTION void set_lane(union Packet* packet, int32_t bits, int32_t lane,
                             struct Element element) {
  const uint64_t low = element.low;
  switch (bits) {
    case 4:
      packet->u8[lane / 2] = (uint8_t)(lane % 2 == 0 ? low : packet->u8[lane / 2] | low << 4);
      break;
    case 8: packet->u8[lane] = (uint8_t)low; break;
    case 16: packet->u16[lane] = (uint16_t)low; break;
    case 32: packet->u32[lane] = (uint32_t)low; break;
    case 64: packet->u64[lane] = low; break;
    default: packet->u64[2 * lane] = low; packet->u64[2 * lane + 1] = element.high;
  }
}

TENON_FUNCTION int64_t byte_of(int64_t position, int32_t bits) {
  return bits == 4 ? position >> 1 : position * (bits / 8);
}

/// `position` is a multiple of `lanes`.
TENON_FUNCTION void load_packet(TENON_GLOBAL const uint8_t* memory, int64_t position, int32_t bits,
                                int32_t lanes, union Packet* packet) {
  TENON_GLOBAL const uint8_t* const at = memory + byte_of(position, bits);
  switch (bits * lanes) {
    case 4: packet->u8[0] = (*at >> (position & 1) * 4) & 15; break;
    case 8: packet->u8[0] = *at; break;
    case 16: packet->u16[0] = *(TENON_GLOBAL const uint16_t*)at; break;
    case 32: packet->u32[0] = *(TENON_GLOBAL const uint32_t*)at; break;
    case 64: packet->u64[0] = *(TENON_GLOBAL const uint64_t*)at; break;
    default:
      packet->wide[0] = *(TENON_GLOBAL const Bytes16*)at;
      if (bits * lanes > 128) packet->wide[1] = *(TENON_GLOBAL const Bytes16*)(at + 16);
  }
}

/// `position` is a multiple of `lanes`, and the lanes are whole bytes.
TENON_FUNCTION void store_packet(TENON_GLOBAL uint8_t* memory, int64_t position, int32_t bits,
                                 int32_t lanes, const union Packet* packet) {
  TENON_GLOBAL uint8_t* const at = memory + byte_of(position, bits);
  switch (bits * lanes) {
    case 8: *at = packet->u8[0]; break;
    case 16: *(TENON_GLOBAL uint16_t*)at = packet->u16[0]; break;
    case 32: *(TENON_GLOBAL uint32_t*)at = packet->u32[0]; break;
    case 64: *(TENON_GLOBAL uint64_t*)at = packet->u64[0]; break;
    default:
      *(TENON_GLOBAL Bytes16*)at = packet->wide[0];
      if (bits * lanes > 128) *(TENON_GLOBAL Bytes16*)(at + 16) = packet->wide[1];
  }
}
