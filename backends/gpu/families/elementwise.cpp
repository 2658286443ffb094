// Elementwise programs: interpreted while they are small and rare, and then compiled.
#include <algorithm>
#include <cstddef>
#include <string>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"

namespace tenon::gpu {
namespace {

static_assert(max_map_operands == 1 + most_program_inputs);
static_assert(std::size(MapArguments{}.constants) >= most_instructions);

constexpr std::size_t map_bytes(std::size_t constants) {
  return offsetof(MapArguments, constants) + 8 * constants;
}

static_assert(sizeof(MapArguments) + std::size_t{8} * max_map_operands <= min_argument_bytes);

/// Between the lanes of an input, as map.c takes it.
enum class LaneStride { any = -1, zero = 0, one = 1 };

/// `pattern`, with the next of `numbers` for each '#'.
template <class... Numbers>
std::string with_numbers(std::string_view pattern, Numbers... numbers) {
  const std::int64_t list[] = {static_cast<std::int64_t>(numbers)...};
  std::size_t next = 0;
  std::string text;
  for (const char letter : pattern) {
    const bool is_slot = letter == '#' && next < sizeof...(numbers);
    is_slot ? text += std::to_string(list[next++]) : text += letter;
  }
  return text;
}

class MapPlanner {
 public:
  MapPlanner(KernelCache& kernels, const MapJob& job)
      : launcher_(kernels, job.context),
        job_(job),
        operands_(1 + job.input_count),
        instructions_(job.instructions, job.instruction_count),
        uses_f64_(std::ranges::count(instructions_, DType::f64, &Instruction::type) != 0) {
    for (const Instruction& instruction : instructions_) add_step(instruction);
  }

  bool run() {
    if (!launcher_.can_run(uses_f64_ ? DType::f64 : DType::f32, {job_.output}) ||
        !launcher_.can_access({job_.inputs, static_cast<std::size_t>(job_.input_count)})) {
      return false;
    }
    // One access of the narrowest operand, and at most a packet of the widest.
    IterationSpace space(job_.shape);
    int narrowest = access_bytes;
    int widest = 1;
    for (int i = 0; i < operands_; ++i) {
      space.add_operand(operand(i));
      buffers_[i] = operand(i).memory;
      widest = std::max(widest, bytes_of(operand(i).dtype));
      if (space.row_stride(i) != 0) narrowest = std::min(narrowest, bytes_of(operand(i).dtype));
    }
    const int max_lanes = std::min({access_bytes / narrowest, packet_bytes / widest,
                                    launcher_.max_lanes(job_.output, packet_bytes)});
    space.for_each_aligned_part(
        0, max_lanes, [&](const IterationSpace& part) { run_part(part, part.lanes(0, max_lanes)); },
        {.rank = std::min<int>(max_map_strides / operands_, max_launch_rank)});
    return true;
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

  void run_part(const IterationSpace& part, int lanes) {
    const KernelSpec compiled = compiled_spec(part, lanes);
    const KernelSpec interpreter{
        "interpret",
        KernelSpec::generic,
        {{"USES_F64", uses_f64_}, {"CONSTANTS", max_interpreted_constants}}};
    const bool can_interpret = operands_ <= max_interpreted_operands &&
                               steps_.size() <= max_interpreted_steps &&
                               constants_.size() <= max_interpreted_constants;
    const auto [kernel, is_compiled] =
        can_interpret ? launcher_.choose(compiled, interpreter, part.count())
                      : Launcher::Choice{launcher_.cache().get(compiled), true};
    if (!is_compiled) return interpret(*kernel, part);
    MapArguments arguments = arguments_for(part, lanes);
    launcher_.launch_threads(*kernel, arguments.axes.items, std::span(buffers_).first(operands_),
                             arguments, map_bytes(std::max<std::size_t>(constants_.size(), 1)));
  }

  void interpret(Kernel& kernel, const IterationSpace& part) const {
    InterpreterArguments arguments{0, std::ssize(steps_), {}, {}, arguments_for(part, 1)};
    std::ranges::copy(steps_, arguments.steps);
    for (int i = 0; i < operands_; ++i) {
      arguments.dtypes[i] = static_cast<std::uint8_t>(operand(i).dtype);
    }
    constexpr std::size_t bytes =
        offsetof(InterpreterArguments, map) + map_bytes(max_interpreted_constants);
    launcher_.launch_threads(kernel, arguments.map.axes.items,
                             std::span(buffers_).first(max_interpreted_operands), arguments, bytes);
  }

  MapArguments arguments_for(const IterationSpace& part, int lanes) const {
    MapArguments arguments{0, {}, part.axes(lanes), {}, {}};
    std::ranges::copy(constants_, arguments.constants);
    for (int i = 0; i < operands_; ++i) {
      arguments.offsets[i] = part.operands[i].offset;
      part.write_strides(
          i, std::span(arguments.strides).subspan(std::size_t{1} * i * arguments.axes.rank));
    }
    return arguments;
  }

  LaneStride lane_stride(const IterationSpace& part, int i, int lanes) const {
    if (lanes == 1) return LaneStride::one;
    if (part.row_stride(i) == 0) return LaneStride::zero;
    const int max_lanes = std::min(lanes, launcher_.max_lanes(operand(i), packet_bytes));
    return part.lanes(i, max_lanes) == lanes ? LaneStride::one : LaneStride::any;
  }

  KernelSpec compiled_spec(const IterationSpace& part, int lanes) const {
    KernelSpec spec{"map",
                    KernelSpec::specialised,
                    {{"USES_F64", uses_f64_},
                     {"CONSTANTS", std::max<std::size_t>(constants_.size(), 1)},
                     {"OUTPUT", job_.output.dtype},
                     {"RESULT", instructions_.back().type},
                     {"RANK", part.axes(1).rank},
                     {"LANES", lanes}}};
    spec.definitions = [this, &part, lanes] { return definitions(part, lanes); };
    std::vector<std::int32_t>& key = spec.definitions_key;
    key.reserve(2 * (operands_ + steps_.size()));
    key.push_back(operands_);
    for (int i = 1; i < operands_; ++i) {
      key.insert(key.end(), {static_cast<std::int32_t>(operand(i).dtype),
                             static_cast<std::int32_t>(lane_stride(part, i, lanes))});
    }
    for (const auto& [opcode, type, through, from] : steps_) {
      key.insert(key.end(),
                 {opcode | type << 8 | through << 16, from[0] | from[1] << 8 | from[2] << 16});
    }
    return spec;
  }

  std::string expression_of(const Step& step) const {
    const auto [a, b, c] = step.arguments;
    switch (static_cast<Opcode>(step.opcode)) {
      case Opcode::load:
        return with_numbers("lane_as(&packet#, #, lane, #)", a, operand(a).dtype, step.type);
      case Opcode::constant: return with_numbers("job->constants[#]", a);
      case Opcode::convert:
        return with_numbers("convert_through(#, r#, #, #)", b, a, step.through, step.type);
      default: return with_numbers("operate(#, #, r#, r#, r#)", step.opcode, step.type, a, b, c);
    }
  }

  std::string definitions(const IterationSpace& part, int lanes) const {
    std::string text = "#define TENON_INPUTS(X)";
    for (int i = 1; i < operands_; ++i) {
      text += with_numbers(" X(#, #, #)", i, operand(i).dtype, lane_stride(part, i, lanes));
    }
    text += "\n#define TENON_STEPS";
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      text += with_numbers(" const uint64_t r# = ", i) + expression_of(steps_[i]) + ';';
    }
    return text + with_numbers(" const uint64_t result = r#;\n", steps_.size() - 1);
  }

  Launcher launcher_;
  const MapJob& job_;
  int operands_;
  std::span<const Instruction> instructions_;
  bool uses_f64_;
  std::array<void*, max_map_operands> buffers_{};
  std::vector<Step> steps_;
  std::vector<std::uint64_t> constants_;
};

}  // namespace

bool Compute::try_map(const MapJob& job) { return MapPlanner(kernels_, job).run(); }

}  // namespace tenon::gpu
