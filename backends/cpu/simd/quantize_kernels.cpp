// One quantiser for every format: fit each sub-block, round the fits to what a block can store, and
// pack the codes that are nearest under those.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantize_kernels.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <utility>

#include "simd/quantize_fit-inl.hpp"
#include "simd/quantize_pack.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Found on normal, heavy-tailed and real weights. Many more steps take only about 1% off the
/// error.
constexpr Overshoots overshoots_of(QuantFormat format) {
  using enum QuantFormat;
  switch (format) {
    case q4_0: return {0, 1, 0.5F};
    case q5_0: return {-1, 0, 1};
    case q2_k: return {-1, 1, 0.4F};
    case q3_k: return {-2, 2, 0.5F};
    case q4_k: return {-2, 3, 0.3F};
    case q5_k: return {-3, 1, 0.3F};
    case q6_k: return {-14, 1, 0.4F};
    case iq4_nl:
    case iq4_xs: return {-3, 3, 5};
    case q4_1:
    case q5_1:
    case q8_0:
    case mxfp4: break;
  }
  return {0, 0, 0};
}

template <QuantFormat Format>
class Batch {
 public:
  static bool quantize(const float* values, int64_t blocks, Byte* out) {
    Batch batch;
    for (int group = 0; group < groups; ++group) {
      if (!batch.groups_[group].read(values + group * lanes<float> * size)) return false;
      batch.fit(group);
    }
    if constexpr (has_scales) batch.round_to_integers();
    batch.choose_codes(values);
    for (int64_t block = 0; block < blocks; ++block) {
      batch.pack(block, out + block * layout.block_bytes);
    }
    return true;
  }

 private:
  static constexpr rules::QuantLayout layout = layout_of(Format);
  static constexpr bool has_min = rules::has_min(layout);
  static constexpr bool has_scales = layout.scales.low.bits != 0;
  static constexpr int size = layout.sub_block_elements;
  static constexpr int per_block = layout.block_elements / size;
  static constexpr int count = quantize_batch / size;
  static constexpr int groups = count / lanes<float>;
  static constexpr int scale_codes = 1 << (layout.scales.low.bits + layout.scales.high.bits);
  static constexpr float lowest_scale = -layout.scales.zero_point;
  static constexpr float highest_scale = scale_codes - 1 + lowest_scale;

  // NOLINTNEXTLINE(*-member-init, modernize-use-equals-default): as that of `SubBlocks`.
  HWY_INLINE Batch() {}

  /// Either the scales or the mins, with an entry for each sub-block.
  struct Factors {
    HWY_INLINE Floats get(int group) const {
      return hn::Load(Tag<float>(), values + group * lanes<float>);
    }
    HWY_INLINE void set(int group, Floats value) {
      hn::Store(value, Tag<float>(), values + group * lanes<float>);
    }

    /// Keeps the block's `d` or `m`, and returns what that decodes to.
    HWY_INLINE Floats store_f16(int group, Floats value) {
      Byte* const at = stored + 2 * group * lanes<float>;
      Half<DType::f16>().write(clamped(value, -65504, 65504) + floats(0), at);
      return Half<DType::f16>().read(at);
    }

    /// Stores the unit that gives the block's extreme value the farthest integer, and returns it.
    HWY_INLINE void choose_units(Factors& units) const {
      for (int first = 0; first < count; first += per_block) {
        float extreme = 0;
        for (int i = first; i < first + per_block; ++i) {
          if (std::fabs(values[i]) > std::fabs(extreme)) extreme = values[i];
        }
        const float unit = extreme / (lowest_scale < 0 ? lowest_scale : highest_scale);
        // A subnormal f16 is rounded up, since it would otherwise clip the extreme by up to a
        // third.
        const float raised = unit == 0 ? 0 : unit + std::copysign(0.49F * 0x1p-24F, unit);
        std::fill_n(units.values + first, per_block, raised);
      }
    }

    HWY_ALIGN float values[count];
    HWY_ALIGN Byte stored[2 * count];
    HWY_ALIGN Byte codes[count];
  };

  /// Adding 2^23 rounds a value, and leaves it in the low bits.
  static HWY_INLINE void store_bytes(Floats values, Byte* to) {
    const hn::Rebind<Byte, Tag<float>> bytes;
    hn::StoreU(hn::TruncateTo(bytes, as<uint32_t>(values + floats(0x1p23F))), bytes, to);
  }

  HWY_INLINE void fit(int group) {
    const SubBlocks<Format>& values = groups_[group];
    if constexpr (layout.scaling == rules::scaling_power_of_two) return fit_power_of_two(group);
    // At 8 bits, the spacing of f16 leaves a search little to gain.
    Fit best = layout.values.low.bits == 8
                   ? Fit{values.magnitude() / floats(Grid<Format>::highest), floats(0)}
                   : values.search(overshoots_of(Format));
    if constexpr (!has_scales) {
      best.scale = scales_.store_f16(group, best.scale);
      if constexpr (has_min) best.min = hn::Neg(mins_.store_f16(group, hn::Neg(best.min)));
    }
    scales_.set(group, best.scale);
    mins_.set(group, best.min);
  }

  /// Tries the scale that puts the largest magnitude in [8, 16), and its two neighbours.
  HWY_INLINE void fit_power_of_two(int group) {
    const SubBlocks<Format>& values = groups_[group];
    const Floats power = hn::And(values.magnitude(), as<float>(splat<uint32_t>(0x7F800000)));
    const Fit usual{hn::Max(power * floats(0.125F), floats(0x1p-125F)), floats(0)};
    BestFit best{usual, values.error_of(usual)};
    for (const float factor : {2.0F, 0.5F}) {
      const Fit other{usual.scale * floats(factor), floats(0)};
      best.consider(other, values.error_of(other));
    }
    scales_.set(group, best.fit.scale);
    const auto exponent = hn::ShiftRight<23>(as<int32_t>(best.fit.scale));
    store_bytes(hn::ConvertTo(Tag<float>(), exponent) + floats(1),
                scales_.codes + group * lanes<float>);
  }

  /// Makes each scale and min a multiple of its block's `d` or `m`: of the nearest multiples and
  /// their neighbours, those with the least error.
  HWY_INLINE void round_to_integers() {
    Factors d;
    Factors m;
    scales_.choose_units(d);
    mins_.choose_units(m);
    for (int group = 0; group < groups; ++group) {
      const Fit unit{scales_.store_f16(group, d.get(group)), mins_.store_f16(group, m.get(group))};
      const Fit nearest{hn::Round(scales_.get(group) * reciprocal(unit.scale)),
                        hn::Round(mins_.get(group) * reciprocal(unit.min))};
      BestFit best{{floats(0), floats(0)}, floats(std::numeric_limits<float>::infinity())};
      constexpr float steps[] = {0, -1, 1};
      for (int i = 0; i < (has_min ? 9 : 3); ++i) {
        const Fit integers{
            clamped(nearest.scale + floats(steps[i % 3]), lowest_scale, highest_scale),
            clamped(nearest.min + floats(steps[i / 3]), 0, highest_scale)};
        best.consider(integers, groups_[group].error_of(
                                    {unit.scale * integers.scale, unit.min * integers.min}));
      }
      scales_.set(group, unit.scale * best.fit.scale);
      mins_.set(group, unit.min * best.fit.min);
      store_bytes(best.fit.scale - floats(lowest_scale), scales_.codes + group * lanes<float>);
      store_bytes(best.fit.min, mins_.codes + group * lanes<float>);
    }
  }

  HWY_INLINE void choose_codes(const float* values) {
    for (int group = 0; group < groups; ++group) scales_.set(group, reciprocal(scales_.get(group)));
    for (int sub_block = 0; sub_block < count; ++sub_block) {
      const Floats min = floats(mins_.values[sub_block]);
      const Floats inverse = floats(scales_.values[sub_block]);
      for (int i = sub_block * size; i < (sub_block + 1) * size; i += lanes<float>) {
        const Floats value = hn::Load(Tag<float>(), values + i);
        const Floats place = (has_min ? value + min : value) * inverse;
        store_bytes(Grid<Format>::template nearest<true>(place), codes_ + i);
      }
    }
  }

  HWY_INLINE void pack(int64_t block, Byte* out) const {
    const int64_t first = block * per_block;
    pack_codes<layout.values, layout.block_elements>(codes_ + first * size, out);
    if constexpr (layout.scaling == rules::scaling_power_of_two) {
      out[layout.d_offset] = scales_.codes[first];
    } else {
      std::memcpy(out + layout.d_offset, scales_.stored + 2 * first, 2);
    }
    if constexpr (has_min) std::memcpy(out + layout.d_offset + 2, mins_.stored + 2 * first, 2);
    if constexpr (has_scales) {
      Byte both[2 * per_block];
      std::memcpy(both, scales_.codes + first, per_block);
      std::memcpy(both + per_block, mins_.codes + first, per_block);
      pack_codes<layout.scales, (has_min ? 2 : 1) * per_block>(both, out);
    }
  }

  SubBlocks<Format> groups_[groups];
  Factors scales_;
  Factors mins_;
  HWY_ALIGN Byte codes_[quantize_batch];
};

template <int... Formats>
constexpr QuantizeKernels make_kernels(std::integer_sequence<int, Formats...> /*formats*/) {
  return {{Batch<static_cast<QuantFormat>(Formats)>::quantize...}};
}

const QuantizeKernels* target_quantize_kernels() {
  static constexpr QuantizeKernels kernels =
      make_kernels(std::make_integer_sequence<int, quant_format_count>());
  return &kernels;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(quantize_kernels)
#endif
