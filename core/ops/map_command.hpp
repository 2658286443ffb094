// The command of an elementwise program.
#pragma once

#include <span>
#include <vector>

#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::detail {

/// What a recording keeps of a `MapCommand`: its job, with arrays no longer than it needs.
class KeptMap {
 public:
  explicit KeptMap(const MapJob& job)
      : job_(job),
        inputs_(job.inputs, job.inputs + job.input_count),
        program_(job.instructions, job.instructions + job.instruction_count),
        axes_(static_cast<std::size_t>(job.input_count + 2) * job.shape.rank) {
    std::int64_t* next = axes_.data();
    const auto keep = [&](const std::int64_t*& axes) {
      axes = std::exchange(next, std::copy_n(axes, job.shape.rank, next));
    };
    keep(job_.shape.extents);
    keep(job_.output.strides);
    for (Elements& input : inputs_) keep(input.strides);
    job_.inputs = inputs_.data();
    job_.instructions = program_.data();
  }
  KeptMap(const KeptMap&) = delete;
  KeptMap& operator=(const KeptMap&) = delete;

  Status run(DeviceState& device, const JobContext& context, Message* message) const {
    return run_job(MapJob(job_), device, context, message);
  }

 private:
  MapJob job_;
  std::vector<Elements> inputs_;
  std::vector<Instruction> program_;
  std::vector<std::int64_t> axes_;
};

/// An op's command, but it borrows its tensors and its program, which may be many and long.
class MapCommand {
 public:
  static constexpr std::size_t outputs = 1;

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the arrays are filled as they are used.
  MapCommand(Operands operands, std::span<const Instruction> program)
      : operands_(operands), program_(program), nest_(0) {
    static constexpr std::int64_t no_gaps = 1;
    const TensorState& output = operands[0]->state();
    shape_ = {1, &output.numel};
    bool is_one_run = true;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const TensorState& each = operands[i]->state();
      is_one_run &= each.contiguous && each.numel == output.numel;
      new (&elements_[i]) Elements{each.dtype, each.storage->handle, each.offset, &no_gaps};
    }
    if (!is_one_run) simplify_axes(output.shape);
  }
  MapCommand(const MapCommand&) = delete;
  MapCommand& operator=(const MapCommand&) = delete;

  static bool updates_outputs() { return false; }

  void for_each_operand(auto visit) const {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      visit(*operands_[i]->state().storage, i < outputs ? Access::write : Access::read);
    }
  }

  MapJob job() const {
    const Elements& output = elements_[0];
    return {.context = {},
            .shape = {shape_.rank, shape_.extents},
            .output = {output.dtype, output.memory, output.offset, output.strides},
            .input_count = static_cast<std::int32_t>(operands_.size() - outputs),
            .instruction_count = static_cast<std::int32_t>(program_.size()),
            .inputs = elements_ + outputs,
            .instructions = program_.data()};
  }

  Status run(DeviceState& device, const JobContext& context, Message* message) const {
    return run_job(job(), device, context, message);
  }

  auto keep() const { return std::make_shared<const KeptMap>(job()); }

 private:
  void simplify_axes(const Shape& shape) {
    nest_.operands = static_cast<int>(operands_.size());
    std::fill_n(nest_.offsets, nest_.operands, 0);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      nest_.add(shape[axis],
                [&](int i) { return broadcast_stride(operands_[i]->state(), shape.size(), axis); });
    }
    nest_.sort();
    nest_.merge();
    shape_ = nest_.shape();
    for (int i = 0; i < nest_.operands; ++i) {
      elements_[i].offset += nest_.offsets[i];
      elements_[i].strides = nest_.strides[i];
    }
  }

  Operands operands_;
  std::span<const Instruction> program_;
  JobShape shape_;
  union {  // So that only those in use are initialised.
    Elements elements_[1 + most_program_inputs];
  };
  plugin::LoopNest<1 + most_program_inputs> nest_;
};

}  // namespace tenon::detail
