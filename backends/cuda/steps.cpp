#include "steps.hpp"

#include <array>
#include <bit>

#include "tenon/plugin/loop_nest.hpp"

namespace tenon::cuda {

void* allocate_workspace(gpu::Launcher& launcher, std::uint64_t bytes) {
  if (bytes == 0) return nullptr;
  // A resource of the program's own may be less aligned.
  constexpr std::uintptr_t alignment = 256;
  auto* const memory = static_cast<char*>(launcher.allocate_scratch(bytes + alignment));
  return memory + -reinterpret_cast<std::uintptr_t>(memory) % alignment;
}

MatrixMap::Value MatrixMap::append(const Instruction& instruction) {
  instructions_.push_back(instruction);
  return static_cast<Value>(instructions_.size() - 1);
}

MatrixMap::Value MatrixMap::load(const Matrices& input) {
  inputs_.push_back(input);
  return append({Opcode::load, DType::f32, {}, DType::f32, inputs_.size() - 1});
}

MatrixMap::Value MatrixMap::number(float value) {
  return append(
      {Opcode::constant, DType::f32, {}, DType::f32, std::bit_cast<std::uint32_t>(value)});
}

MatrixMap::Value MatrixMap::apply(Opcode opcode, Value a, Value b, Value c) {
  return append({opcode, DType::f32, {a, b, c}, DType::f32, 0});
}

MatrixMap::Value MatrixMap::rounded(Value a, DType dtype) {
  return append({Opcode::convert, DType::f32, {a}, dtype, 0});
}

void MatrixMap::store(const Steps& steps, const JobContext& context, const Matrices& output) const {
  std::array<Matrices, 1 + max_inputs> operands{output};
  for (std::size_t i = 0; i < inputs_.size(); ++i) operands.at(i + 1) = inputs_[i];
  plugin::LoopNest<1 + max_inputs> nest;
  for (int axis = 0; axis < 3; ++axis) {
    nest.add(extents_[axis], [&](int operand) {
      const Matrices& each = operands[operand];
      const std::int64_t* const batch = each.elements.strides;
      return std::array{batch != nullptr ? *batch : 0, each.row_stride, each.column_stride}[axis];
    });
  }
  nest.sort();
  nest.merge();
  Elements inputs[max_inputs];
  for (int i = 0; i < max_inputs; ++i) inputs[i] = nest.elements(i + 1, operands[i + 1].elements);
  steps.run(&IElementwise::map,
            MapJob{.context = context,
                   .shape = nest.shape(),
                   .output = nest.elements(0, output.elements),
                   .input_count = static_cast<std::int32_t>(inputs_.size()),
                   .instruction_count = static_cast<std::int32_t>(instructions_.size()),
                   .inputs = inputs,
                   .instructions = instructions_.data()});
}

void apply_relu(const Steps& steps, const JobContext& context, Elements values,
                std::int64_t count) {
  values.strides = nullptr;
  MatrixMap map(1, 1, count);
  const MatrixMap::Value value = map.load({values, 0, 1});
  map.apply(Opcode::maximum, value, map.number(0));
  map.store(steps, context, {values, 0, 1});
}

}  // namespace tenon::cuda
