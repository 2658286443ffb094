// Compiles an elementwise program to steps of the interpreter in simd/map-inl.hpp.
//
// A program of one compute type, whose tensors the interpreter reads as they are, is one pass. Any
// other takes each tile of elements through several: conversions, and the interpreter of each type.
#pragma once

#include <cstdint>
#include <span>

#include "compute/context.hpp"
#include "recording/job_store.hpp"

namespace tenon::cpu {

/// An operand's part of some rows, each of which has no gaps or else is one repeated element.
struct MapRows {
  Byte* address;
  std::int64_t row_step;  ///< In bytes.
};

/// How a job's size and operands let the kernels use the memory.
struct MapAccess {
  bool is_in_place = false;
  bool streams = false;
  std::int64_t ahead = 0;  ///< How far to prefetch, if at all.
};

class MapPlan {
 public:
  /// A compact copy, which outlives the compiler.
  const MapPlan& keep_in(JobStore& store) const;

  /// Whether an operand, of which the output is 0, is one element throughout a row.
  bool is_repeated(int operand) const { return (repeated_ << 1 >> operand & 1) != 0; }

  /// The memory that a `Runner` needs.
  std::int64_t bytes() const { return bytes_; }

  /// A rough cost of the arithmetic for 1024 elements.
  std::int64_t nanoseconds_per_1024() const { return cost_; }

  /// The plan at work on one thread.
  class Runner {
   public:
    Runner(const MapPlan& plan, Byte* memory, MapAccess access);

    /// `operands` are the output and then the inputs.
    void run(const MapRows* operands, std::int64_t rows, std::int64_t length);

   private:
    void run_row(const MapRows* operands, std::int64_t row, std::int64_t length);
    void repeat_inputs(const MapRows* operands, std::int64_t row);
    void run_passes(std::int64_t rows, std::int64_t count, bool stream);

    const MapPlan& plan_;
    MapAccess access_;
    Slot* slots_;
  };

 protected:
  static constexpr std::int64_t tile = 512;
  static constexpr std::int64_t min_aligned_length = 2048;

  /// The slots after those of the operands.
  struct Temporary {
    DType dtype;
    const Instruction* leaf;  ///< The constant or the repeated input that fills it, if any.
  };

  /// Steps [from, to), or with a converter, from one slot to another.
  struct Pass {
    const Converter* converter;
    MapKernel kernel;
    DType type;
    std::int16_t from;
    std::int16_t to;
  };

  MapPlan(const ComputeContext& context, const MapJob& job, std::uint32_t repeated)
      : context_(context), job_(job), operand_count_(1 + job.input_count), repeated_(repeated) {}

  DType dtype_of(int slot) const {
    if (slot >= operand_count_) return temporaries_[slot - operand_count_].dtype;
    return slot == 0 ? job_.output.dtype : job_.inputs[slot - 1].dtype;
  }
  std::int64_t slot_table_bytes() const {
    return round_up_to_lines((operand_count_ + temporary_count_) * std::int64_t{sizeof(Slot)});
  }

  const ComputeContext& context_;
  const MapJob& job_;
  const int operand_count_;
  const std::uint32_t repeated_;
  int temporary_count_ = 0;
  int step_count_ = 0;
  int pass_count_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t cost_ = 0;
  const Temporary* temporaries_ = nullptr;
  const Pass* passes_ = nullptr;
  const Step* steps_ = nullptr;
};

/// A plan, with room for that of the longest program.
class MapCompiler : public MapPlan {
 public:
  MapCompiler(const ComputeContext& context, const MapJob& job, std::uint32_t repeated);
  MapCompiler(const MapCompiler&) = delete;
  MapCompiler& operator=(const MapCompiler&) = delete;

 private:
  /// What is known of an instruction's value while compiling.
  struct Place {
    std::int16_t slot;  ///< Where it is in its own type, or -1.
    std::int16_t uses_left;
  };

  void place_leaf(int index);
  void compile(int index);
  void store_result();
  int add_temporary(DType dtype, const Instruction* leaf = nullptr);
  void add_conversion(int from, int to);
  void add_step(Action action, int slot = 0, int other_slot = 0);
  void hold(int index);
  void spill();
  int slot_of(int index);
  int run_of(int index);

  int held_ = -1;  ///< The instruction whose value is in the accumulator.
  Place places_[most_instructions];
  Temporary own_temporaries_[2 * most_instructions + 1];
  Pass own_passes_[3 * most_instructions + 2];
  Step own_steps_[5 * most_instructions + 2];
};

}  // namespace tenon::cpu
