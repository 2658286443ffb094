// The kernels of convolutions with one input channel in each group. Included once for each target.
#if defined(TENON_CPU_DEPTHWISE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_DEPTHWISE_INL
#undef TENON_CPU_DEPTHWISE_INL
#else
#define TENON_CPU_DEPTHWISE_INL
#endif

#include "simd/epilogue-inl.hpp"
#include "simd/multiply-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Adds `Taps` neighbouring taps, from `first` on.
template <class Codec, int Taps>
HWY_INLINE void add_taps(const DepthwiseTap& first, const Byte* const* inputs, int64_t pixel_step,
                         Part<true> channels, int64_t weight_stride,
                         Vec<float> (&sums)[depthwise_pixels][1]) {
  Vec<float> weights[Taps];
  TENON_EACH(tap, Taps)
  weights[tap] = channels.read(Plain<float>(), first.weights + tap * weight_stride);
  inputs += first.input;
#pragma GCC unroll 16
  for (int i = 0; i < depthwise_pixels + Taps - 1; ++i) {
    const Vec<float> value = channels.read(Codec(), inputs[i * pixel_step]);
    TENON_EACH(tap, Taps) {
      if (i < tap || i - tap >= depthwise_pixels) continue;
      sums[i - tap][0] = hn::MulAdd(value, weights[tap], sums[i - tap][0]);
    }
  }
}

template <class Codec>
HWY_NOINLINE void depthwise_strip(const DepthwiseRow& row, int64_t pixel, const int64_t* offsets) {
  const Byte* const* const inputs = row.inputs + pixel * row.pixel_step;
  for (Part<true> channels{0}; channels.first < row.channels; channels.first += lanes<float>) {
    Vec<float> sums[depthwise_pixels][1];
    TENON_EACH(p, depthwise_pixels) sums[p][0] = splat<float>(0);
    for (const DepthwiseTap& tap : row.triples) {
      add_taps<Codec, 3>(tap, inputs, 1, channels, row.channels * 4, sums);
    }
    for (const DepthwiseTap& tap : row.singles) {
      add_taps<Codec, 1>(tap, inputs, row.pixel_step, channels, 0, sums);
    }
    if (row.epilogue != nullptr) {
      finish_pixels<Codec>(*row.epilogue, offsets, channels, sums);
      continue;
    }
    Byte* const out = row.sums + pixel * panel_bytes;
    TENON_EACH(p, depthwise_pixels)
    channels.write(Plain<float>(), sums[p][0], out + p * panel_bytes);
  }
}

template <class Codec>
void multiply_depthwise(const DepthwiseRow& row) {
  for (int64_t pixel = 0; pixel < row.pixels; pixel += depthwise_pixels) {
    int64_t offsets[depthwise_pixels] = {};
    for (int64_t p = 0; row.epilogue != nullptr && p < depthwise_pixels; ++p) {
      offsets[p] = row.epilogue->pixel_offsets[std::min(pixel + p, row.pixels - 1)];
    }
    depthwise_strip<Codec>(row, pixel, offsets);
  }
}

inline void multiply_plane(const PlaneTile& given) {
  const PlaneTile tile = given;
  for (int64_t run = 0; run < tile.runs; run += depthwise_pixels) {
    const Byte* inputs[depthwise_pixels];
    TENON_EACH(r, depthwise_pixels) inputs[r] = tile.input + tile.run_offsets[run + r];
    for (int64_t at = 0; at < tile.length * 4; at += f32_vector) {
      Vec<float> sums[depthwise_pixels];
      TENON_EACH(r, depthwise_pixels) sums[r] = splat<float>(0);
      for (int64_t tap = 0; tap < tile.taps; ++tap) {
        const Vec<float> weight = splat<float>(tile.weights[tap]);
        const int64_t offset = tile.tap_offsets[tap] + at;
        TENON_EACH(r, depthwise_pixels) {
          sums[r] = hn::MulAdd(load(Tag<float>(), inputs[r] + offset), weight, sums[r]);
        }
      }
      TENON_EACH(r, depthwise_pixels) {
        store(Tag<float>(), sums[r], tile.sums + (run + r) * panel_bytes + at);
      }
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
