// The interpreter of elementwise programs. It takes a block of vectors through every step before
// the next block, so values stay in registers and the memory sees steady streams, as in a fused
// loop.
#if defined(TENON_CPU_MAP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_MAP_INL
#undef TENON_CPU_MAP_INL
#else
#define TENON_CPU_MAP_INL
#endif

#include "simd/opcodes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// For an opcode that is not unrolled. The result replaces the first of its arguments, which are
/// `count` elements apart.
template <Opcode Code, class T>
HWY_NOINLINE void evaluate_in_memory(T* arguments, int64_t count) {
  for (T* at = arguments; at != arguments + count; at += lanes<T>) {
    const auto nth = [&](int n) TENON_INLINE {
      return hn::Load(Tag<T>(), at + (n < arity_of(Code) ? n * count : 0));
    };
    hn::Store(evaluate<Code>(nth(0), nth(1), nth(2)), Tag<T>(), at);
  }
}

/// A whole block, or with one vector, the `count` lanes of a tail.
template <class T, int Vectors>
struct Accumulator {
  HWY_INLINE Accumulator() { TENON_EACH(i, Vectors) values[i] = splat<T>(0); }

  template <class Codec>
  HWY_INLINE Vec<T> read(const Codec& codec, const Byte* from, int vector) const {
    return Part<(Vectors > 1)>{vector * lanes<T>, count}.read(codec, from);
  }

  /// The accumulator is the first argument, or with `Swaps` the second.
  template <Opcode Code, class Codec = Plain<T>, bool Swaps = false>
  HWY_INLINE void take(const Byte* from, const Byte* third = nullptr) {
    TENON_EACH(i, Vectors) {
      const Vec<T> own = values[i];
      const Vec<T> other = arity_of(Code) == 1 ? own : read(Codec(), from, i);
      values[i] = evaluate<Code>(Swaps ? other : own, Swaps ? own : other,
                                 arity_of(Code) == 3 ? read(Codec(), third, i) : own);
      if constexpr (Code == Opcode::load) keep_order();
    }
  }

  template <class Codec>
  HWY_INLINE void put(Byte* to, bool stream) const {
    const auto each_pair = [&](bool streams) TENON_INLINE {
      TENON_EACH(i, Vectors / 2) {
        Codec().write(values[2 * i], values[2 * i + 1], to + 2 * i * lanes<T> * Codec::size,
                      streams);
        keep_order();
      }
    };
    if constexpr (Vectors == 1) return write_some(Codec(), values[0], to, count);
    stream ? each_pair(true) : each_pair(false);
  }

  using InMemory = void (*)(T* arguments, int64_t count);

  HWY_INLINE void call(InMemory function, int arity, const Byte* second, const Byte* third) {
    HWY_ALIGN T arguments[3 * Vectors * lanes<T>];
    TENON_EACH(i, Vectors) hn::Store(values[i], Tag<T>(), arguments + i * lanes<T>);
    for (int n = 1; n < arity; ++n) {
      TENON_EACH(i, Vectors) {
        hn::Store(read(Plain<T>(), n == 1 ? second : third, i), Tag<T>(),
                  arguments + (n * Vectors + i) * lanes<T>);
      }
    }
    function(arguments, Vectors * lanes<T>);
    TENON_EACH(i, Vectors) values[i] = hn::Load(Tag<T>(), arguments + i * lanes<T>);
  }

  /// Declines if any angle needs the C library, whose call would spill the registers.
  template <bool IsCosine>
  HWY_INLINE bool try_sinusoid() {
    auto are_small = is_small_angle(values[0]);
    TENON_EACH(i, Vectors) are_small = hn::And(are_small, is_small_angle(values[i]));
    if (HWY_UNLIKELY(!hn::AllTrue(Tag<T>(), are_small))) return false;
    TENON_EACH(i, Vectors) values[i] = sine_with_fma<IsCosine>(values[i]);
    return true;
  }

  /// Runs the opcode, or else gives the function to `call`.
  template <Opcode Code, bool Swaps = false>
  HWY_INLINE InMemory apply(const Byte* second, const Byte* third) {
    constexpr auto other =
        std::is_floating_point_v<T> ? OpcodeClass::integer : OpcodeClass::floating;
    if constexpr (info_of(Code).kind != other) {
      if constexpr (is_unrolled<T>(Code)) {
        take<Code, Plain<T>, Swaps>(second, third);
      } else {
        static_assert(!Swaps);
        if constexpr ((Code == Opcode::sin || Code == Opcode::cos) && has_sine_with_fma<T>) {
          if (try_sinusoid<Code == Opcode::cos>()) return nullptr;
        }
        return evaluate_in_memory<Code, T>;
      }
    }
    return nullptr;
  }

  HWY_INLINE void act(const Step& step, const Slot* slots, int64_t first, const Step* streamed) {
    using enum Opcode;
    constexpr bool is_f32 = std::is_same_v<T, float>;
    using F16 = std::conditional_t<is_f32, Half<DType::f16>, Plain<T>>;
    using Bf16 = std::conditional_t<is_f32, Half<DType::bf16>, Plain<T>>;
    using Bool = std::conditional_t<sizeof(T) == 4, Truths<T>, Plain<T>>;
    const auto address = [&](int slot) { return slots[slot].address + first * slots[slot].step; };
    Byte* const at = address(step.slot);
    InMemory function = nullptr;
    // NOLINTBEGIN(bugprone-branch-clone): they are alike for the types that never take them.
    switch (static_cast<int>(step.action)) {
      case load_f16: return take<load, F16>(at);
      case load_bf16: return take<load, Bf16>(at);
      case add_f16: return take<add, F16>(at);
      case add_bf16: return take<add, Bf16>(at);
      case multiply_f16: return take<multiply, F16>(at);
      case multiply_bf16: return take<multiply, Bf16>(at);
      case store_as_is: return put<Plain<T>>(at, &step == streamed);
      case store_f16: return put<F16>(at, &step == streamed);
      case store_bf16: return put<Bf16>(at, &step == streamed);
      case store_bool: return put<Bool>(at, &step == streamed);
      case subtract_from_slot: apply<subtract, true>(at, at); return;
      case divide_slot: apply<divide, true>(at, at); return;
#define TENON_CASE(name, value, arity, kind, cost) \
  case action_of(name): function = apply<name>(at, address(step.other_slot)); break;
        TENON_OPCODES(TENON_CASE)
#undef TENON_CASE
      default: break;
    }
    // NOLINTEND(bugprone-branch-clone)
    if (function != nullptr)
      call(function, arity_of(static_cast<Opcode>(step.action)), at, address(step.other_slot));
  }

  int64_t count = 0;
  Vec<T> values[Vectors];
};

/// A last block of several vectors steps back to end at `last`.
template <class T, int Vectors>
HWY_NOINLINE void run_blocks(const MapPass& pass, int64_t first, int64_t last) {
  constexpr int64_t block = Vectors * lanes<T>;
  const Slot* const slots = pass.slots;
  const int64_t ahead = pass.ahead;
  const Step* const streamed = pass.stream ? pass.end - 1 : nullptr;
  // The usual first and last steps need no dispatch.
  const bool loads = Vectors > 1 && pass.steps->action == action_of(Opcode::load);
  const bool stores = Vectors > 1 && pass.end[-1].action == store_as_is;
  const Slot in = slots[pass.steps->slot];
  const Slot out = slots[pass.end[-1].slot];
  const Step* const steps = pass.steps + (loads ? 1 : 0);
  const Step* const end = pass.end - (stores ? 1 : 0);
  Accumulator<T, Vectors> accumulator;
  for (; first < last; first += block) {
    if constexpr (Vectors > 1) first = std::min(first, last - block);
    accumulator.count = std::min(last - first, lanes<T>);
    for (int i = 1; Vectors > 1 && ahead != 0 && i < pass.operands; ++i) {
      // In halves of a fixed size, so that the loops unroll. A narrow float has only one.
      constexpr int64_t half = block * sizeof(T) / 2;
      const Byte* const later = slots[i].address + first * slots[i].step + ahead;
      prefetch_soon(later, half);
      if (block * slots[i].step > half) prefetch_soon(later + half, half);
    }
    if (loads) accumulator.template take<Opcode::load>(in.address + first * in.step);
    for (const Step* step = steps; step != end; ++step)
      accumulator.act(*step, slots, first, streamed);
    if (stores)
      accumulator.template put<Plain<T>>(out.address + first * out.step, streamed != nullptr);
  }
}

template <class T>
void interpret(const MapPass& pass) {
  constexpr int vectors = 8;
  constexpr int64_t block = vectors * lanes<T>;
  static_assert(block * sizeof(T) <= block_bytes);
  const int64_t count = pass.count;
  const int64_t whole = count & -block;
  // A block takes about as long as two single vectors do.
  const bool overlaps =
      pass.may_repeat && !pass.stream && whole != 0 && count - whole > 2 * lanes<T>;
  const int64_t covered = overlaps ? count : whole;
  for (int64_t row = 0; row < pass.rows; ++row) {
    for (int i = 0; row != 0 && i < pass.operands; ++i)
      pass.slots[i].address += pass.slots[i].row_step;
    if (covered != 0) run_blocks<T, vectors>(pass, 0, covered);
    if (covered != count) run_blocks<T, 1>(pass, covered, count);
  }
}

/// A load, one action and a store, with no dispatch between them. The hardware prefetches best
/// alone for so plain a loop.
template <class Stored, Opcode Code, class Other>
void run_single_op(const MapPass& pass) {
  constexpr int vectors = 4;
  Slot first = pass.slots[pass.steps[0].slot];
  Slot second = pass.slots[pass.steps[1].slot];
  Slot result = pass.slots[pass.steps[2].slot];
  const int64_t count = pass.count;
  const bool stream = pass.stream;
  const auto run = [&](auto& accumulator, int64_t at) TENON_INLINE {
    accumulator.template take<Opcode::load, Stored>(first.address + at * first.step);
    accumulator.template take<Code, Other>(second.address + at * second.step);
    accumulator.template put<Stored>(result.address + at * result.step, stream);
  };
  Accumulator<float, vectors> block;
  Accumulator<float, 1> tail;
  for (int64_t rows = pass.rows; rows > 0; --rows) {
    int64_t at = 0;
    for (; at + vectors * lanes<float> <= count; at += vectors * lanes<float>) run(block, at);
    for (; at < count; at += lanes<float>) {
      tail.count = std::min(count - at, lanes<float>);
      run(tail, at);
    }
    first.address += first.row_step;
    second.address += second.row_step;
    result.address += result.row_step;
  }
}

/// The actions that take less time than their dispatch have loops of their own.
template <class Stored>
HWY_INLINE MapKernel single_op_kernel(Action action, Action add_stored, Action multiply_stored) {
  using enum Opcode;
  using F32 = Plain<float>;
  return action == add_stored            ? run_single_op<Stored, add, Stored>
         : action == multiply_stored     ? run_single_op<Stored, multiply, Stored>
         : action == action_of(add)      ? run_single_op<Stored, add, F32>
         : action == action_of(subtract) ? run_single_op<Stored, subtract, F32>
         : action == action_of(multiply) ? run_single_op<Stored, multiply, F32>
         : action == action_of(maximum)  ? run_single_op<Stored, maximum, F32>
                                         : interpret<float>;
}

template <class T>
MapKernel choose_map_kernel([[maybe_unused]] const Step* steps, [[maybe_unused]] const Step* end) {
  if constexpr (std::is_same_v<T, float> && TENON_HAS_VECTORS) {
    const auto lies_between = [&](Action load, Action store) {
      return end - steps == 3 && steps[0].action == load && steps[2].action == store;
    };
    if (lies_between(action_of(Opcode::load), store_as_is)) {
      return single_op_kernel<Plain<T>>(steps[1].action, action_of(Opcode::add),
                                        action_of(Opcode::multiply));
    }
    if (lies_between(load_bf16, store_bf16))
      return single_op_kernel<Half<DType::bf16>>(steps[1].action, add_bf16, multiply_bf16);
    if (lies_between(load_f16, store_f16))
      return single_op_kernel<Half<DType::f16>>(steps[1].action, add_f16, multiply_f16);
  }
  return interpret<T>;
}

template <class T>
void repeat_value(const Byte* value, Byte* out, int64_t bytes) {
  T one;
  std::memcpy(&one, value, sizeof one);
  for (int64_t at = 0; at < bytes; at += lanes<T> * sizeof(T))
    store(Tag<T>(), splat<T>(one), out + at);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
