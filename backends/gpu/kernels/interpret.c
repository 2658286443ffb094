// Runs any short elementwise program, which it takes as an argument. Each thread makes one element.

#include "opcodes.h"

TENON_KERNEL void tenon_interpret(TENON_GLOBAL uint8_t* output, TENON_GLOBAL const uint8_t* input1,
                                  TENON_GLOBAL const uint8_t* input2,
                                  TENON_GLOBAL const uint8_t* input3,
                                  TENON_GLOBAL const uint8_t* input4,
                                  TENON_GLOBAL const uint8_t* input5,
                                  TENON_GLOBAL const uint8_t* input6,
                                  TENON_GLOBAL const uint8_t* input7,
                                  TENON_ARGUMENTS(InterpreterArguments) job) {
  const uint32_t item = item_index(job->first_group);
  if (item >= job->map.axes.items) return;
  TENON_GLOBAL const uint8_t* const operands[max_interpreted_operands] = {
      output, input1, input2, input3, input4, input5, input6, input7};
  const int32_t rank = job->map.axes.rank;
  uint64_t results[max_interpreted_steps];
  for (int32_t i = 0; i < job->step_count; ++i) {
    const struct Step now = job->steps[i];
    const int32_t first = now.arguments[0];
    if (now.opcode == TENON_LOAD) {
      const int64_t position = map_position(&job->map, rank, 1, first, item);
      results[i] = load_as(operands[first], job->dtypes[first], position, now.type);
    } else if (now.opcode == TENON_CONSTANT) {
      results[i] = job->map.constants[first];
    } else if (now.opcode == TENON_CONVERT) {
      results[i] = convert_through(now.arguments[1], results[first], now.through, now.type);
    } else {
      results[i] = operate(now.opcode, now.type, results[first], results[now.arguments[1]],
                           results[now.arguments[2]]);
    }
  }
  store_from(output, job->dtypes[0], map_position(&job->map, rank, 1, 0, item),
             job->steps[job->step_count - 1].type, results[job->step_count - 1]);
}
