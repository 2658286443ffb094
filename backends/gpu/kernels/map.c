// One elementwise program, compiled. Each thread makes TENON_LANES neighbours. The host defines
//
//   TENON_INPUTS(X)   as X(operand, dtype, stride) for each input. The stride is that between
//                     lanes: 0, 1 for an aligned packet, or -1 for any other
//   TENON_STEPS       as statements that make `result`, of the type TENON_RESULT, for one `lane`.
//                     Their constants are in the arguments

#include "opcodes.h"

TENON_FUNCTION void read_lanes(TENON_GLOBAL const uint8_t* memory,
                               TENON_IN_ARGUMENTS const struct MapArguments* job, int32_t operand,
                               int32_t dtype, int32_t stride, uint32_t item,
                               struct Packet* packet) {
  const int64_t position = map_position(job, TENON_RANK, TENON_LANES, operand, item);
  if (stride == 1) {
    load_packet(memory, position, bits_of(dtype), TENON_LANES, packet);
    return;
  }
  const int32_t apart = stride == 0 ? 0 : job->strides[operand * TENON_RANK];
  TENON_UNROLL
  for (int32_t lane = 0; lane < TENON_LANES; ++lane) {
    set_lane_from(packet, dtype, lane, dtype,
                  load_as(memory, dtype, position + lane * apart, dtype));
  }
}

#define TENON_PARAMETER(operand, dtype, stride) TENON_GLOBAL const uint8_t *input##operand,
#define TENON_READ(operand, dtype, stride) \
  struct Packet packet##operand;           \
  read_lanes(input##operand, job, operand, dtype, stride, item, &packet##operand);

// An input may be the output, so no pointer is restricted.
TENON_KERNEL void tenon_map(TENON_GLOBAL uint8_t* output,
                            TENON_INPUTS(TENON_PARAMETER) TENON_ARGUMENTS(MapArguments) job) {
  const uint32_t item = item_index(job->first_group);
  if (item >= job->axes.items) return;
  TENON_INPUTS(TENON_READ)
  struct Packet results;
  TENON_UNROLL
  for (int32_t lane = 0; lane < TENON_LANES; ++lane) {
    TENON_STEPS
    set_lane_from(&results, TENON_OUTPUT, lane, TENON_RESULT, result);
  }
  store_packet(output, map_position(job, TENON_RANK, TENON_LANES, 0, item), bits_of(TENON_OUTPUT),
               TENON_LANES, &results);
}
