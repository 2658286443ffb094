#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/image_kernels.cpp"
#include <hwy/foreach_target.h>

#include <limits>

#include "simd/image_kernels.hpp"
#include "simd/math-inl.hpp"
#include "simd/multiply-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// The codec of u8. It rounds half up, and clamps.
struct Pixel {
  using Lane = float;
  static constexpr int64_t size = 1;
  static constexpr hn::Rebind<Byte, Tag<float>> bytes{};

  HWY_INLINE Vec<float> read(const Byte* from) const {
    return hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), hn::LoadU(bytes, from)));
  }
  HWY_INLINE void write(Vec<float> value, Byte* to, bool /*stream*/ = false) const {
    const auto whole = hn::ConvertTo(Tag<int32_t>(), hn::Add(value, splat<float>(0.5)));
    hn::StoreU(hn::DemoteTo(bytes, whole), bytes, to);
  }
  HWY_INLINE void write(Vec<float> first, Vec<float> second, Byte* to, bool /*stream*/) const {
    write(first, to);
    write(second, to + lanes<float>);
  }
};

// ---- Windows.

struct Window {
  const Byte* in;
  int64_t tap_stride;
  int64_t taps;
  const float* weights;
  int64_t weight_stride;
  Byte* out;
  bool stream;
};

/// For `Vectors` parts in a row, the first of which is `part`.
template <class In, class Out, bool Weighs, int Vectors, bool IsWhole>
HWY_INLINE void fold_window(const Window& window, Part<IsWhole> part) {
  const auto nth = [&](int i) { return Part<IsWhole>{part.first + i * lanes<float>, part.count}; };
  const Byte* in = window.in;
  Vec<float> result[Vectors];
  TENON_EACH(i, Vectors) {
    result[i] = nth(i).read(In(), in);
    if constexpr (Weighs) result[i] = hn::Mul(result[i], splat<float>(window.weights[0]));
  }
  for (int64_t tap = 1; tap < window.taps; ++tap) {
    in += window.tap_stride;
    if constexpr (Weighs) {
      const Vec<float> weight = splat<float>(window.weights[tap * window.weight_stride]);
      TENON_EACH(i, Vectors) result[i] = hn::MulAdd(nth(i).read(In(), in), weight, result[i]);
    } else {
      TENON_EACH(i, Vectors) result[i] = greater_of(nth(i).read(In(), in), result[i]);
    }
  }
  TENON_EACH(i, Vectors) nth(i).write(Out(), result[i], window.out, window.stream);
}

template <class In, class Out, bool Weighs>
HWY_INLINE void fold_windows(const WindowPass pass) {
  constexpr int64_t side = lanes<float>;
  for (int64_t i = 0; i < pass.outputs; ++i) {
    const Window window{pass.in + (pass.ranges[2 * i] - pass.origin) * pass.in_stride,
                        pass.step * pass.in_stride,
                        pass.ranges[2 * i + 1],
                        Weighs ? pass.weights + i * pass.weight_strides[0] : nullptr,
                        pass.weight_strides[1],
                        pass.out + i * pass.out_stride,
                        pass.stream};
    // The last piece steps back, and makes some outputs again.
    if (pass.length >= 4 * side) {
      for (int64_t at = 0; at < pass.length; at = next_piece(at, 4 * side, pass.length)) {
        for (int64_t tap = 0; pass.prefetches && tap < window.taps; ++tap) {
          const Byte* const ahead =
              window.in + tap * window.tap_stride + at * In::size + bytes_ahead;
          for (int64_t line = 0; line < 4 * side * In::size; line += cache_line)
            __builtin_prefetch(ahead + line);
        }
        fold_window<In, Out, Weighs, 4>(window, Part<true>{at});
      }
    } else if (pass.length >= side) {
      for (int64_t at = 0; at < pass.length; at = next_piece(at, side, pass.length)) {
        fold_window<In, Out, Weighs, 1>(window, Part<true>{at});
      }
    } else {
      fold_window<In, Out, Weighs, 1>(window, Part<false>{0, pass.length});
    }
  }
}

/// For runs of one f32, which masks would make several times slower.
void weigh_single_values(const WindowPass& given) {
  const WindowPass pass = given;
  for (int64_t i = 0; i < pass.outputs; ++i) {
    const Byte* const in = pass.in + (pass.ranges[2 * i] - pass.origin) * pass.in_stride;
    const float* const weights = pass.weights + i * pass.weight_strides[0];
    float sum = element<float>(in) * weights[0];
    for (int64_t tap = 1; tap < pass.ranges[2 * i + 1]; ++tap) {
      sum += element<float>(in + tap * pass.step * pass.in_stride) *
             weights[tap * pass.weight_strides[1]];
    }
    std::memcpy(pass.out + i * pass.out_stride, &sum, sizeof sum);
  }
}

template <class In, class Out>
void resample_axis(const WindowPass& pass) {
  if (std::is_same_v<In, Out> && pass.is_signal && pass.weights != nullptr)
    return weigh_single_values(pass);
  pass.weights != nullptr ? fold_windows<In, Out, true>(pass) : fold_windows<In, Out, false>(pass);
}

/// One vector of outputs in four lines, which share its tables. The last line may repeat.
template <class Out, bool Weighs>
HWY_INLINE void shuffle_vector(const ShufflePass& pass, int64_t line, int64_t vector) {
  constexpr int64_t side = lanes<float>;
  constexpr int band = 4;
  const Tag<float> tag;
  const Tag<int32_t> whole;
  const int64_t first = vector * side;
  const Vec<int32_t> offsets = hn::Load(whole, pass.offsets + first);
  const Vec<int32_t> taps = hn::Load(whole, pass.taps + first);
  const auto picks = hn::IndicesFromVec(tag, hn::And(offsets, splat<int32_t>(side - 1)));
  const auto is_far = hn::RebindMask(tag, hn::Gt(offsets, splat<int32_t>(side - 1)));
  const bool spans_two = !hn::AllFalse(tag, is_far);
  const Vec<float> neutral = splat<float>(Weighs ? 0 : -std::numeric_limits<float>::infinity());
  const auto nth = [&](int i) { return std::min(line + i, pass.lines - 1); };
  const Byte* in = pass.in + pass.bases[vector] * Plain<float>::size;
  Vec<float> result[band];
  TENON_EACH(i, band) result[i] = neutral;
  for (int64_t tap = 0; tap < pass.max_taps; ++tap, in += pass.tap_stride) {
    const auto counts = hn::RebindMask(tag, hn::Gt(taps, splat<int32_t>(tap)));
    TENON_EACH(i, band) {
      const Byte* const from = in + nth(i) * pass.in_stride;
      Vec<float> value = hn::TableLookupLanes(load(tag, from), picks);
      if (spans_two) {
        value = hn::IfThenElse(
            is_far, hn::TableLookupLanes(load(tag, from + side * Plain<float>::size), picks),
            value);
      }
      value = hn::IfThenElse(counts, value, neutral);
      if constexpr (Weighs) {
        const float* const weights = pass.weights + (vector * pass.max_taps + tap) * side;
        result[i] = hn::MulAdd(value, hn::Load(tag, weights), result[i]);
      } else {
        result[i] = greater_of(value, result[i]);
      }
    }
  }
  TENON_EACH(i, band) {
    Byte* const to = pass.out + nth(i) * pass.out_stride + first * Out::size;
    first + side <= pass.length ? Out().write(result[i], to, pass.stream)
                                : write_some(Out(), result[i], to, pass.length - first);
  }
}

template <class Out>
void shuffle_windows(const ShufflePass& given) {
  const ShufflePass pass = given;
  for (int64_t line = 0; line < pass.lines; line += 4) {
    for (int64_t vector = 0; vector * lanes<float> < pass.length; ++vector) {
      pass.weights != nullptr ? shuffle_vector<Out, true>(pass, line, vector)
                              : shuffle_vector<Out, false>(pass, line, vector);
    }
  }
}

// ---- Norms.

/// The mean of four of the rows. Around one row that is an outlier, the squares would be `rows`
/// times as large as those around the mean, and so would their rounding errors.
template <class Read>
HWY_INLINE Vec<float> origin_of(int64_t rows, Read read) {
  const int64_t step = rows / 4;
  if (step == 0) return read(0);
  return hn::Mul(hn::Add(hn::Add(read(0), read(step)), hn::Add(read(2 * step), read(3 * step))),
                 splat<float>(0.25));
}

template <class Codec>
void add_moments(const ChannelBlock& given, int64_t band, const double* pivots, double* sums,
                 double* squares) {
  const ChannelBlock block = given;
  const int64_t stride = block.length * Codec::size;
  const Tag<double> wide;
  for (int64_t first = 0; first < block.rows; first += band) {
    const int64_t rows = std::min(band, block.rows - first);
    for_each_part<float>(0, block.length, [&](auto part) TENON_INLINE {
      const Byte* in = block.in + first * stride;
      const Vec<float> origin = origin_of(
          rows, [&](int64_t row) TENON_INLINE { return part.read(Codec(), in + row * stride); });
      Vec<float> sum = splat<float>(0);
      Vec<float> square = sum;
      const int64_t ahead = part.first * Codec::size + std::max(band * stride, bytes_ahead);
      for (int64_t row = 0; row < rows; ++row, in += stride) {
        __builtin_prefetch(in + ahead);
        const Vec<float> distance = hn::Sub(part.read(Codec(), in), origin);
        sum = hn::Add(sum, distance);
        square = hn::MulAdd(distance, distance, square);
      }
      for (int64_t half = 0; half < lanes<float> / lanes<double>; ++half) {
        const auto widened = [&](Vec<float> values) TENON_INLINE {
          HWY_ALIGN float each[lanes<float>];
          hn::Store(values, Tag<float>(), each);
          return hn::PromoteTo(
              wide, hn::Load(hn::Rebind<float, Tag<double>>(), each + half * lanes<double>));
        };
        // From the band's origin to the pivot.
        const int64_t at = part.first + half * lanes<double>;
        const Vec<double> shift = hn::Sub(widened(origin), hn::Load(wide, pivots + at));
        const Vec<double> own = widened(sum);
        const Vec<double> moved = hn::MulAdd(shift, splat<double>(rows), own);
        const Vec<double> moved_square = hn::MulAdd(shift, hn::Add(moved, own), widened(square));
        hn::Store(hn::Add(hn::Load(wide, sums + at), moved), wide, sums + at);
        hn::Store(hn::Add(hn::Load(wide, squares + at), moved_square), wide, squares + at);
      }
    });
  }
}

void factors_of(const ChannelStatistics& given, const ChannelFactors& factors) {
  const Tag<float> tag;
  for_each_part<float>(0, given.count, [&](auto part) TENON_INLINE {
    const auto read = [&](const Byte* row, float otherwise) TENON_INLINE {
      return row != nullptr ? part.read(Plain<float>(), row) : splat<float>(otherwise);
    };
    const auto deviation = hn::Sqrt(hn::Add(read(given.variance, 1), splat<float>(given.epsilon)));
    const auto scale = quotient_of(read(given.weight, 1), deviation);
    hn::StoreU(hn::Mul(read(given.mean, 0), splat<float>(0.5)), tag, factors.centres + part.first);
    hn::StoreU(hn::Add(scale, scale), tag, factors.scales + part.first);
    hn::StoreU(read(given.bias, 0), tag, factors.shifts + part.first);
  });
}

template <class Codec, bool ByColumns>
void rescale(const ChannelBlock& given, const ChannelFactors& each, Byte* out) {
  const ChannelBlock block = given;
  const ChannelFactors factors = each;
  for (int64_t row = 0; row < block.rows; ++row) {
    const int64_t offset = row * block.length * Codec::size;
    const auto of_row = [&](const float* values)
                            TENON_INLINE { return splat<float>(ByColumns ? 0 : values[row]); };
    Vec<float> centre = of_row(factors.centres);
    Vec<float> scale = of_row(factors.scales);
    Vec<float> shift = of_row(factors.shifts);
    for_each_part<float>(0, block.length, [&](auto part) TENON_INLINE {
      if constexpr (ByColumns) {
        centre = hn::LoadU(Tag<float>(), factors.centres + part.first);
        scale = hn::LoadU(Tag<float>(), factors.scales + part.first);
        shift = hn::LoadU(Tag<float>(), factors.shifts + part.first);
      }
      const Vec<float> x = part.read(Codec(), block.in + offset);
      part.write(Codec(), hn::MulAdd(hn::MulSub(x, splat<float>(0.5), centre), scale, shift),
                 out + offset);
    });
  }
}

template <class Codec>
constexpr void add_image_dtype(ImageKernels& kernels, DType dtype) {
  const std::size_t at = slot(dtype);
  kernels.windows_from[at] = resample_axis<Codec, Plain<float>>;
  kernels.windows_to[at] = resample_axis<Plain<float>, Codec>;
  kernels.shuffle_to[at] = shuffle_windows<Codec>;
  if constexpr (!std::is_same_v<Codec, Pixel>) {
    kernels.add_moments[at] = add_moments<Codec>;
    kernels.rescale_rows[at] = rescale<Codec, false>;
    kernels.rescale_columns[at] = rescale<Codec, true>;
  }
}

const ImageKernels* target_image_kernels() {
  static constexpr ImageKernels table = [] {
    ImageKernels kernels;
    kernels.factors_of = factors_of;
    add_image_dtype<Plain<float>>(kernels, DType::f32);
    add_image_dtype<Half<DType::f16>>(kernels, DType::f16);
    add_image_dtype<Half<DType::bf16>>(kernels, DType::bf16);
    add_image_dtype<Pixel>(kernels, DType::u8);
    return kernels;
  }();
  return &table;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(image_kernels)
#endif
