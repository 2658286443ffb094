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

class MapPlan {
 public:
  /// A compact copy, which outlives the compiler.
  const MapPlan& keep_in(JobStore& store) const;

  /// A bit for each input that is one element throughout a run.
  std::uint32_t repeated() const { return repeated_; }

  /// The memory that a `Runner` needs.
  std::int64_t bytes() const { return bytes_; }

  /// A rough cost of the arithmetic for 1024 elements.
  std::int64_t nanoseconds_per_1024() const { return cost_; }

  /// The plan at work on one thread.
  class Runner {
   public:
    Runner(const MapPlan& plan, Byte* memory);

    /// `operands` are the output and then the inputs. All but the repeated ones have no gaps.
    void run(Byte* const* operands, std::int64_t count, bool stream);

   private:
    void run_passes(Byte* const* operands, std::int64_t first, std::int64_t count, bool stream);

    const MapPlan& plan_;
    Slot slots_[1 + most_program_inputs + 2 * most_instructions + 1];
  };

 protected:
  static constexpr std::int64_t tile = 512;

  /// The slots after those of the operands.
  struct Temporary {
    DType dtype;
    const Instruction* leaf;  ///< The constant or the repeated input that fills it, if any.
  };

  /// Steps [from, to), or with a converter, from one slot to another.
  struct Pass {
    const Converter* converter;
    DType type;
    std::int16_t from;
    std::int16_t to;
  };

  MapPlan(const ComputeContext& context, const MapJob& job, std::uint32_t repeated)
      : context_(context), job_(job), operand_count_(1 + job.input_count), repeated_(repeated) {}

  DType dtype_of(int slot) const;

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
