// The simpler jobs around a library's call, which the shared kernels do.
#pragma once

#include <cstdint>
#include <vector>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"

namespace tenon::cuda {

/// The address of the element at `elements.offset + offset`.
inline char* address_of(const Elements& elements, std::int64_t offset = 0) {
  return static_cast<char*>(elements.memory) +
         (elements.offset + offset) * gpu::bytes_of(elements.dtype);
}

/// Scratch memory for a library, aligned as they ask. Null for no bytes.
void* allocate_workspace(gpu::Launcher& launcher, std::uint64_t bytes);

/// A row of scratch memory, padded to the 16 bytes that tensor cores load at a time.
constexpr std::int64_t padded(std::int64_t length) { return gpu::divide_up(length, 8) * 8; }

/// What a route works with. Its operands are ones that the kernels can access.
struct Steps {
  /// For example, `run(&IGenerate::generate, job)`.
  template <class Interface, class Job>
  void run(Status (Interface::*method)(const Job*, Message*) noexcept, const Job& job) const {
    plugin::Reply reply;
    const Status status = (compute.*method)(&job, reply.message());
    if (status != Status::ok) reply.raise(status);
  }

  gpu::Compute& compute;
  gpu::KernelCache& kernels;
};

/// An elementwise program in f32, over a stack of matrices. Each operand has one axis of a batch.
class MatrixMap {
 public:
  /// The position of an instruction.
  using Value = std::int32_t;

  static constexpr int max_inputs = 4;

  MatrixMap(std::int64_t items, std::int64_t rows, std::int64_t columns)
      : extents_{items, rows, columns} {}

  Value load(const Matrices& input);
  Value number(float value);
  Value apply(Opcode opcode, Value a, Value b = 0, Value c = 0);
  Value times(Value a, float factor) { return apply(Opcode::multiply, a, number(factor)); }
  Value rounded(Value a, DType dtype);

  /// Queues the program, which stores its latest value.
  void store(const Steps& steps, const JobContext& context, const Matrices& output) const;

 private:
  Value append(const Instruction& instruction);

  std::int64_t extents_[3];  // NOLINT(modernize-use-default-member-init): it has no default.
  std::vector<Matrices> inputs_;
  std::vector<Instruction> instructions_;
};

/// In place, on `count` neighbouring values. It commutes with rounding, and unlike the libraries'
/// own it is known to keep NaN.
void apply_relu(const Steps& steps, const JobContext& context, Elements values, std::int64_t count);

}  // namespace tenon::cuda
