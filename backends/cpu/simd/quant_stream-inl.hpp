// Products of a few rows with quantised weights as they are stored, at the speed of the memory.
#if defined(TENON_CPU_QUANT_STREAM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_QUANT_STREAM_INL
#undef TENON_CPU_QUANT_STREAM_INL
#else
#define TENON_CPU_QUANT_STREAM_INL
#endif

#include <iterator>

#include "simd/quant_unpack-inl.hpp"

/// Whether the target has these kernels. They are compiled for each format, so rare ones do not.
#undef TENON_STREAMS_QUANT
#define TENON_STREAMS_QUANT (TENON_HAS_VECTORS && HWY_TARGET != HWY_SSE4)

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

#if TENON_STREAMS_QUANT

/// Prefetches a product's weights at an even pace, and ends well before the kernel does. So if the
/// first weights are in the cache already, the memory stays busy while the kernel catches up.
template <QuantFormat Format>
class WeightPrefetcher {
 public:
  /// For a kernel that reads `bytes_at_once` side by side, or 0 if it reads in order.
  HWY_INLINE WeightPrefetcher(const QuantProduct& product, int64_t bytes_at_once)
      : next_(product.next), end_(product.next + product.next_bytes), steps_(product.steps) {
    const int64_t bytes = product.panels * lanes<float> * product.weight_stride;
    const auto place_of = [&](int64_t lead) TENON_INLINE {
      return end_ - std::clamp<int64_t>(bytes - bytes_at_once - lead, 0, product.next_bytes);
    };
    for (const Byte* const start = place_of(first_lead); next_ < start; next_ += cache_line)
      __builtin_prefetch(next_);
    // Memory is slower once the columns that are read side by side leave the first-level cache.
    const int64_t full_lead = bytes_at_once == 0 ? long_lead : first_lead;
    wanted_ = place_of(full_lead);
    const int64_t paced = bytes - bytes_at_once - full_lead;
    if (paced > 0) panel_pace_ = ((end_ - wanted_) * step_bytes + paced - 1) / paced * steps_;
  }

  HWY_INLINE void start_panel() {
    wanted_ = std::min(wanted_ + panel_pace_, end_);
    pace_ = std::min((wanted_ - next_) / steps_, max_pace);
  }

  HWY_INLINE void step() {
    for (int64_t at = 0; at < max_pace; at += cache_line) __builtin_prefetch(next_ + at);
    next_ += pace_;
  }

 private:
  /// A core drops prefetches beyond about the first lead, so the rest is built up gradually. The
  /// long lead is up to a sixth faster.
  static constexpr int64_t first_lead = 6 << 10;
  static constexpr int64_t long_lead = 20 << 10;

  static constexpr int64_t step_bytes = lanes<float> * row_bytes_of(Format, 256) / 8;
  static constexpr int64_t max_pace = round_up_to_lines(step_bytes + 1);

  const Byte* next_;
  const Byte* end_;
  int64_t steps_;
  const Byte* wanted_ = nullptr;  ///< Where `next_` should be at the end of the panel.
  int64_t panel_pace_ = 0;
  int64_t pace_ = 0;
};

#if HWY_TARGET == HWY_AVX3

/// Whether the product with a sub-block fits 16 bits. These formats have the most scales for their
/// bytes, and applying them as floats would take longer than the memory does.
template <QuantFormat Format>
inline constexpr bool is_narrow = Unpacker<Format>::bits <= 3;

/// `stream_panel` for one row and such a format. A block's sum is an integer.
template <QuantFormat Format, class Step>
HWY_INLINE void stream_narrow_panel(const Byte* weights, int64_t stride, int64_t steps,
                                    const Step* row, Vec<float>& sums,
                                    WeightPrefetcher<Format>& prefetcher) {
  using T = typename Unpacker<Format>::Result;
  constexpr int words = step_words / T::sub_blocks;
  Vec<int32_t> scaled = splat<int32_t>(0);
  Vec<float> mins = splat<float>(0);
  const auto multiply = [&](const T& tile, int64_t step) TENON_INLINE {
    prefetcher.step();
    TENON_EACH(sub, T::sub_blocks) {
      const Words sum = word_of(row[step], sum_word + sub);
      NativeDot<T> dot{T::has_min ? splat<int32_t>(0) : as<int32_t>(sum)};
      TENON_EACH(word, words) dot.add(tile, row[step], sub * words + word);
      scaled = add_wide_dots(scaled, dot.sum, as<int32_t>(tile.factors[sub]));
      if constexpr (T::has_min) {
        const Vec<int32_t> min = as<int32_t>(tile.factors[T::sub_blocks + sub]);
        mins = hn::MulAdd(hn::ConvertTo(Tag<float>(), min), as<float>(sum), mins);
      }
    }
  };
  const auto end_block = [&](int64_t first, Vec<float> scale, Vec<float> min) TENON_INLINE {
    Vec<float> block = hn::Mul(hn::ConvertTo(Tag<float>(), scaled), scale);
    if constexpr (T::has_min) block = hn::NegMulAdd(mins, min, block);
    sums = hn::MulAdd(hn::Mul(block, splat<float>(0x1p-8F)),
                      as<float>(word_of(row[first], scale_word)), sums);
    scaled = splat<int32_t>(0);
    mins = splat<float>(0);
  };
  Unpacker<Format, true>::for_each_tile(weights, stride, steps, multiply, end_block);
}

#endif

/// Multiplies one panel as it is stored: each tile is unpacked into registers, and used at once.
template <QuantFormat Format, bool IsNarrow, class Step, int Rows>
HWY_INLINE void stream_panel(const Byte* weights, int64_t stride, int64_t steps,
                             const Step* const (&rows)[Rows], Vec<float> (&sums)[Rows][1],
                             WeightPrefetcher<Format>& prefetcher) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (IsNarrow)
    return stream_narrow_panel(weights, stride, steps, rows[0], sums[0][0], prefetcher);
#endif
  using T = typename Unpacker<Format>::Result;
  const auto multiply = [&](const T& tile, int64_t step) TENON_INLINE {
    prefetcher.step();
    const T* const tiles[] = {&tile};
    Vec<float> products[Rows][1];
    add_products<NativeDot, true>(rows, step, tiles, products);
    add_scaled(rows, step, products, sums);
  };
  Unpacker<Format>::for_each_tile(weights, stride, steps, multiply);
}

template <QuantFormat Format, int Rows, bool IsNarrow = false>
void stream_rows(const QuantProduct& product) {
  const int64_t stride = product.weight_stride;
  WeightPrefetcher<Format> prefetcher(product, lanes<float> * stride);
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    prefetcher.start_panel();
    Sums<Rows, 1> sums(product, 0, panel);
    stream_panel<Format, IsNarrow>(product.weights + panel * lanes<float> * stride, stride,
                                   product.steps, sums.rows, sums.values, prefetcher);
    sums.write(product, 0, panel);
  }
}

/// Writes a panel of a product of one row.
HWY_INLINE void add_to_panel(const QuantProduct& product, int64_t panel, Vec<float> values) {
  Sums<1, 1> sums(product, 0, panel);
  sums.values[0][0] = hn::Add(sums.values[0][0], values);
  sums.write(product, 0, panel);
}

/// Gives lane `i` the activations of segment `i % segments`.
inline HWY_NOINLINE void spread_activations(const RoundedStep* row, int64_t segments, int64_t steps,
                                            StepByLane* out) {
  for (int64_t step = 0; step < steps; ++step) {
    RoundedStep gathered[lanes<float>];
    for (int64_t lane = 0; lane < lanes<float>; ++lane) {
      gathered[lane] = row[(lane & (segments - 1)) * steps + step];
    }
    const Blocks blocks{reinterpret_cast<const Byte*>(gathered), sizeof(RoundedStep)};
    blocks.read<8>(0, out[step].words);
    blocks.read<4>(sizeof(RoundedStep) - 16, std::end(out[step].words) - 4);
  }
}

/// Writes a panel of the one row, from the sums of its columns' segments.
inline HWY_NOINLINE void add_segments(const QuantProduct& product, int64_t panel, Vec<float>* parts,
                                      int64_t segments) {
  add_to_panel(product, panel, join_neighbours(parts, segments, add_lanes));
}

/// Neighbouring lanes take the segments of one column.
template <QuantFormat Format, bool IsNarrow = false>
void stream_segments(const QuantProduct& product, int64_t segments, Byte* scratch) {
  const int64_t stride = product.weight_stride / segments;
  const int64_t steps = product.steps / segments;
  WeightPrefetcher<Format> prefetcher(product, lanes<float> * stride);
  auto* const spread = reinterpret_cast<StepByLane*>(scratch);
  spread_activations(product.activations, segments, steps, spread);
  const StepByLane* const rows[] = {spread};
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    prefetcher.start_panel();
    Vec<float> parts[lanes<float>];
    for (int64_t part = 0; part < segments; ++part) {
      Vec<float> sums[1][1] = {{splat<float>(0)}};
      stream_panel<Format, IsNarrow>(
          product.weights + (panel * segments + part) * lanes<float> * stride, stride, steps, rows,
          sums, prefetcher);
      parts[part] = sums[0][0];
    }
    add_segments(product, panel, parts, segments);
  }
}

#endif

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
