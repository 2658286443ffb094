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

/// Multiplies one panel as it is stored: each tile is unpacked into registers, and used at once.
/// Prefetches as many bytes as it reads, from `next` on, unless that is `end`.
template <QuantFormat Format, class Step, int Rows>
HWY_INLINE void stream_panel(const Byte* weights, int64_t stride, int64_t steps, bool may_look_back,
                             const Step* const (&rows)[Rows], Vec<float> (&sums)[Rows][1],
                             const Byte*& next, const Byte* end) {
  using From = Unpacker<Format>;
  using T = typename From::Result;
  constexpr int64_t step_bytes = lanes<float> * From::block_bytes / From::block_steps;
  constexpr int lines = (step_bytes + cache_line - 1) / cache_line;
  const int64_t advance = next < end ? step_bytes : 0;
  const auto multiply = [&](const T& tile, int64_t step) TENON_INLINE {
    for (int line = 0; line < lines; ++line) __builtin_prefetch(next + line * cache_line);
    next += advance;
    const T* const tiles[] = {&tile};
    Vec<float> products[Rows][1];
    add_products<NativeDot, true>(rows, step, tiles, products);
    add_scaled(rows, step, products, sums);
  };
  From::for_each_tile(weights, stride, steps, may_look_back, multiply);
}

/// Prefetches up to where a streaming kernel starts to, and returns that place. That is one panel
/// ahead, and as much again as arrives during the memory's latency.
HWY_INLINE const Byte* start_stream(const QuantProduct& product, int64_t stride) {
  const Byte* next = product.next;
  const int64_t distance = std::max<int64_t>(lanes<float> * stride, 4096) + 4096;
  const Byte* const start = next + std::min(distance, product.next_bytes);
  for (; next < start; next += cache_line) __builtin_prefetch(next);
  return next;
}

template <QuantFormat Format, int Rows>
void stream_rows(const QuantProduct& product) {
  const int64_t stride = product.weight_stride;
  const Byte* next = start_stream(product, stride);
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    Sums<Rows, 1> sums(product, 0, panel);
    stream_panel<Format>(product.weights + panel * lanes<float> * stride, stride, product.steps,
                         false, sums.rows, sums.values, next, product.next + product.next_bytes);
    sums.write(product, 0, panel);
  }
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
  Sums<1, 1> sums(product, 0, panel);
  sums.values[0][0] = hn::Add(sums.values[0][0], join_neighbours(parts, segments, add_lanes));
  sums.write(product, 0, panel);
}

/// Neighbouring lanes take the segments of one column.
template <QuantFormat Format>
void stream_segments(const QuantProduct& product, int64_t segments, Byte* scratch) {
  const int64_t stride = product.weight_stride / segments;
  const int64_t steps = product.steps / segments;
  const Byte* next = start_stream(product, stride);
  auto* const spread = reinterpret_cast<StepByLane*>(scratch);
  spread_activations(product.activations, segments, steps, spread);
  const StepByLane* const rows[] = {spread};
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    Vec<float> parts[lanes<float>];
    for (int64_t part = 0; part < segments; ++part) {
      Vec<float> sums[1][1] = {{splat<float>(0)}};
      stream_panel<Format>(product.weights + (panel * segments + part) * lanes<float> * stride,
                           stride, steps, part != 0, rows, sums, next,
                           product.next + product.next_bytes);
      parts[part] = sums[0][0];
    }
    add_segments(product, panel, parts, segments);
  }
}

#endif

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
