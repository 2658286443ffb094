// The bias, residual and activation of a product's sums. Included once for each target.
#if defined(TENON_CPU_EPILOGUE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_EPILOGUE_INL
#undef TENON_CPU_EPILOGUE_INL
#else
#define TENON_CPU_EPILOGUE_INL
#endif

#include <numbers>

#include "simd/convolution_kernels.hpp"
#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// `x / (1 + e ^ exponent)`.
HWY_INLINE Vec<float> gated(Vec<float> x, Vec<float> exponent) {
  return quotient_of(x, hn::Add(exp_of(exponent), splat<float>(1)));
}

/// A NaN stays: x86's maximum then gives its second operand.
HWY_INLINE Vec<float> rectified(Vec<float> x) {
  const Vec<float> zero = splat<float>(0);
  return has_x86_vectors ? hn::Max(zero, x) : hn::IfThenZeroElse(hn::Lt(x, zero), x);
}

template <int Count>
HWY_INLINE void activate(Activation activation, Vec<float> (&x)[Count]) {
  constexpr double slope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  switch (activation) {
    case Activation::none: return;
    case Activation::relu: TENON_EACH(i, Count) x[i] = rectified(x[i]); return;
    case Activation::gelu:
      TENON_EACH(i, Count) {
        const auto erf = erf_of(hn::Mul(x[i], splat<float>(1 / std::numbers::sqrt2)));
        x[i] = hn::Mul(hn::MulAdd(erf, splat<float>(0.5), splat<float>(0.5)), x[i]);
      }
      return;
    case Activation::gelu_tanh:
      TENON_EACH(i, Count) {
        const auto factor =
            hn::MulAdd(hn::Mul(x[i], x[i]), splat<float>(0.044715 * slope), splat<float>(slope));
        x[i] = gated(x[i], hn::Mul(factor, x[i]));
      }
      return;
    case Activation::silu: TENON_EACH(i, Count) x[i] = gated(x[i], hn::Neg(x[i])); return;
  }
}

template <class Codec, int Count, bool IsWhole>
HWY_INLINE void add_stored(Vec<float> (&x)[Count], const Byte* row, Part<IsWhole> part) {
  TENON_EACH(i, Count)
  x[i] = hn::Add(x[i], part.read(Codec(), row + i * lanes<float> * Codec::size));
}

template <class Codec, int Count, bool IsWhole>
HWY_INLINE void write_stored(const Vec<float> (&x)[Count], Byte* row, Part<IsWhole> part) {
  if constexpr (Count == 1) {
    part.write(Codec(), x[0], row);
  } else {
    TENON_EACH(i, Count / 2) {
      Byte* const to = row + (part.first + 2 * i * lanes<float>)*Codec::size;
      Codec().write(x[2 * i], x[2 * i + 1], to, false);
    }
  }
}

/// For the channels from `part` on, of the pixels at `offsets`. Of two at one offset, the first
/// stays.
template <class Codec, int Pixels, int Vectors>
HWY_INLINE void finish_pixels(const FusedEpilogue& epilogue, const int64_t* offsets,
                              Part<true> part, Vec<float> (&x)[Pixels][Vectors]) {
  TENON_EACH(p, Pixels) add_stored<Plain<float>>(x[p], epilogue.bias, part);
  if (epilogue.residual != nullptr) {
    TENON_EACH(p, Pixels) add_stored<Codec>(x[p], epilogue.residual + offsets[p], part);
  }
  if (epilogue.rectifies) {
    TENON_EACH(p, Pixels) activate(Activation::relu, x[p]);
  }
  Byte* const out = epilogue.out;
  TENON_EACH(p, Pixels) write_stored<Codec>(x[Pixels - 1 - p], out + offsets[Pixels - 1 - p], part);
}

/// `Count` vectors at a time share the branches on the dtypes and the activation.
template <int Count, bool IsWhole>
HWY_INLINE void finish_vectors(const EpilogueTile& tile, int64_t row, Part<IsWhole> part) {
  const Byte* const sums = tile.sums + row * tile.sums_stride;
  Vec<float> x[Count];
  TENON_EACH(i, Count) x[i] = part.read(Plain<float>(), sums + i * lanes<float> * 4);
  TENON_EACH(i, 2) {
    const FloatRows& addend = tile.addends[i];
    if (addend.address == nullptr) continue;
    const Byte* const values = addend.address + row * addend.stride;
    addend.dtype == DType::f32    ? add_stored<Plain<float>>(x, values, part)
    : addend.dtype == DType::bf16 ? add_stored<Half<DType::bf16>>(x, values, part)
                                  : add_stored<Half<DType::f16>>(x, values, part);
  }
  activate(tile.activation, x);
  Byte* const out = tile.out.address + row * tile.out.stride;
  tile.out.dtype == DType::f32    ? write_stored<Plain<float>>(x, out, part)
  : tile.out.dtype == DType::bf16 ? write_stored<Half<DType::bf16>>(x, out, part)
                                  : write_stored<Half<DType::f16>>(x, out, part);
}

inline void finish_sums(const EpilogueTile& given) {
  constexpr int count = has_32_registers ? 4 : 2;
  const EpilogueTile tile = given;
  for (int64_t row = 0; row < tile.rows; ++row) {
    int64_t column = 0;
    for (; column + count * lanes<float> <= tile.columns; column += count * lanes<float>) {
      finish_vectors<count>(tile, row, Part<true>{column});
    }
    for_each_part<float>(column, tile.columns,
                         [&](auto part) TENON_INLINE { finish_vectors<1>(tile, row, part); });
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
