// The programs of ops whose operands are distinct tensors of one dtype, as most are.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "tenon/ops/elementwise.hpp"
#include "tenon/plugin/program.hpp"

namespace tenon::detail {

struct Program {
  DType dtype;  ///< Of its result.
  std::span<const Instruction> instructions;
};

/// For all threads. It takes no lock and no heap memory, so it also works after `fork`.
class ProgramCache {
 public:
  /// It has no instructions if none was added.
  Program find(Op op, DType operands) const noexcept {
    const Entry entry = entries_[index_of(op, operands)].load(std::memory_order_acquire);
    return {entry.dtype, {store_ + entry.first, entry.length}};
  }

  /// Does nothing once the cache is full.
  void add(Op op, DType operands, const Program& program) noexcept {
    const auto length = static_cast<std::uint16_t>(program.instructions.size());
    std::uint16_t first = used_;
    do {
      if (first + length > capacity) return;
    } while (!used_.compare_exchange_weak(first, static_cast<std::uint16_t>(first + length)));
    std::ranges::copy(program.instructions, store_ + first);
    entries_[index_of(op, operands)] = {first, length, program.dtype};
  }

 private:
  static constexpr int capacity = 1 << 13;
#define TENON_COUNT(name, arity) +1  // NOLINT(bugprone-macro-parentheses): a term of a sum.
  static constexpr int op_count = TENON_ELEMENTWISE_OPS(TENON_COUNT);
#undef TENON_COUNT

  struct alignas(8) Entry {
    std::uint16_t first;
    std::uint16_t length;
    DType dtype;
  };

  static int index_of(Op op, DType operands) {
    return static_cast<int>(operands) * op_count + static_cast<int>(op);
  }

  std::atomic<Entry> entries_[dtype_count * op_count]{};
  std::atomic<std::uint16_t> used_{0};
  Instruction store_[capacity]{};
};

}  // namespace tenon::detail
