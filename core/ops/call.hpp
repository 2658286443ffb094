// What every op does around its command: the checks, the output, and the choice of where it runs.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "command/submit.hpp"
#include "ops/recorded_tensor.hpp"
#include "ops/work.hpp"
#include "tensor/state.hpp"

namespace tenon::detail {

/// A command's tensors, its outputs first. One that is undefined is absent.
using Operands = std::span<const Tensor* const>;

/// Hands `job` to its family.
Status run_job(auto&& job, DeviceState& device, const JobContext& context, Message* message) {
  // Field by field: a wide load of fields that were just stored would stall.
  job.context.stream = context.stream;
  job.context.scratch = context.scratch;
  return device.families.run(job, message);
}

/// The base of an op's command, which has up to `Capacity` operands. A derived class has
/// - a constructor from `Operands` and the op's own arguments, which are values or spans;
/// - `Job job() const`, which may point into the command;
/// - if simpler ops can do its work, `static void decompose`, with the constructor's arguments.
template <class Derived, int Capacity, int Outputs = 1>
class OpCommand {
 public:
  static constexpr std::size_t outputs = Outputs;

  /// Whether the elements that it does not write must keep their values.
  bool updates_outputs() const { return false; }

  void for_each_operand(auto visit) const {
    for (int i = 0; i < operand_count; ++i) {
      if (operands_[i].storage == nullptr) continue;
      visit(*operands_[i].storage, i < Outputs ? Access::write : Access::read);
    }
  }

  Status run(DeviceState& device, const JobContext& context, Message* message) const {
    return run_job(static_cast<const Derived*>(this)->job(), device, context, message);
  }

 protected:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only `operand_count` are read.
  explicit OpCommand(Operands tensors) : operand_count(static_cast<int>(tensors.size())) {
    for (int i = 0; i < operand_count; ++i) {
      operands_[i] =
          tensors[i]->defined() ? tensors[i]->state().location() : Location{nullptr, DType::f32, 0};
    }
  }

  Elements elements(int operand, const std::int64_t* strides = nullptr) const {
    return operands_[operand].elements(strides);
  }

  int operand_count;

 private:
  Location operands_[Capacity];
};

/// True also for views that interleave without sharing an element.
bool may_overlap(const TensorState& one, const TensorState& other);

double distinct_bytes(Operands operands);

/// Which of the caller's tensors a job can write directly. Any other gets a copy of the result.
struct OutputSupport {
  bool any_layout = false;
  bool any_dtype = false;
  bool in_place = false;  ///< The very same elements as an input.
};

/// Copies of a command's tensors on the cpu.
class HostCopies {
 public:
  /// With `updates`, the outputs are copied there too.
  HostCopies(Operands operands, std::size_t outputs, bool updates);

  Operands operands() const { return pointers_; }
  void write_back() const;

 private:
  Operands outputs_;
  std::vector<Tensor> copies_;
  std::vector<const Tensor*> pointers_;
};

std::vector<RecordedTensor> recorded_operands(Operands operands);

/// The tensors of a recorded command again.
struct RestoredOperands {
  explicit RestoredOperands(std::span<const RecordedTensor> recorded);

  std::vector<Tensor> tensors;
  std::vector<const Tensor*> pointers;
};

/// While it lives, the thread's work goes to the op's stream.
class Call {
 public:
  /// Throws unless the inputs, of which the first is defined, and the stream are of one device.
  Call(const char* operation, Operands inputs, const Stream& stream)
      : operation_(operation), inputs_(inputs), device_(inputs[0]->state().storage->device) {
    for (const Tensor* input : inputs.subspan(1)) {
      if (input->defined()) require_here(input->state());
    }
    if (stream.defined()) enter(stream);
  }

  const char* operation() const { return operation_; }
  Device device() const { return Device(device_); }

  /// Throws unless `tensor` can be written.
  void require_destination(const TensorState& tensor) const;

  /// Where the job puts its result: `out` if it can, and else a new tensor.
  Tensor prepare(const Tensor& out, const Shape& shape, DType dtype,
                 OutputSupport support = {}) const;

  /// What the op returns, once the job has written `result`.
  static Tensor deliver(Tensor result, const Tensor& out);

  /// Runs the command `C(operands, arguments...)` as the device's own job, or else as its
  /// decomposition if the device does all of that, or else on the host.
  template <class C, class... Arguments>
  void run(Operands operands, const Arguments&... arguments) const {
    bool updates = false;
    {
      const C command(operands, arguments...);
      const auto otherwise = [&] { return recorded_otherwise<C>(operands, owned(arguments)...); };
      const auto measure = [&](const C& c) { return work_of(c.job(), distinct_bytes(operands)); };
      if (submit(device_, command, operation_, otherwise, measure)) [[likely]]
        return;
      updates = command.updates_outputs();
    }
    run_declined<C>(operands, updates, arguments...);
  }

 private:
  template <class C, class... Arguments>
  [[gnu::noinline]] void run_declined(Operands operands, bool updates,
                                      const Arguments&... arguments) const {
    if constexpr (requires { C::decompose(operands, arguments...); }) {
      if (try_without_fallback([&] { C::decompose(operands, arguments...); })) return;
    }
    count_fallback(family_of<decltype(std::declval<C>().job())>, operands);
    const HostCopies copies(operands, C::outputs, updates);
    const Call on_host(operation_, copies.operands(), {});
    on_host.run<C>(copies.operands(), arguments...);
    copies.write_back();
  }

  /// What a replay does if the device declines.
  template <class C, class... Arguments>
  [[gnu::cold, gnu::noinline]] std::function<void()> recorded_otherwise(
      Operands operands, const Arguments&... arguments) const {
    return [operation = operation_, recorded = recorded_operands(operands), arguments...] {
      const RestoredOperands restored(recorded);
      Call(operation, restored.pointers, {}).run<C>(restored.pointers, arguments...);
    };
  }

  static const auto& owned(const auto& argument) { return argument; }
  template <class T>
  static std::vector<T> owned(std::span<const T> argument) {
    return {argument.begin(), argument.end()};
  }

  void require_here(const TensorState& tensor) const {
    if (&tensor.storage->device != &device_) throw_elsewhere(tensor);
  }
  void enter(const Stream& stream);
  bool can_write(const TensorState& out, DType dtype, OutputSupport support) const;
  void count_fallback(Fallback kind, Operands operands) const;
  [[noreturn]] void throw_elsewhere(const TensorState& tensor) const;

  const char* operation_;
  Operands inputs_;
  DeviceState& device_;
  std::optional<StreamScope> scope_;
};

}  // namespace tenon::detail
