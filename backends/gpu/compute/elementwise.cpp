// Elementwise programs: interpreted while they are small and rare, and then compiled.
#include <algorithm>
#include <string>

#include "gpu/compute/compute.hpp"
#include "gpu/source.hpp"

namespace tenon::gpu {
namespace {

static_assert(most_map_operands == 1 + most_program_inputs);
static_assert(sizeof(MapArguments) + std::size_t{8} * most_map_operands <= most_parameter_bytes);
static_assert(sizeof(InterpreterArguments) + std::size_t{8} * most_interpreted_operands <=
              most_parameter_bytes);

/// Between the lanes of an input, as map.c takes it.
enum class LaneStride { any = -1, zero = 0, one = 1 };

/// `pattern`, with the next of `numbers` for each '#'.
template <class... Numbers>
std::string with_numbers(std::string_view pattern, Numbers... numbers) {
  const std::int64_t list[] = {static_cast<std::int64_t>(numbers)...};
  const std::int64_t* next = list;
  std::string text;
  for (const char letter : pattern) {
    letter == '#' ? text += std::to_string(*next++) : text += letter;
  }
  return text;
}

class Mapping {
 public:
  Mapping(Launcher& launcher, const MapJob& job)
      : launcher_(launcher),
        job_(job),
        instructions_(job.instructions, job.instruction_count),
        nest_(job.shape),
        uses_f64_(std::ranges::count(instructions_, DType::f64, &Instruction::type) != 0) {
    for (int i = 0; i <= job.input_count; ++i) {
      nest_.add_operand(operand(i));
      buffers_[i] = operand(i).memory;
    }
    for (const Instruction& instruction : instructions_) add_step(instruction);
  }

  bool can_run() {
    return launcher_.can_run(uses_f64_ ? DType::f64 : DType::f32, {job_.output}) &&
           launcher_.can_access({job_.inputs, static_cast<std::size_t>(job_.input_count)});
  }

  void run() {
    // One access of the narrowest operand, and at most a packet of the widest.
    int narrowest = access_bytes;
    int widest = 1;
    for (int i = 0; i < nest_.operands; ++i) {
      widest = std::max(widest, bytes_of(operand(i).dtype));
      if (nest_.row_stride(i) != 0) narrowest = std::min(narrowest, bytes_of(operand(i).dtype));
    }
    const int most = std::min({access_bytes / narrowest, packet_bytes / widest,
                               launcher_.most_lanes(job_.output, packet_bytes)});
    nest_.for_each_aligned_part(
        0, most, [&] { run_part(nest_.lanes(0, most)); },
        std::min<int>(most_map_strides / nest_.operands, most_walked_axes));
  }

 private:
  const Elements& operand(int i) const { return i == 0 ? job_.output : job_.inputs[i - 1]; }

  void add_step(const Instruction& instruction) {
    const auto byte = [](auto value) { return static_cast<std::uint8_t>(value); };
    Step step{byte(instruction.opcode), byte(instruction.type), byte(instruction.through), {}};
    // Arguments that the opcode lacks repeat its first.
    for (int i = 0; i < 3; ++i) {
      step.arguments[i] = byte(instruction.arguments[i < arity_of(instruction.opcode) ? i : 0]);
    }
    if (instruction.opcode == Opcode::load) {
      std::ranges::fill(step.arguments, byte(instruction.immediate + 1));
    } else if (instruction.opcode == Opcode::constant) {
      std::ranges::fill(step.arguments, byte(constants_.size()));
      constants_.push_back(instruction.immediate);
    } else if (instruction.opcode == Opcode::convert) {
      step.arguments[1] = steps_[step.arguments[0]].type;
    }
    steps_.push_back(step);
  }

  void run_part(int lanes) {
    const MapArguments arguments = arguments_for(lanes);
    const Build build{Source::map,
                      Build::specialised,
                      {{"USES_F64", uses_f64_},
                       {"OUTPUT", job_.output.dtype},
                       {"RESULT", steps_.back().type},
                       {"RANK", arguments.axes.rank},
                       {"LANES", lanes}}};
    const std::vector<std::int32_t> key = key_of(build, lanes);
    const bool can_interpret =
        nest_.operands <= most_interpreted_operands && steps_.size() <= most_interpreted_steps;
    if (can_interpret && !launcher_.earns(key, nest_.count())) return interpret();
    Kernel& kernel =
        launcher_.kernels().get("op", key, [&] { return program_of(build, definitions(lanes)); });
    kernel.launch(job_.context.stream, kernel.groups_for(arguments.axes.items),
                  std::span(buffers_).first(nest_.operands), arguments);
  }

  void interpret() {
    InterpreterArguments arguments{arguments_for(1), {}, {}, std::ssize(steps_)};
    std::ranges::copy(steps_, arguments.steps);
    for (int i = 0; i < nest_.operands; ++i) {
      arguments.dtypes[i] = static_cast<std::uint8_t>(operand(i).dtype);
    }
    Kernel& kernel =
        launcher_.kernel({Source::interpret, Build::generic, {{"USES_F64", uses_f64_}}});
    kernel.launch(job_.context.stream, kernel.groups_for(arguments.map.axes.items),
                  std::span(buffers_).first(most_interpreted_operands), arguments);
  }

  MapArguments arguments_for(int lanes) const {
    MapArguments arguments{{}, {}, nest_.axes(lanes), {}};
    std::copy_n(constants_.begin(), std::min<std::size_t>(constants_.size(), most_map_constants),
                arguments.constants);
    for (int i = 0; i < nest_.operands; ++i) {
      arguments.offsets[i] = nest_.offsets[i];
      nest_.write_strides(
          i, std::span(arguments.strides).subspan(std::size_t{1} * i * arguments.axes.rank));
    }
    return arguments;
  }

  LaneStride lane_stride(int i, int lanes) const {
    if (lanes == 1) return LaneStride::one;
    if (nest_.row_stride(i) == 0) return LaneStride::zero;
    const int most = std::min(lanes, launcher_.most_lanes(operand(i), packet_bytes));
    return nest_.lanes(i, most) == lanes ? LaneStride::one : LaneStride::any;
  }

  /// Constants for which the arguments have no room are part of the text.
  std::vector<std::int32_t> key_of(const Build& build, int lanes) const {
    std::vector<std::int32_t> key = build.key();
    key.reserve(key.size() + 2 * (1 + nest_.operands + steps_.size()));
    key.insert(key.end(), {nest_.operands, job_.instruction_count});
    for (int i = 1; i < nest_.operands; ++i) {
      key.insert(key.end(), {static_cast<std::int32_t>(operand(i).dtype),
                             static_cast<std::int32_t>(lane_stride(i, lanes))});
    }
    for (const auto& [opcode, type, through, from] : steps_) {
      key.insert(key.end(),
                 {opcode | type << 8 | through << 16, from[0] | from[1] << 8 | from[2] << 16});
    }
    for (std::size_t i = most_map_constants; i < constants_.size(); ++i) {
      key.insert(key.end(), {static_cast<std::int32_t>(constants_[i]),
                             static_cast<std::int32_t>(constants_[i] >> 32)});
    }
    return key;
  }

  std::string expression_of(const Step& step) const {
    const auto [a, b, c] = step.arguments;
    switch (static_cast<Opcode>(step.opcode)) {
      case Opcode::load:
        return with_numbers("lane_as(&packet#, #, lane, #)", a, operand(a).dtype, step.type);
      case Opcode::constant:
        return a < most_map_constants ? with_numbers("job.constants[#]", a)
                                      : std::to_string(constants_[a]).append("UL");
      case Opcode::convert:
        return with_numbers("convert_through(#, r#, #, #)", b, a, step.through, step.type);
      default: return with_numbers("operate(#, #, r#, r#, r#)", step.opcode, step.type, a, b, c);
    }
  }

  std::string definitions(int lanes) const {
    std::string text = "#define TENON_INPUTS(X)";
    for (int i = 1; i < nest_.operands; ++i) {
      text += with_numbers(" X(#, #, #)", i, operand(i).dtype, lane_stride(i, lanes));
    }
    text += "\n#define TENON_STEPS";
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      text += with_numbers(" const uint64_t r# = ", i) + expression_of(steps_[i]) + ';';
    }
    return text + with_numbers(" const uint64_t result = r#;\n", steps_.size() - 1);
  }

  Launcher& launcher_;
  const MapJob& job_;
  std::span<const Instruction> instructions_;
  Nest nest_;
  bool uses_f64_;
  std::array<void*, most_map_operands> buffers_{};
  std::vector<Step> steps_;
  std::vector<std::uint64_t> constants_;
};

}  // namespace

bool Compute::try_map(const MapJob& job) {
  Mapping mapping(launcher_, job);
  if (!mapping.can_run()) return false;
  mapping.run();
  return true;
}

}  // namespace tenon::gpu
