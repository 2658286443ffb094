// The machine that runs elementwise programs. It takes a block of vectors through every step before
// the next block, so values stay in registers and the memory sees steady streams, as in a fused
// loop.
#if defined(TENON_CPU_MAP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_MAP_INL
#undef TENON_CPU_MAP_INL
#else
#define TENON_CPU_MAP_INL
#endif

#include "simd/math-inl.hpp"
#include "simd/scalar_math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The opcodes that are too long to unroll. `count` is a whole number of vectors.
template <class T>
HWY_NOINLINE void apply_in_memory(Opcode opcode, T* values, const T* others, int64_t count) {
  const auto each_vector = [&](auto function) TENON_INLINE {
    for (int64_t i = 0; i < count; i += lanes<T>) {
      hn::Store(function(hn::Load(Tag<T>(), values + i)), Tag<T>(), values + i);
    }
  };
  if constexpr (std::is_floating_point_v<T>) {
    switch (opcode) {
      case Opcode::log: return each_vector([](Vec<T> x) TENON_INLINE { return log_of(x); });
      case Opcode::sin: return each_vector([](Vec<T> x) TENON_INLINE { return sin_of(x); });
      case Opcode::cos: return each_vector([](Vec<T> x) TENON_INLINE { return cos_of(x); });
      default: break;
    }
  }
  if constexpr (std::is_same_v<T, double>) {
    if (opcode == Opcode::exp) return each_vector([](Vec<T> x) TENON_INLINE { return exp_of(x); });
    if (opcode == Opcode::tanh)
      return each_vector([](Vec<T> x) TENON_INLINE { return tanh_of(x); });
  }
  if constexpr (std::is_same_v<T, float>) {
    const hn::Rebind<float, Tag<double>> half;
    for (int64_t i = 0; opcode == Opcode::power && i < count; i += lanes<double>) {
      hn::Store(power_of(hn::Load(half, values + i), hn::Load(half, others + i)), half, values + i);
    }
    if (opcode == Opcode::power) return;
  }
  for (int64_t i = 0; i < count; ++i) {
    switch (opcode) {
      case Opcode::floor_divide: values[i] = divide_down(values[i], others[i]).quotient; break;
      case Opcode::remainder: values[i] = divide_down(values[i], others[i]).remainder; break;
      case Opcode::power: values[i] = raise(values[i], others[i]); break;
      default: values[i] = static_cast<T>(std::erf(values[i]));
    }
  }
}

template <Opcode Code, class V>
HWY_INLINE V combine(V a, V b) {
  const auto one_if = [&](auto mask)
                          TENON_INLINE { return hn::IfThenElseZero(mask, splat_like(a, 1)); };
  if constexpr (Code == Opcode::load) return b;
  if constexpr (Code == Opcode::add) return hn::Add(a, b);
  if constexpr (Code == Opcode::subtract) return hn::Sub(a, b);
  if constexpr (Code == Opcode::multiply) return product_of(a, b);
  if constexpr (Code == Opcode::minimum) return lesser_of(a, b);
  if constexpr (Code == Opcode::maximum) return greater_of(a, b);
  if constexpr (Code == Opcode::equal) return one_if(hn::Eq(a, b));
  if constexpr (Code == Opcode::not_equal) return one_if(hn::Not(hn::Eq(a, b)));
  if constexpr (Code == Opcode::less) return one_if(hn::Lt(a, b));
  if constexpr (Code == Opcode::less_equal) return one_if(hn::Or(hn::Lt(a, b), hn::Eq(a, b)));
}

/// A whole block, or with one vector, the `count` lanes of a tail.
template <class T, int Vectors>
struct Accumulator {
  HWY_INLINE Accumulator() { TENON_EACH(i, Vectors) values[i] = splat<T>(0); }

  template <class Codec>
  HWY_INLINE Vec<T> read(const Codec& codec, const Byte* from, int vector) const {
    return Part<(Vectors > 1)>{vector * lanes<T>, count}.read(codec, from);
  }

  template <class Function>
  HWY_INLINE void change(Function function) {
    TENON_EACH(i, Vectors) values[i] = function(values[i], i);
  }

  template <Opcode Code, class Codec = Plain<T>>
  HWY_INLINE void take(const Byte* from) {
    TENON_EACH(i, Vectors) values[i] = combine<Code>(values[i], read(Codec(), from, i));
  }

  template <class Codec>
  HWY_INLINE void put(Byte* to, bool stream) const {
    const auto each_pair = [&](bool streams) TENON_INLINE {
      TENON_EACH(i, Vectors / 2) {
        Codec().write(values[2 * i], values[2 * i + 1], to + 2 * i * lanes<T> * Codec::size,
                      streams);
      }
    };
    if constexpr (Vectors == 1) return write_some(Codec(), values[0], to, count);
    stream ? each_pair(true) : each_pair(false);
  }

  HWY_INLINE void call(Opcode opcode, const Byte* from) {
    HWY_ALIGN T own[Vectors * lanes<T>];
    HWY_ALIGN T others[Vectors * lanes<T>];
    TENON_EACH(i, Vectors) hn::Store(values[i], Tag<T>(), own + i * lanes<T>);
    if (arity_of(opcode) == 2) {
      TENON_EACH(i, Vectors) hn::Store(read(Plain<T>(), from, i), Tag<T>(), others + i * lanes<T>);
    }
    apply_in_memory(opcode, own, others, Vectors * lanes<T>);
    TENON_EACH(i, Vectors) values[i] = hn::Load(Tag<T>(), own + i * lanes<T>);
  }

  HWY_INLINE void act(const Step& step, const Slot* slots, int64_t first, bool stream) {
    using enum Opcode;
    using V = Vec<T>;
    constexpr bool is_float = std::is_floating_point_v<T>;
    constexpr bool is_f32 = std::is_same_v<T, float>;
    using F16 = std::conditional_t<is_f32, Half<DType::f16>, Plain<T>>;
    using Bf16 = std::conditional_t<is_f32, Half<DType::bf16>, Plain<T>>;
    Byte* const at = slots[step.slot].address + first * slots[step.slot].step;
    const auto operand = [&](int i) TENON_INLINE { return read(Plain<T>(), at, i); };
    // NOLINTBEGIN(bugprone-branch-clone): they are alike for the types that never take them.
    switch (static_cast<int32_t>(step.action)) {
      case action_of(load): return take<load>(at);
      case load_f16: return take<load, F16>(at);
      case load_bf16: return take<load, Bf16>(at);
      case add_f16: return take<add, F16>(at);
      case add_bf16: return take<add, Bf16>(at);
      case multiply_f16: return take<multiply, F16>(at);
      case multiply_bf16: return take<multiply, Bf16>(at);
      case store_as_is: return put<Plain<T>>(at, stream);
      case store_f16: return put<F16>(at, stream);
      case store_bf16: return put<Bf16>(at, stream);
      case action_of(add): return take<add>(at);
      case action_of(subtract): return take<subtract>(at);
      case subtract_from_slot:
        return change([&](V x, int i) TENON_INLINE { return hn::Sub(operand(i), x); });
      case action_of(multiply): return take<multiply>(at);
      case action_of(minimum): return take<minimum>(at);
      case action_of(maximum): return take<maximum>(at);
      case action_of(equal): return take<equal>(at);
      case action_of(not_equal): return take<not_equal>(at);
      case action_of(less): return take<less>(at);
      case action_of(less_equal): return take<less_equal>(at);
      case action_of(negate):
        return change([](V x, int /*i*/) TENON_INLINE { return negative(x); });
      case action_of(absolute):
        return change([](V x, int /*i*/) TENON_INLINE {
          if constexpr (is_float) return hn::Abs(x);
          return hn::Max(x, negative(x));
        });
      case action_of(select): {
        const Slot& other = slots[step.other_slot];
        return change([&](V x, int i) TENON_INLINE {
          return hn::IfThenElse(hn::Eq(x, splat_like(x, 0)),
                                read(Plain<T>(), other.address + first * other.step, i),
                                operand(i));
        });
      }
      case action_of(sqrt):
        if constexpr (is_float) change([](V x, int /*i*/) TENON_INLINE { return hn::Sqrt(x); });
        return;
      case action_of(divide):
        if constexpr (is_float)
          change([&](V x, int i) TENON_INLINE { return quotient_of(x, operand(i)); });
        return;
      case divide_slot:
        if constexpr (is_float)
          change([&](V x, int i) TENON_INLINE { return quotient_of(operand(i), x); });
        return;
      case action_of(exp):
        if constexpr (is_f32) return change([](V x, int /*i*/) TENON_INLINE { return exp_of(x); });
        break;
      case action_of(erf):
        if constexpr (is_f32) return change([](V x, int /*i*/) TENON_INLINE { return erf_of(x); });
        break;
      case action_of(tanh):
        if constexpr (is_f32) return change([](V x, int /*i*/) TENON_INLINE { return tanh_of(x); });
        break;
      default: break;
    }
    // NOLINTEND(bugprone-branch-clone)
    call(static_cast<Opcode>(step.action), at);
  }

  static HWY_INLINE Vec<T> negative(Vec<T> x) {
    if constexpr (std::is_floating_point_v<T>) return hn::Neg(x);
    return hn::Sub(splat_like(x, 0), x);
  }

  int64_t count = 0;
  Vec<T> values[Vectors];
};

template <class T, int Vectors>
HWY_NOINLINE void run_blocks(const Step* steps, const Step* end, const Slot* slots, int64_t first,
                             int64_t last, bool stream) {
  Accumulator<T, Vectors> accumulator;
  for (; first < last; first += Vectors * lanes<T>) {
    accumulator.count = std::min(last - first, lanes<T>);
    for (const Step* step = steps; step != end; ++step) {
      accumulator.act(*step, slots, first, stream && step + 1 == end);
    }
  }
}

/// A load, one action and a store, with no dispatch between them.
template <class Stored, Opcode Code, class Other>
HWY_NOINLINE void run_three(const Step* steps, const Slot* slots, int64_t count, bool stream) {
  const Slot first = slots[steps[0].slot];
  const Slot second = slots[steps[1].slot];
  const Slot result = slots[steps[2].slot];
  const auto run = [&](auto& accumulator, int64_t at) TENON_INLINE {
    accumulator.template take<Opcode::load, Stored>(first.address + at * first.step);
    accumulator.template take<Code, Other>(second.address + at * second.step);
    accumulator.template put<Stored>(result.address + at * result.step, stream);
  };
  Accumulator<float, 4> block;
  Accumulator<float, 1> tail;
  int64_t at = 0;
  for (; at + 4 * lanes<float> <= count; at += 4 * lanes<float>) run(block, at);
  for (; at < count; at += lanes<float>) {
    tail.count = std::min(count - at, lanes<float>);
    run(tail, at);
  }
}

/// For the actions that take less time than their dispatch. False for any other.
template <class Stored>
HWY_INLINE bool try_three(const Step* steps, const Slot* slots, int64_t count, bool stream,
                          Action add_stored, Action multiply_stored) {
  using enum Opcode;
  using F32 = Plain<float>;
  const Action action = steps[1].action;
  const auto kernel = action == add_stored            ? run_three<Stored, add, Stored>
                      : action == multiply_stored     ? run_three<Stored, multiply, Stored>
                      : action == action_of(add)      ? run_three<Stored, add, F32>
                      : action == action_of(subtract) ? run_three<Stored, subtract, F32>
                      : action == action_of(multiply) ? run_three<Stored, multiply, F32>
                      : action == action_of(maximum)  ? run_three<Stored, maximum, F32>
                                                      : nullptr;
  if (kernel != nullptr) kernel(steps, slots, count, stream);
  return kernel != nullptr;
}

HWY_INLINE bool try_three(const Step* steps, const Slot* slots, int64_t count, bool stream) {
  const auto lies_between = [&](Action load, Action store) {
    return steps[0].action == load && steps[2].action == store;
  };
  if (lies_between(load_bf16, store_bf16))
    return try_three<Half<DType::bf16>>(steps, slots, count, stream, add_bf16, multiply_bf16);
  if (lies_between(load_f16, store_f16))
    return try_three<Half<DType::f16>>(steps, slots, count, stream, add_f16, multiply_f16);
  return lies_between(action_of(Opcode::load), store_as_is) &&
         try_three<Plain<float>>(steps, slots, count, stream, action_of(Opcode::add),
                                 action_of(Opcode::multiply));
}

template <class T>
void run_steps(const Step* steps, const Step* end, const Slot* slots, int64_t count, bool stream) {
  if constexpr (std::is_same_v<T, float> && TENON_HAS_VECTORS) {
    if (end - steps == 3 && try_three(steps, slots, count, stream)) return;
  }
  constexpr int vectors = 8;
  static_assert(vectors * lanes<T> * sizeof(T) <= block_bytes);
  const int64_t whole = count & -(vectors * lanes<T>);
  if (whole != 0) run_blocks<T, vectors>(steps, end, slots, 0, whole, stream);
  if (whole != count) run_blocks<T, 1>(steps, end, slots, whole, count, false);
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
