// The simulator's kernels, which take one element at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/heap.hpp"
#include "tenon/plugin/compute.hpp"

namespace tenon::test {

/// One end of a job, kept for as long as the work is queued.
struct Operand {
  /// Throws if an element lies outside `memory`.
  Operand(const JobShape& shape, const Elements& elements, BlockPtr memory);

  BlockPtr block;
  DType dtype;
  std::int64_t offset;
  std::vector<std::int64_t> strides;
};

/// A strided, converting copy.
struct Kernel {
  /// Throws if the job is not as `JobShape` promises.
  Kernel(const JobShape& shape, Operand from, Operand to, bool clamps);

  void operator()() const { run(0, source.offset, destination.offset); }

  std::vector<std::int64_t> extents;
  Operand source;
  Operand destination;
  bool clamp;
  std::uint64_t ignored_source_bits = 0;  ///< For a backend that is wrong on purpose.

 private:
  void run(std::size_t axis, std::int64_t read, std::int64_t write) const;
};

/// An elementwise program of f32 sums and products. `block` has a row of `count` values for each
/// input, and the result replaces the first.
struct Polynomial {
  bool is_valid() const;
  void operator()() const;

  std::vector<Instruction> program;
  std::int64_t count = 0;
  bool contracts = false;  ///< For a backend that is wrong on purpose.
  BlockPtr block{};
};

/// The source of a fill.
Operand constant_of(const FillJob& job);

}  // namespace tenon::test
