// What every op does around its job: the checks, the output, the stream order and the fallback.
#pragma once

#include <cstddef>
#include <forward_list>
#include <mutex>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "device/current_stream.hpp"
#include "tenon/plugin/compute.hpp"
#include "tensor/state.hpp"
#include "transfer/submit.hpp"

namespace tenon::detail {

/// A job's tensors, its outputs first. One that is undefined is absent.
using Operands = std::span<const Tensor* const>;

/// With its own strides.
inline Elements elements_of(const Tensor& tensor) {
  return tensor.defined() ? tensor.state().elements() : Elements{};
}

/// True also for views that interleave without sharing an element.
bool may_overlap(const TensorState& one, const TensorState& other);

/// Which of the caller's tensors a job can write directly. Any other gets a copy of the result.
struct Writes {
  bool any_layout = false;
  bool any_dtype = false;
  bool in_place = false;  ///< The very same elements as an input.
};

/// One job's place in its stream, and its scratch memory.
class Work final : public IScratch {
 public:
  Work(DeviceState& device, Operands operands, std::size_t outputs)
      : device_(device), submission_(queue_of(device), nullptr, *operands[0]->state().storage) {
    for (std::size_t i = 1; i < operands.size(); ++i) {
      if (!operands[i]->defined()) continue;
      submission_.add(*operands[i]->state().storage, i < outputs ? Access::write : Access::read);
    }
  }

  JobContext context() { return {submission_.stream(), this}; }
  Status allocate(std::uint64_t bytes, void** handle, Message* message) noexcept override;

 private:
  struct Block {
    Block(DeviceState& device, std::uint64_t bytes)
        : storage(Storage::scratch(device, bytes)), use(queue_of(device), nullptr, *storage) {}

    Storage::Ptr storage;
    Submission use;
  };

  DeviceState& device_;
  Submission submission_;
  std::mutex mutex_;
  std::forward_list<Block> blocks_;
};

/// Copies of a job's tensors on the cpu.
class HostTwins {
 public:
  /// With `updates`, the outputs are copied there too.
  HostTwins(Operands operands, std::size_t outputs, bool updates);

  Operands operands() const { return pointers_; }
  void write_back() const;

 private:
  Operands outputs_;
  std::vector<Tensor> twins_;
  std::vector<const Tensor*> pointers_;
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

  Device device() const { return Device(device_); }

  /// Throws unless `tensor` can be written.
  void require_destination(const TensorState& tensor) const;

  /// Where the job puts its result: `out` if it can, and else a new tensor.
  Tensor prepare(const Tensor& out, const Shape& shape, DType dtype, Writes writes = {}) const;

  /// What the op returns, once the job has written `result`.
  static Tensor deliver(Tensor result, const Tensor& out);

  /// Has the device run a job, or else the host. `submit(family, operands, context, message)` makes
  /// the job from the operands that it is given, and returns the status.
  template <class Family, class Submit>
  void run(Operands operands, std::size_t outputs, Submit submit, bool updates = false) const {
    const auto attempt = [&](DeviceState& device, Operands on) {
      Family* const family = std::get<Family*>(device.families);
      if (family == nullptr) return false;
      Work work(device, on, outputs);
      plugin::Reply reply;
      const Status status = submit(*family, on, work.context(), reply.message());
      return status == Status::ok || check(device, status, reply);
    };
    if (attempt(device_, operands)) [[likely]]
      return;
    count_fallback(fallback_of(static_cast<Family*>(nullptr)), operands);
    const HostTwins twins(operands, outputs, updates);
    if (!attempt(Device().state(), twins.operands())) throw_declined();
    twins.write_back();
  }

 private:
  static Fallback fallback_of(IElementwise* /*family*/) { return Fallback::elementwise; }
  static Fallback fallback_of(IReduce* /*family*/) { return Fallback::reduce; }
  static Fallback fallback_of(INormalize* /*family*/) { return Fallback::normalize; }
  static Fallback fallback_of(IGenerate* /*family*/) { return Fallback::generate; }
  static Fallback fallback_of(IIndex* /*family*/) { return Fallback::index; }
  static Fallback fallback_of(IMatmul* /*family*/) { return Fallback::matmul; }

  void require_here(const TensorState& tensor) const {
    if (&tensor.storage->device != &device_) throw_elsewhere(tensor);
  }
  void enter(const Stream& stream);
  bool can_write(const TensorState& out, DType dtype, Writes writes) const;
  bool check(DeviceState& device, Status status, const plugin::Reply& reply) const;
  void count_fallback(Fallback kind, Operands operands) const;
  [[noreturn]] void throw_elsewhere(const TensorState& tensor) const;
  [[noreturn]] void throw_declined() const;

  const char* operation_;
  Operands inputs_;
  DeviceState& device_;
  std::optional<StreamScope> scope_;
};

}  // namespace tenon::detail
