// The products of convolution, which read overlapping patches of the input in place.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution_kernels.cpp"
#include <hwy/foreach_target.h>

#include "simd/depthwise-inl.hpp"
#include "simd/winograd-inl.hpp"
#include "simd/winograd_pairs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int max_strip_pixels = 6;

template <class Codec, class Out, int Pixels, int Vectors>
HWY_NOINLINE void multiply_strip(const PatchTile& tile, int64_t pixel, LinePrefetch& next) {
  Vec<float> sums[Pixels][Vectors];
  const Byte* patches[Pixels];
  TENON_EACH(p, Pixels) {
    patches[p] = tile.input + tile.pixel_offsets[pixel + p];
    TENON_EACH(v, Vectors) sums[p][v] = splat<float>(0);
  }
  const Byte* weights = tile.weights;
  LinePrefetch ahead = next;
  for (int64_t segment = 0; segment < tile.segments; ++segment) {
    int64_t at = tile.segment_offsets[segment];
    const int64_t end = at + 4 * tile.steps;
    do {
      Vec<float> factors[Vectors];
      TENON_EACH(v, Vectors) factors[v] = load(Tag<float>(), weights + v * f32_vector);
      ahead.advance(Pixels);
      TENON_EACH(p, Pixels) {
        const Vec<float> value = splat<float>(element<float>(patches[p] + at));
        TENON_EACH(v, Vectors) sums[p][v] = multiply_add<Codec>(value, factors[v], sums[p][v]);
      }
      weights += panel_bytes;
      at += 4;
    } while (at != end);
  }
  next.position = ahead.position;
  Byte* const out = tile.sums + pixel * panel_bytes;
  if (tile.accumulates) {
    TENON_EACH(p, Pixels) {
      TENON_EACH(v, Vectors) {
        sums[p][v] =
            hn::Add(sums[p][v], load(Tag<float>(), out + p * panel_bytes + v * f32_vector));
      }
    }
  }
  if constexpr (Vectors == panel_vectors) {
    if (tile.epilogue != nullptr) {
      return finish_pixels<Out>(*tile.epilogue, tile.epilogue->pixel_offsets + pixel, {0}, sums);
    }
  }
  TENON_EACH(p, Pixels) {
    TENON_EACH(v, Vectors) store(Tag<float>(), sums[p][v], out + p * panel_bytes + v * f32_vector);
  }
}

/// In strips of about equal height, since a low one waits for each of its multiplications.
template <class Codec, class Out = Codec, int Vectors = panel_vectors>
void multiply_patches(const PatchTile& tile, LinePrefetch& next) {
  if constexpr (Vectors > 1) {
    if (tile.channels <= (Vectors - 1) * lanes<float>) {
      return multiply_patches<Codec, Out, Vectors - 1>(tile, next);
    }
  }
  for (int64_t pixel = 0; pixel < tile.pixels;) {
    const int64_t left = tile.pixels - pixel;
    if (left >= max_strip_pixels && left % max_strip_pixels != 1 && left != 8) {
      multiply_strip<Codec, Out, max_strip_pixels, Vectors>(tile, pixel, next);
      pixel += max_strip_pixels;
    } else if (left >= 5 && left != 8) {
      multiply_strip<Codec, Out, 5, Vectors>(tile, pixel, next);
      pixel += 5;
    } else if (left >= 4) {
      multiply_strip<Codec, Out, 4, Vectors>(tile, pixel, next);
      pixel += 4;
    } else {
      multiply_strip<Codec, Out, 1, Vectors>(tile, pixel++, next);
    }
  }
}

template <class Codec>
void pack_weights(const Byte* weights, int64_t stride, int64_t inputs, int64_t outputs,
                  Byte* packed) {
  for (; inputs > 0; --inputs, weights += stride, packed += panel_bytes) {
    for_each_part<float>(0, outputs, [&](auto part) TENON_INLINE {
      store(Tag<float>(), part.read(Codec(), weights), packed + part.first * 4);
    });
  }
}

#if HWY_TARGET == HWY_AVX3
void pack_pairs(const Byte* weights, int64_t stride, int64_t inputs, int64_t outputs,
                Byte* packed) {
  // Interleaving works within 16 bytes, so each 16 first get 8 from each half of the vector.
  HWY_ALIGN static constexpr int64_t order[] = {0, 4, 1, 5, 2, 6, 3, 7};
  const auto spread = hn::SetTableIndices(Tag<uint64_t>(), order);
  const Tag<uint16_t> tag;
  for (; inputs > 0; inputs -= 2, weights += 2 * stride, packed += panel_bytes) {
    for_each_part<uint16_t>(0, outputs, [&](auto part) TENON_INLINE {
      const auto read = [&](const Byte* row) TENON_INLINE {
        const auto values = as<uint64_t>(part.read(Plain<uint16_t>(), row));
        return as<uint16_t>(hn::TableLookupLanes(values, spread));
      };
      const auto first = read(weights);
      const auto second = inputs > 1 ? read(weights + stride) : hn::Zero(tag);
      Plain<uint16_t>().write(hn::InterleaveLower(tag, first, second),
                              hn::InterleaveUpper(tag, first, second), packed + part.first * 4,
                              false);
    });
  }
}
#endif

template <class Codec>
void add_dtype(ConvolutionKernels& kernels, DType dtype) {
  kernels.pack[slot(dtype)] = pack_weights<Codec>;
  kernels.depthwise[slot(dtype)] = multiply_depthwise<Codec>;
  kernels.transform_weights[slot(dtype)] = winograd::transform_weights<Codec>;
}

ConvolutionKernels make_kernels() {
  ConvolutionKernels kernels;
  add_dtype<Plain<float>>(kernels, DType::f32);
  add_dtype<Half<DType::bf16>>(kernels, DType::bf16);
  add_dtype<Half<DType::f16>>(kernels, DType::f16);
  kernels.patches = multiply_patches<Plain<float>>;
  kernels.plane = multiply_plane;
  kernels.batch_tiles = winograd::batch_tiles;
  kernels.transform_inputs = winograd::transform_inputs;
  kernels.multiply_points = winograd::multiply_points;
  kernels.transform_outputs = winograd::transform_outputs<winograd::Outputs>;
#if HWY_TARGET == HWY_AVX3
  if (multiplies_pairs()) {
    kernels.pack_pairs = pack_pairs;
    kernels.patches_of_pairs = multiply_patches<Bf16Pairs, NarrowedBf16>;
    kernels.transform_pair_weights[slot(DType::f32)] =
        winograd::transform_pair_weights<Plain<float>>;
    kernels.transform_pair_weights[slot(DType::bf16)] =
        winograd::transform_pair_weights<Half<DType::bf16>>;
    kernels.transform_pair_inputs = winograd::transform_pair_inputs;
    kernels.transform_pair_outputs = winograd::transform_outputs<winograd::PairOutputs>;
  }
#endif
  return kernels;
}

const ConvolutionKernels* target_convolution_kernels() {
  static const ConvolutionKernels kernels = make_kernels();
  return &kernels;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(convolution_kernels)
#endif
