// The vector form of plugin/number_rules.h: decoders to a wide type, and encoders from one.
// They rely on the default floating-point environment.
//
// Each is an expression: a type with a `Lane` and a static `at(input, i)` that gives the whole
// vector of results from lane `i` on. Expressions nest, and compile to one loop.
#if defined(TENON_CPU_CONVERSIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_CONVERSIONS_INL
#undef TENON_CPU_CONVERSIONS_INL
#else
#define TENON_CPU_CONVERSIONS_INL
#endif

#include <bit>
#include <cstdint>

#include "simd/lanes-inl.hpp"

#if TENON_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using std::int32_t, std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t;

struct Input {
  const Byte* bytes;
  StageArgs args;  // A copy, which the stores cannot alias, so that constants leave the loop.
  bool prefetches = false;
  int64_t ahead = 0;

  template <class D>
  HWY_INLINE hn::Vec<D> read(D tag, int64_t i) const {
    const Byte* const from = bytes + i * sizeof(hn::TFromD<D>);
    if (prefetches) __builtin_prefetch(from + ahead);
    return load(tag, from);
  }
};

/// Declares the parts of an expression. Its body follows.
#define TENON_LANES_OF(Type) \
  using Lane = Type;         \
  static HWY_INLINE Vec<Lane> at(const Input& in, int64_t i)

constexpr uint32_t f32_magnitude = 0x7FFFFFFF;
constexpr uint32_t f32_infinity = 0x7F800000;

// ---- Changing the width of lanes.

/// Stored values, widened without change if `Wide` is wider.
template <class Stored, class Wide = Stored>
struct Read {
  TENON_LANES_OF(Wide) {
    const auto stored = in.read(hn::Rebind<Stored, Tag<Wide>>(), i);
    if constexpr (sizeof(Stored) == sizeof(Wide)) {
      return as<Wide>(stored);
    } else if constexpr (std::is_floating_point_v<Wide>) {
      return hn::PromoteTo(Tag<Wide>(), stored);
    } else {
      using Signed = hwy::MakeSigned<Wide>;
      using Result = std::conditional_t<std::is_signed_v<Stored>, Signed, hwy::MakeUnsigned<Wide>>;
      if constexpr (sizeof(Wide) == 8 && sizeof(Stored) < 4) {
        const hn::Rebind<hwy::MakeNarrow<Result>, Tag<Wide>> halfway;
        return as<Wide>(hn::PromoteTo(Tag<Result>(), hn::PromoteTo(halfway, stored)));
      } else {
        return as<Wide>(hn::PromoteTo(Tag<Result>(), stored));
      }
    }
  }
};

/// The low bits of each lane, as an unsigned `Narrow`.
template <class Narrow, class From>
struct Truncate {
  TENON_LANES_OF(Narrow) {
    if constexpr (sizeof(typename From::Lane) == sizeof(Narrow)) {
      return as<Narrow>(From::at(in, i));
    } else {
      using Wider = Truncate<hwy::MakeWide<Narrow>, From>;
      return hn::ConcatEven(Tag<Narrow>(), as<Narrow>(Wider::at(in, i + lanes<Narrow> / 2)),
                            as<Narrow>(Wider::at(in, i)));
    }
  }
};

/// The hardware's conversion to a type of half the width.
template <class Narrow, class From>
struct Demote {
  TENON_LANES_OF(hwy::MakeUnsigned<Narrow>) {
    const hn::Rebind<Narrow, Tag<typename From::Lane>> half;
    const hn::RebindToUnsigned<decltype(half)> half_bits;
    return hn::Combine(
        Tag<Lane>(), hn::BitCast(half_bits, hn::DemoteTo(half, From::at(in, i + lanes<Lane> / 2))),
        hn::BitCast(half_bits, hn::DemoteTo(half, From::at(in, i))));
  }
};

template <class T, class From>
struct Bits {
  TENON_LANES_OF(T) { return as<T>(From::at(in, i)); }
};

// ---- Integers and bool.

template <class T>
struct ReadBool {
  TENON_LANES_OF(T) {
    return hn::IfThenZeroElse(hn::Eq(Read<Byte, T>::at(in, i), splat<T>(0)), splat<T>(1));
  }
};

template <class T>
struct IsNonZero {
  TENON_LANES_OF(T) {
    const auto tested =
        hn::OrAnd(splat<T>(in.args.high), Read<T>::at(in, i), splat<T>(in.args.low));
    return hn::IfThenZeroElse(hn::Eq(tested, splat<T>(0)), splat<T>(1));
  }
};

template <class From>
struct NanToZero {
  TENON_LANES_OF(typename From::Lane) {
    const auto value = From::at(in, i);
    if constexpr (std::is_floating_point_v<Lane>)
      return hn::IfThenZeroElse(hn::IsNaN(value), value);
    return value;
  }
};

/// To `low` and `high`. NaN becomes 0.
template <class From>
struct Clamp {
  TENON_LANES_OF(typename From::Lane) {
    using Code = hwy::MakeUnsigned<Lane>;
    const auto value = NanToZero<From>::at(in, i);
    return hn::Min(hn::Max(value, as<Lane>(splat<Code>(in.args.low))),
                   as<Lane>(splat<Code>(in.args.high)));
  }
};

/// Between an integer and the float of its width: to nearest, or toward zero and saturating.
template <class To, class From>
struct Convert {
  TENON_LANES_OF(To) {
    const auto value = From::at(in, i);
    if constexpr (std::is_unsigned_v<To>) {
      // The upper half of the range goes through the signed conversion shifted down.
      using Signed = hwy::MakeSigned<To>;
      constexpr To top_bit = To{1} << (8 * sizeof(To) - 1);
      const auto half_range = splat<typename From::Lane>(top_bit);
      const auto upper = hn::Ge(value, half_range);
      const auto shifted = hn::Sub(value, hn::IfThenElseZero(upper, half_range));
      return hn::Or(as<To>(hn::ConvertTo(Tag<Signed>(), shifted)),
                    hn::IfThenElseZero(hn::RebindMask(Tag<To>(), upper), splat<To>(top_bit)));
    } else {
      return hn::ConvertTo(Tag<To>(), value);
    }
  }
};

/// Toward zero, for values that i32 holds. Highway's conversion spends four more instructions on
/// others.
template <class From>
struct ConvertInRange {
  TENON_LANES_OF(int32_t) {
    using Integers [[gnu::vector_size(vector_bytes)]] = int32_t;
    Vec<int32_t> result;
    result.raw = reinterpret_cast<decltype(result.raw)>(
        __builtin_convertvector(From::at(in, i).raw, Integers));
    return result;
  }
};

// ---- Rounding to odd: dropping bits, but setting the lowest kept one if any dropped one was set.

template <int Dropped, class V>
HWY_INLINE V round_to_odd(V bits) {
  using T = hn::TFromV<V>;
  const auto low = splat<T>((T{1} << Dropped) - 1);
  return hn::AndNot(low, hn::Or(bits, hn::Add(hn::And(bits, low), low)));
}

/// Leaves an integer few enough bits for the float of its width to hold it.
template <class T>
struct ReadOddInteger {
  TENON_LANES_OF(T) {
    using Code = hwy::MakeUnsigned<T>;
    constexpr int digits = sizeof(T) == 4 ? 24 : 53;
    const auto bits = Read<T, Code>::at(in, i);
    const auto biased = hn::Add(bits, splat<Code>(std::is_signed_v<T> ? Code{1} << digits : 0));
    const auto fits =
        hn::Eq(hn::ShiftRight<digits + (std::is_signed_v<T> ? 1 : 0)>(biased), splat<Code>(0));
    return as<T>(hn::IfThenElse(fits, bits, round_to_odd<8 * sizeof(T) - digits>(bits)));
  }
};

/// Leaves 14 significant bits: enough for f16, and exact in f32 down to bf16's smallest tie.
/// Smaller values stay far below that tie. `KeepsTiny` keeps them from vanishing, sign and all.
template <class From, bool KeepsTiny>
struct OddDouble {
  TENON_LANES_OF(double) {
    const auto odd = as<double>(round_to_odd<39>(as<uint64_t>(From::at(in, i))));
    if constexpr (!KeepsTiny) return odd;
    const auto tiny = splat<double>(0x1p-140);
    const auto vanishes = hn::AndNot(hn::Eq(odd, splat<double>(0)), hn::Lt(hn::Abs(odd), tiny));
    return hn::IfThenElse(vanishes, hn::CopySign(tiny, odd), odd);
  }
};

// ---- Floats of 16 bits and fewer. Highway 1.0.3 is wrong for bf16, and for f16 below AVX2.

struct ReadBf16 {
  TENON_LANES_OF(float) {
    return as<float>(hn::ShiftLeft<16>(Read<uint16_t, uint32_t>::at(in, i)));
  }
};

template <class From>
struct ToBf16 {
  static HWY_INLINE Vec<uint16_t> in_upper_halves(Vec<float> value) {
    const auto bits = as<uint32_t>(value);
    const auto tie = hn::IfThenElse(hn::TestBit(bits, splat<uint32_t>(0x10000)),
                                    splat<uint32_t>(0x8000), splat<uint32_t>(0x7FFF));
    const auto is_nan = hn::RebindMask(Tag<uint32_t>(), hn::IsNaN(value));
    return as<uint16_t>(hn::IfThenElse(is_nan, splat<uint32_t>(0x7FC00000), hn::Add(bits, tie)));
  }
  TENON_LANES_OF(uint16_t) {
    return hn::ConcatOdd(Tag<uint16_t>(), in_upper_halves(From::at(in, i + lanes<float>)),
                         in_upper_halves(From::at(in, i)));
  }
};

/// For values that bf16 holds.
template <class From>
struct ExactBf16 {
  TENON_LANES_OF(uint16_t) {
    return hn::ConcatOdd(Tag<uint16_t>(), as<uint16_t>(From::at(in, i + lanes<float>)),
                         as<uint16_t>(From::at(in, i)));
  }
};

/// Any `format` whose values are all normal in f32.
template <class Stored>
struct ReadSmallFloat {
  TENON_LANES_OF(float) {
    const rules::NumberFormat& format = in.args.format;
    constexpr int sign_position = 8 * sizeof(Stored) - 1;
    const auto code = Read<Stored, int32_t>::at(in, i);
    const auto magnitude = hn::And(code, splat<int32_t>((1 << sign_position) - 1));
    const auto normal = as<float>(hn::Add(hn::ShiftLeftSame(magnitude, 23 - format.mantissa_bits),
                                          splat<int32_t>((127 - format.bias) << 23)));
    // A subnormal was read with a leading one, at half the scale.
    const auto smallest_normal = as<float>(splat<int32_t>((128 - format.bias) << 23));
    auto bits = as<int32_t>(hn::Min(normal, hn::MulSub(normal, splat<float>(2), smallest_normal)));
    const auto beyond = splat<int32_t>(format.max_code + 1);
    const auto is_nan = format.has_negative_zero
                            ? hn::Gt(magnitude, splat<int32_t>(format.max_code))
                            : hn::Eq(code, beyond);
    bits = hn::IfThenElse(is_nan, splat<int32_t>(0x7FC00000), bits);
    if (format.has_infinity) {
      bits = hn::IfThenElse(hn::Eq(magnitude, beyond), splat<int32_t>(f32_infinity), bits);
    }
    const auto sign = hn::ShiftLeft<31 - sign_position>(as<uint32_t>(code));
    return as<float>(hn::OrAnd(as<uint32_t>(bits), sign, splat<uint32_t>(~f32_magnitude)));
  }
};

/// Gives the codes of `format` in 32-bit lanes.
template <class From>
struct ToSmallFloat {
  TENON_LANES_OF(int32_t) {
    const rules::NumberFormat& format = in.args.format;
    const int dropped = 23 - format.mantissa_bits;
    const auto value = From::at(in, i);
    const int32_t smallest_normal = (128 - format.bias) << 23;
    const auto largest_code = static_cast<int32_t>(format.max_code) + (format.has_infinity ? 1 : 0);
    const auto magnitude =
        hn::Min(hn::And(as<int32_t>(value), splat<int32_t>(f32_magnitude)),
                splat<int32_t>((largest_code << dropped) + smallest_normal - (1 << 23)));
    // Adding a float whose last place is the target's makes the hardware round to nearest even.
    const auto scale =
        hn::Max(hn::And(magnitude, splat<int32_t>(f32_infinity)), splat<int32_t>(smallest_normal));
    const auto addend = hn::Add(scale, splat<int32_t>(dropped << 23));
    const auto sum = as<int32_t>(hn::Add(as<float>(magnitude), as<float>(addend)));
    const auto code =
        hn::Add(hn::Sub(sum, addend),
                hn::ShiftRightSame(hn::Sub(scale, splat<int32_t>(smallest_normal)), dropped));
    auto with_sign = hn::OrAnd(code, hn::BroadcastSignBit(as<int32_t>(value)),
                               splat<int32_t>(rules::sign_bit(format)));
    if (!format.has_negative_zero) {
      with_sign = hn::IfThenZeroElse(hn::Eq(code, splat<int32_t>(0)), with_sign);
    }
    return hn::IfThenElse(hn::RebindMask(Tag<int32_t>(), hn::IsNaN(value)),
                          splat<int32_t>(format.nan_code), with_sign);
  }
};

#if HWY_TARGET == HWY_SSE4
using ReadF16 = ReadSmallFloat<uint16_t>;
template <class From>
using ToF16 = Truncate<uint16_t, ToSmallFloat<From>>;
#else
struct ReadF16 {
  TENON_LANES_OF(float) {
    return hn::PromoteTo(Tag<float>(), in.read(hn::Rebind<hwy::float16_t, Tag<float>>(), i));
  }
};
template <class From>
using ToF16 = Demote<hwy::float16_t, From>;
#endif

template <class T>
struct ReplaceInfinity {
  TENON_LANES_OF(T) {
    const auto code = Read<T>::at(in, i);
    const auto magnitude = hn::AndNot(splat<T>(rules::sign_bit(in.args.format)), code);
    const auto infinite = hn::Eq(magnitude, splat<T>(in.args.format.max_code + 1));
    return hn::Add(code, hn::VecFromMask(Tag<T>(), infinite));
  }
};

// ---- f8_e8m0: an f32 exponent field, except that 0 is the subnormal 2^-127 and 255 is NaN.

struct ReadPowerOfTwo {
  TENON_LANES_OF(float) {
    const auto code = Read<Byte, int32_t>::at(in, i);
    const auto is_end = hn::Or(hn::Eq(code, splat<int32_t>(0)), hn::Eq(code, splat<int32_t>(255)));
    return as<float>(
        hn::Or(hn::ShiftLeft<23>(code), hn::IfThenElseZero(is_end, splat<int32_t>(1 << 22))));
  }
};

template <class From>
struct ToPowerOfTwo {
  TENON_LANES_OF(int32_t) {
    const auto value = From::at(in, i);
    const auto magnitude = hn::Min(hn::And(as<int32_t>(value), splat<int32_t>(f32_magnitude)),
                                   splat<int32_t>(254 << 23));
    const auto code =
        hn::IfThenZeroElse(hn::Lt(magnitude, splat<int32_t>(3 << 21)),
                           hn::ShiftRight<23>(hn::Add(magnitude, splat<int32_t>(1 << 22))));
    const auto valid = hn::RebindMask(Tag<int32_t>(), hn::Ge(value, splat<float>(0)));
    return hn::IfThenElse(valid, code, splat<int32_t>(255));
  }
};

// ---- Packing. A 16-bit lane holds the two elements of one packed byte.

struct UnpackNibbles {
  TENON_LANES_OF(uint16_t) {
    const auto pair = Read<Byte, uint16_t>::at(in, i);
    const auto spread = hn::And(hn::Or(pair, hn::ShiftLeft<4>(pair)), splat<uint16_t>(0x0F0F));
    return as<uint16_t>(
        hn::TableLookupBytes(hn::LoadDup128(Tag<Byte>(), in.args.table.data()), as<Byte>(spread)));
  }
};

struct PackNibbles {
  TENON_LANES_OF(uint16_t) {
    const auto pair = hn::And(Read<uint16_t>::at(in, i), splat<uint16_t>(0x0F0F));
    return hn::Or(pair, hn::ShiftRight<4>(pair));
  }
};

/// Two lanes for each real: itself, and zero.
struct AddImaginaryZero {
  TENON_LANES_OF(uint64_t) {
    // Spreading 32-bit halves, and closing each pair up again, needs no shuffle across blocks.
    const auto halves = Read<uint32_t, uint64_t>::at(in, i);
    const auto whole = hn::Or(halves, hn::ShiftLeft<32>(hn::Reverse2(Tag<uint64_t>(), halves)));
    return hn::OddEven(splat<uint64_t>(0), whole);
  }
};

#undef TENON_LANES_OF

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
