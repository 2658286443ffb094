#include "compute/map_plan.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace tenon::cpu {
namespace {

/// Whether the interpreter of `type` reads and writes `dtype` itself.
bool is_direct(DType dtype, DType type) {
  return dtype == type || (type == DType::f32 && (dtype == DType::f16 || dtype == DType::bf16));
}

/// The action that takes the second argument in the accumulator, if there is one.
std::optional<Action> reversed(Opcode opcode) {
  switch (opcode) {
    case Opcode::add:
    case Opcode::multiply:
    case Opcode::minimum:
    case Opcode::maximum:
    case Opcode::bitwise_and:
    case Opcode::bitwise_or:
    case Opcode::bitwise_xor:
    case Opcode::equal:
    case Opcode::not_equal: return action_of(opcode);
    case Opcode::subtract: return subtract_from_slot;
    case Opcode::divide: return divide_slot;
    default: return std::nullopt;
  }
}

/// The addition or multiplication that reads its second argument as a narrow float.
Action reading_half(Opcode opcode, DType dtype) {
  if (opcode == Opcode::add) return dtype == DType::f16 ? add_f16 : add_bf16;
  return dtype == DType::f16 ? multiply_f16 : multiply_bf16;
}

/// In nanoseconds for 1024 elements.
std::int64_t cost_of(Opcode opcode) {
  switch (info_of(opcode).cost) {
    case OpcodeCost::cheap: return 5;
    case OpcodeCost::moderate: return 120;
    case OpcodeCost::slow: break;
  }
  return 1500;
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the arrays are filled as they are used.
MapCompiler::MapCompiler(const ComputeContext& context, const MapJob& job, std::uint32_t repeated)
    : MapPlan(context, job, repeated) {
  temporaries_ = own_temporaries_;
  passes_ = own_passes_;
  steps_ = own_steps_;
  for (int i = 0; i < job.instruction_count; ++i) {
    const Instruction& instruction = job.instructions[i];
    const int arity = arity_of(instruction.opcode);
    places_[i] = {-1, 0};
    if (arity == 0) place_leaf(i);
    for (int j = 0; j < arity; ++j) ++places_[instruction.arguments[j]].uses_left;
  }
  for (int i = 0; i < job.instruction_count; ++i) {
    if (arity_of(job.instructions[i].opcode) != 0) compile(i);
  }
  store_result();
  for (Pass& pass : std::span(own_passes_, pass_count_)) {
    if (pass.converter == nullptr)
      pass.kernel = context.kernels.map[slot(pass.type)](steps_ + pass.from, steps_ + pass.to);
  }
  bytes_ = slot_table_bytes();
  for (const Temporary& each : std::span(temporaries_, temporary_count_)) {
    bytes_ += each.leaf != nullptr || pass_count_ == 1 ? block_bytes : tile * size_of(each.dtype);
  }
}

int MapCompiler::add_temporary(DType dtype, const Instruction* leaf) {
  own_temporaries_[temporary_count_] = {dtype, leaf};
  return operand_count_ + temporary_count_++;
}

void MapCompiler::add_conversion(int from, int to) {
  spill();
  held_ = -1;
  const Converter& converter = context_.engine.converter(dtype_of(from), dtype_of(to));
  own_passes_[pass_count_++] = {
      &converter, nullptr, {}, static_cast<std::int16_t>(from), static_cast<std::int16_t>(to)};
  cost_ += converter.cost();
}

void MapCompiler::add_step(Action action, int slot, int other_slot) {
  own_steps_[step_count_++] = {action, static_cast<std::int16_t>(slot),
                               static_cast<std::int16_t>(other_slot)};
  ++own_passes_[pass_count_ - 1].to;
}

/// A narrow float that the interpreter reads as it is gets no slot, unless `slot_of` asks for one.
void MapCompiler::place_leaf(int index) {
  const Instruction& leaf = job_.instructions[index];
  int slot = -1;
  if (leaf.opcode == Opcode::constant || (repeated_ >> leaf.immediate & 1) != 0) {
    slot = add_temporary(leaf.type, &leaf);
  } else if (const int input = 1 + static_cast<int>(leaf.immediate); dtype_of(input) == leaf.type) {
    slot = input;
  } else if (!is_direct(dtype_of(input), leaf.type)) {
    slot = add_temporary(leaf.type);
    add_conversion(input, slot);
  }
  places_[index].slot = static_cast<std::int16_t>(slot);
}

/// Saves the accumulator's value, if it is still needed. For a narrow float, that takes less than
/// decoding it again.
void MapCompiler::spill() {
  if (held_ >= 0 && places_[held_].uses_left != 0) slot_of(held_);
}

void MapCompiler::hold(int index) {
  if (held_ == index) return;
  spill();
  const Instruction& instruction = job_.instructions[index];
  if (held_ < 0 || job_.instructions[held_].type != instruction.type) {
    const auto first = static_cast<std::int16_t>(step_count_);
    own_passes_[pass_count_++] = {nullptr, nullptr, instruction.type, first, first};
  }
  held_ = index;
  if (places_[index].slot >= 0) return add_step(action_of(Opcode::load), places_[index].slot);
  const int input = 1 + static_cast<int>(instruction.immediate);
  add_step(dtype_of(input) == DType::f16 ? load_f16 : load_bf16, input);
}

int MapCompiler::slot_of(int index) {
  if (places_[index].slot < 0) {
    hold(index);
    places_[index].slot = static_cast<std::int16_t>(add_temporary(job_.instructions[index].type));
    add_step(store_as_is, places_[index].slot);
  }
  return places_[index].slot;
}

/// A slot that a converter can read: one with every element.
int MapCompiler::run_of(int index) {
  const int slot = slot_of(index);
  if (slot < operand_count_ || temporaries_[slot - operand_count_].leaf == nullptr) return slot;
  hold(index);
  places_[index].slot = -1;
  return slot_of(index);
}

void MapCompiler::compile(int index) {
  const Instruction& instruction = job_.instructions[index];
  const int arity = arity_of(instruction.opcode);
  int first = instruction.arguments[0];
  int second = instruction.arguments[1];
  if (instruction.opcode == Opcode::convert) {
    int slot = run_of(first);
    --places_[first].uses_left;
    for (const DType dtype : {instruction.through, instruction.type}) {
      if (dtype == dtype_of(slot)) continue;
      const int from = std::exchange(slot, add_temporary(dtype));
      add_conversion(from, slot);
    }
    places_[index].slot = static_cast<std::int16_t>(slot);
    return;
  }
  Action action = action_of(instruction.opcode);
  const bool reads_halves =
      instruction.opcode == Opcode::add || instruction.opcode == Opcode::multiply;
  if (arity == 2 && (second == held_ || (places_[second].slot < 0 && !reads_halves))) {
    if (const std::optional<Action> other_way = reversed(instruction.opcode)) {
      action = *other_way;
      std::swap(first, second);
    }
  }
  int slot = 0;
  if (reads_halves && places_[second].slot < 0 &&
      job_.instructions[second].opcode == Opcode::load) {
    slot = 1 + static_cast<int>(job_.instructions[second].immediate);
    action = reading_half(instruction.opcode, dtype_of(slot));
  } else if (arity > 1) {
    slot = slot_of(second);
  }
  const int other_slot = arity > 2 ? slot_of(instruction.arguments[2]) : 0;
  hold(first);
  for (int j = 0; j < arity; ++j) --places_[instruction.arguments[j]].uses_left;
  spill();
  add_step(action, slot, other_slot);
  held_ = index;
  cost_ += cost_of(instruction.opcode);
}

void MapCompiler::store_result() {
  const int last = job_.instruction_count - 1;
  const DType dtype = job_.output.dtype;
  const DType type = job_.instructions[last].type;
  if (dtype == DType::boolean && size_of(type) == 4) {
    hold(last);
    return add_step(store_bool);
  }
  if (!is_direct(dtype, type)) {
    // A converter may cover elements twice, so it must not read what it writes.
    hold(last);
    places_[last].slot = -1;
    return add_conversion(slot_of(last), 0);
  }
  hold(last);
  add_step(dtype == DType::f16 ? store_f16 : dtype == DType::bf16 ? store_bf16 : store_as_is);
}

const MapPlan& MapPlan::keep_in(JobStore& store) const {
  auto& kept = store.make<MapPlan>(*this);
  store.keep(kept.temporaries_, temporary_count_);
  store.keep(kept.passes_, pass_count_);
  store.keep(kept.steps_, step_count_);
  return kept;
}

MapPlan::Runner::Runner(const MapPlan& plan, Byte* memory, MapAccess access)
    : plan_(plan), access_(access), slots_(reinterpret_cast<Slot*>(memory)) {
  memory += plan.slot_table_bytes();
  for (int i = 0; i < plan.operand_count_; ++i)
    slots_[i].step = plan.is_repeated(i) ? 0 : size_of(plan.dtype_of(i));
  for (int i = 0; i < plan.temporary_count_; ++i) {
    const auto& [dtype, leaf] = plan.temporaries_[i];
    const bool is_block = leaf != nullptr || plan.pass_count_ == 1;
    slots_[plan.operand_count_ + i] = {memory, is_block ? 0 : size_of(dtype)};
    if (leaf != nullptr && leaf->opcode == Opcode::constant) {
      plan.context_.kernels.repeat[slot(dtype)](reinterpret_cast<const Byte*>(&leaf->immediate),
                                                memory, block_bytes);
    }
    memory += is_block ? block_bytes : tile * size_of(dtype);
  }
}

void MapPlan::Runner::repeat_inputs(const MapRows* operands, std::int64_t row) {
  const ComputeContext& context = plan_.context_;
  for (int i = 0; i < plan_.temporary_count_; ++i) {
    const auto& [dtype, leaf] = plan_.temporaries_[i];
    if (leaf == nullptr || leaf->opcode != Opcode::load) continue;
    const int input = 1 + static_cast<int>(leaf->immediate);
    const Byte* value = operands[input].address + row * operands[input].row_step;
    Byte converted[8];
    if (plan_.dtype_of(input) != dtype) {
      context.engine.converter(plan_.dtype_of(input), dtype).run(value, converted, 1, false);
      value = converted;
    }
    context.kernels.repeat[slot(dtype)](value, slots_[plan_.operand_count_ + i].address,
                                        block_bytes);
  }
}

inline void MapPlan::Runner::run_passes(std::int64_t rows, std::int64_t count, bool stream) {
  std::int64_t ahead = access_.ahead;
  const Pass* const last = plan_.passes_ + plan_.pass_count_ - 1;
  for (const Pass* pass = plan_.passes_; pass <= last; ++pass) {
    const bool streams = stream && pass == last;
    if (pass->converter != nullptr) {
      pass->converter->run(slots_[pass->from].address, slots_[pass->to].address, count, streams);
    } else {
      pass->kernel({plan_.steps_ + pass->from, plan_.steps_ + pass->to, slots_,
                    plan_.operand_count_, rows, count, std::exchange(ahead, 0), streams,
                    !access_.is_in_place});
    }
  }
}

void MapPlan::Runner::run_row(const MapRows* operands, std::int64_t row, std::int64_t length) {
  const std::int64_t piece = plan_.pass_count_ == 1 ? length : tile;
  const std::int64_t size = slots_[0].step;
  const bool aligns = length >= min_aligned_length || access_.streams;
  for (std::int64_t first = 0, count = 0; first < length; first += count) {
    for (int i = 0; i < plan_.operand_count_; ++i)
      slots_[i].address = operands[i].address + row * operands[i].row_step + first * slots_[i].step;
    // Up to the output's next cache line first, since stores that straddle two are slower.
    const std::int64_t gap = aligns ? bytes_to_next_line(slots_[0].address) : 0;
    count = std::min(gap >= size ? gap / size : piece, length - first);
    run_passes(1, count, access_.streams && gap == 0);
  }
}

void MapPlan::Runner::run(const MapRows* operands, std::int64_t rows, std::int64_t length) {
  const bool is_aligned = bytes_to_next_line(operands[0].address) == 0 &&
                          (rows == 1 || operands[0].row_step % cache_line == 0);
  // One call of the kernel serves, unless there is something to do between its rows or within one.
  bool is_one_call =
      plan_.pass_count_ == 1 && (is_aligned || (length < min_aligned_length && !access_.streams));
  for (int i = 0; i < plan_.operand_count_; ++i) {
    slots_[i].address = operands[i].address;
    slots_[i].row_step = operands[i].row_step;
    is_one_call &= slots_[i].step != 0 || operands[i].row_step == 0;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    if (plan_.repeated_ != 0) repeat_inputs(operands, row);
    if (is_one_call) return run_passes(rows, length, access_.streams);
    run_row(operands, row, length);
  }
}

}  // namespace tenon::cpu
