// Fits a scale and a min to sub-blocks, by least squares. Each lane holds a sub-block of its own,
// and nothing is fused, so the results do not depend on the instruction set.
#if defined(TENON_CPU_QUANTIZE_FIT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_QUANTIZE_FIT_INL
#undef TENON_CPU_QUANTIZE_FIT_INL
#else
#define TENON_CPU_QUANTIZE_FIT_INL
#endif

#include <algorithm>
#include <array>

#include "simd/codecs-inl.hpp"
#include "simd/quantize_kernels.hpp"
#include "simd/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using Floats = Vec<float>;

HWY_INLINE Floats floats(float value) { return splat<float>(value); }

HWY_INLINE Floats clamped(Floats value, float low, float high) {
  return hn::Min(hn::Max(value, floats(low)), floats(high));
}

/// 0 where it would not be finite.
HWY_INLINE Floats reciprocal(Floats value) {
  return hn::IfThenZeroElse(hn::Abs(value) < floats(0x1p-126F), floats(1) / value);
}

/// The integers that a format's codes stand for.
template <QuantFormat Format>
struct Grid {
  static constexpr rules::QuantLayout layout = layout_of(Format);
  static constexpr bool is_linear = layout.levels == rules::levels_linear;
  static constexpr int codes = 1 << (layout.values.low.bits + layout.values.high.bits);

  /// By rising level.
  static constexpr std::array<int, 16> order = [] {
    std::array<int, 16> sorted{};
    for (int code = 0; code < 16; ++code) {
      int place = code;
      for (;
           place > 0 && rules::level_of(layout, sorted[place - 1]) > rules::level_of(layout, code);
           --place) {
        sorted[place] = sorted[place - 1];
      }
      sorted[place] = code;
    }
    return sorted;
  }();

  static constexpr float level(int code) {
    return static_cast<float>(rules::level_of(layout, code));
  }

  /// Other programs' int8 kernels may not expect -128.
  static constexpr float lowest = std::max(level(order[0]), -127.0F);
  static constexpr float highest = level(is_linear ? codes - 1 : order[15]);

  /// The nearest level, or with `AsCode` a number that rounds to its code.
  template <bool AsCode = false>
  static HWY_INLINE Floats nearest(Floats value) {
    if constexpr (is_linear) {
      const Floats within = clamped(value, lowest, highest);
      return AsCode ? within - floats(level(0)) : hn::Round(within);
    } else {
      Floats result = floats(AsCode ? static_cast<float>(order[0]) : lowest);
#pragma GCC unroll unrolled(16)
      for (int i = 1; i < 16; ++i) {
        const float midpoint = (level(order[i - 1]) + level(order[i])) / 2;
        const float above = AsCode ? static_cast<float>(order[i]) : level(order[i]);
        result = hn::IfThenElse(value > floats(midpoint), floats(above), result);
      }
      return result;
    }
  }
};

/// How far beyond the grid's end a search puts an end of a sub-block's range: `first` to `last`
/// times `step`. Clipping the ends makes the grid finer for the other values.
struct Overshoots {
  constexpr int count() const { return last - first + 1; }

  /// It starts with 0, which so wins a tie. That keeps values that already lie on a grid.
  constexpr float operator[](int index) const {
    return step * static_cast<float>(index <= last ? index : last - index);
  }

  int first;
  int last;
  float step;
};

/// `value = scale * q - min`.
struct Fit {
  Floats scale;
  Floats min;
};

/// The candidate with the least error so far, in each lane. Of errors that differ only by
/// rounding, it is the first.
struct BestFit {
  HWY_INLINE void consider(Fit candidate, Floats candidate_error) {
    const auto is_better = candidate_error + hn::Abs(candidate_error) * floats(0x1p-21F) < error;
    fit.scale = hn::IfThenElse(is_better, candidate.scale, fit.scale);
    fit.min = hn::IfThenElse(is_better, candidate.min, fit.min);
    error = hn::IfThenElse(is_better, candidate_error, error);
  }

  Fit fit;
  Floats error;
};

template <QuantFormat Format>
class SubBlocks {
 public:
  using Levels = Grid<Format>;
  static constexpr int size = Levels::layout.sub_block_elements;
  static constexpr bool has_min = rules::has_min(Levels::layout);

  // NOLINTNEXTLINE(modernize-use-equals-default): that would lack the target of NEON's vectors.
  HWY_INLINE SubBlocks() {}

  /// Takes one sub-block for each lane. False if a value cannot be quantised.
  HWY_INLINE bool read(const float* values) {
    transpose(values);
    // Two chains hide the latency.
    Floats lows[2] = {x_[0], x_[1]};
    Floats highs[2] = {x_[0], x_[1]};
    auto has_nan = hn::IsNaN(x_[0]);
#pragma GCC unroll unrolled(32)
    for (int i = 0; i < size; ++i) {
      lows[i % 2] = hn::Min(lows[i % 2], x_[i]);
      highs[i % 2] = hn::Max(highs[i % 2], x_[i]);
      has_nan = hn::Or(has_nan, hn::IsNaN(x_[i]));
    }
    // Adding 0 drops the sign of a zero, on which instruction sets differ.
    low_ = hn::Min(lows[0], lows[1]) + floats(0);
    high_ = hn::Max(highs[0], highs[1]) + floats(0);
    constexpr float largest = largest_quantized(Levels::layout);
    return hn::AllFalse(Tag<float>(), hn::Or(has_nan, magnitude() > floats(largest)));
  }

  HWY_INLINE Floats magnitude() const { return hn::Max(hn::Abs(low_), hn::Abs(high_)); }

  /// The sum of the squared errors.
  HWY_NOINLINE Floats error_of(const Fit& fit) const {
    const Floats inverse = reciprocal(fit.scale);
    Floats sum = floats(0);
#pragma GCC unroll unrolled(2)
    for (const Floats x : x_) {
      const Floats shifted = has_min ? x + fit.min : x;
      const Floats error = fit.scale * Levels::nearest(shifted * inverse) - shifted;
      sum = sum + error * error;
    }
    return sum;
  }

  HWY_INLINE Fit search(Overshoots overshoots) const {
    BestFit best{{floats(0), floats(0)}, floats(std::numeric_limits<float>::infinity())};
    if constexpr (has_min) {
      // A block's mins share a sign, so the grid of a sub-block never starts above 0.
      const Floats low = shares_min_sign ? hn::Min(low_, floats(0)) : low_;
      for (int i = 0; i < overshoots.count() * overshoots.count(); ++i) {
        const float below = overshoots[i / overshoots.count()];
        const float steps = below + Levels::highest + overshoots[i % overshoots.count()];
        refit_with_min(low, reciprocal((high_ - low) * floats(1 / steps)), below, best);
      }
    } else {
      // The grid reaches farther below 0 than above, so the scale takes the sign that uses that.
      const Floats extreme = hn::IfThenElse(hn::Neg(low_) > high_, low_, high_);
      for (int i = 0; i < overshoots.count(); ++i) {
        refit(reciprocal(extreme * floats(1 / (Levels::lowest - overshoots[i]))), best);
        if constexpr (Levels::is_linear) continue;
        refit(reciprocal(extreme * floats(1 / (Levels::highest + overshoots[i]))), best);
      }
    }
    return best.fit;
  }

 private:
  static constexpr bool shares_min_sign = Levels::layout.scales.low.bits != 0;

  HWY_INLINE void transpose(const float* values) {
#if TENON_HAS_VECTORS
    int64_t in_rows[lanes<float>];
    int64_t out_rows[lanes<float>];
    for (int64_t i = 0; i < lanes<float>; ++i) {
      in_rows[i] = i * size * 4;
      out_rows[i] = i * vector_bytes;
    }
    for (int first = 0; first < size; first += lanes<float>) {
      transpose_square<uint32_t, vector_bytes>(reinterpret_cast<const Byte*>(values + first),
                                               in_rows, reinterpret_cast<Byte*>(x_ + first),
                                               out_rows);
    }
#else
    for (int i = 0; i < size; ++i) {
      x_[i] = hn::GatherIndex(Tag<float>(), values + i,
                              hn::Iota(Tag<int32_t>(), 0) * splat<int32_t>(size));
    }
#endif
  }

  // These round the values with a trial scale, and offer the fit that is best for those integers.
  // Their errors leave out the sum of the squared values, which all candidates share.

  HWY_INLINE void refit(Floats inverse, BestFit& best) const {
    Floats qq = floats(0);
    Floats xq = floats(0);
#pragma GCC unroll unrolled(2)
    for (const Floats x : x_) {
      const Floats q = Levels::nearest(x * inverse);
      qq = hn::MulAdd(q, q, qq);  // It is exact, so it may be fused.
      xq = xq + x * q;
    }
    const Floats scale = xq * reciprocal(qq);
    best.consider({scale, floats(0)}, hn::Neg(scale * xq));
  }

  /// Fits `y = scale * q + offset` for `y = x - low`, whose sums do not cancel.
  HWY_INLINE void refit_with_min(Floats low, Floats inverse, float below, BestFit& best) const {
    Floats sum_q = floats(0);
    Floats sum_y = floats(0);
    Floats qq = floats(0);
    Floats yq = floats(0);
#pragma GCC unroll unrolled(2)
    for (const Floats x : x_) {
      const Floats y = x - low;
      const Floats q = Levels::nearest(y * inverse - floats(below));
      sum_q = sum_q + q;
      sum_y = sum_y + y;
      qq = hn::MulAdd(q, q, qq);
      yq = yq + y * q;
    }
    const Floats n = floats(size);
    Floats scale = (n * yq - sum_q * sum_y) * reciprocal(n * qq - sum_q * sum_q);
    Floats offset = (sum_y - scale * sum_q) * floats(1.0F / size);
    if constexpr (shares_min_sign) {
      const auto starts_above_zero = offset > hn::Neg(low);
      offset = hn::IfThenElse(starts_above_zero, hn::Neg(low), offset);
      scale = hn::IfThenElse(starts_above_zero, (yq - offset * sum_q) * reciprocal(qq), scale);
    }
    const Floats two = floats(2);
    const Floats error =
        scale * (scale * qq + two * (offset * sum_q - yq)) + offset * (n * offset - two * sum_y);
    best.consider({scale, hn::Neg(low + offset)}, error);
  }

  Floats x_[size];
  Floats low_;
  Floats high_;
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
