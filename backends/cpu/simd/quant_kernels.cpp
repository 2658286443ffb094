// The kernels that work on unpacked tiles, and the table of all kernels for quantised weights.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quant_kernels.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "platform/machine.hpp"
#include "simd/quant_flat-inl.hpp"
#include "simd/quant_round-inl.hpp"
#include "simd/quant_stream-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <QuantFormat Format, class Codec>
void round_for(const Byte* in, int64_t steps, RoundedStep* out) {
  using T = typename Unpacker<Format>::Result;
  // In pieces that stay in the first-level cache.
  constexpr int64_t piece = 128;
  for (int64_t first = 0; first < steps; first += piece) {
    const int64_t count = std::min(steps - first, piece);
    round_blocks<Codec, T::block_steps>(in + first * quant_step * Codec::size, count, out + first);
    add_up_codes<T::sub_blocks, T::has_min>(out + first, count, Unpacker<Format>::zero_point);
  }
}

template <QuantFormat Format>
HWY_NOINLINE void unpack(const Byte* weights, int64_t stride, int64_t steps, Byte* tiles) {
  using T = typename Unpacker<Format>::Result;
  const auto keep = [tiles](const T& tile, int64_t step) TENON_INLINE {
    T& to = reinterpret_cast<T*>(tiles)[step];
    TENON_EACH(i, step_words) to.codes[i] = tile.codes[i];
    TENON_EACH(i, T::factor_count) to.factors[i] = tile.factors[i];
  };
  Unpacker<Format>::for_each_tile(weights, stride, steps, keep);
}

/// Writes the values of the first `count` columns of some tiles, one column after another.
template <class T>
HWY_NOINLINE void expand(T* tiles, int64_t steps, int64_t count, int32_t zero_point, Byte* out,
                         bool stream) {
#if HWY_TARGET != HWY_SCALAR
  for (int64_t i = 0; i < 2 * steps; ++i) transpose_words(tiles[i / 2].codes + i % 2 * 4);
#endif
  const hn::Rebind<Code, Tag<int32_t>> bytes;
  for (int64_t column = 0; column < count; ++column) {
    for (const T* tile = tiles; tile < tiles + steps; ++tile, out += quant_step * sizeof(float)) {
      const auto factor = [&](int index) TENON_INLINE {
        return splat<float>(reinterpret_cast<const float*>(tile->factors + index)[column]);
      };
      constexpr int vectors = quant_step / lanes<float>;
      TENON_EACH(v, vectors) {
        const int first = v * lanes<float>;
        const Words* const sixteen = tile->codes + first / 16 * 4 + column % 4;
        const auto codes =
            load(bytes, reinterpret_cast<const Byte*>(sixteen) + column / 4 * 16 + first % 16);
        const Vec<int32_t> levels =
            hn::Sub(hn::PromoteTo(Tag<int32_t>(), codes), splat<int32_t>(zero_point));
        const int sub = first * T::sub_blocks / quant_step;
        Vec<float> values = hn::Mul(hn::ConvertTo(Tag<float>(), levels), factor(sub));
        if constexpr (T::has_min) values = hn::Sub(values, factor(T::sub_blocks + sub));
        store(Tag<float>(), values, out + first * sizeof(float), stream);
      }
    }
  }
}

/// Consecutive blocks stand for the columns of a panel.
template <QuantFormat Format>
void decode(const Byte* blocks, int64_t count, Byte* out, bool stream) {
  using From = Unpacker<Format>;
  using T = typename From::Result;
  alignas(T) Byte tiles[From::block_steps * sizeof(T)];
  Byte padded[lanes<float> * From::block_bytes];
  for (int64_t first = 0; first < count; first += lanes<float>) {
    const int64_t taken = std::min(count - first, lanes<float>);
    const Byte* from = blocks + first * From::block_bytes;
    if (taken < lanes<float>) {
      std::memset(padded, 0, sizeof padded);
      std::copy_n(from, taken * From::block_bytes, padded);
      from = padded;
    }
    unpack<Format>(from, From::block_bytes, From::block_steps, tiles);
    expand(reinterpret_cast<T*>(tiles), From::block_steps, taken, From::zero_point,
           out + first * block_elements_of(Format) * sizeof(float), stream);
  }
}

/// Prefetches `each` bytes for every step, from `next` on.
template <class T, template <class> class Dot, int Rows, int Panels>
HWY_NOINLINE void multiply_block(const QuantProduct& product, int64_t row, int64_t panel,
                                 const Byte* next, int64_t each) {
  Sums<Rows, Panels> sums(product, row, panel);
  const T* tiles[Panels];
  TENON_EACH(p, Panels) {
    tiles[p] = reinterpret_cast<const T*>(product.weights + (panel + p) * product.weight_stride);
  }
  for (int64_t first = 0, steps = product.steps; first < steps; first += T::block_steps) {
    Vec<float> products[Rows][Panels];
    TENON_EACH(r, Rows) { TENON_EACH(p, Panels) products[r][p] = splat<float>(0); }
#pragma GCC unroll 1
    for (int step = 0; step < T::block_steps; ++step) {
      for (int64_t at = 0; at < each; at += cache_line) prefetch(next + at);
      next += each;
      add_products<Dot, T::block_steps == 1>(sums.rows, first + step, tiles, products);
      TENON_EACH(p, Panels) tiles[p] += 1;
    }
    add_scaled(sums.rows, first, products, sums.values);
  }
  sums.write(product, row, panel);
}

template <class T, template <class> class Dot>
void multiply(const QuantProduct& product) {
  // Each sum takes two registers, and with sdot each row takes one.
  constexpr int panels = has_32_registers ? 2 : 1;
  constexpr int rows = HWY_TARGET == HWY_AVX3 ? 6 : 4;
  const int64_t blocks = (product.rows + rows - 1) / rows * (product.panels / panels);
  const int64_t each =
      std::max(product.next_bytes / std::max<int64_t>(blocks * product.steps, 1) + 1, cache_line);
  // As late as a line for each step allows, since the rows push all else out of the cache.
  int64_t next = product.next_bytes - blocks * product.steps * each;
  const int64_t paired = product.panels / panels * panels;
  for (int64_t row = 0; row < product.rows;) {
    // Two blocks of 4 rows are faster than one of 6 and one of 2.
    const int64_t left = product.rows - row;
    const int taken = left <= 2 ? 2 : left <= 4 || left == 7 || left == 8 ? 4 : rows;
    const auto block = taken == 2   ? multiply_block<T, Dot, 2, panels>
                       : taken == 4 ? multiply_block<T, Dot, 4, panels>
                                    : multiply_block<T, Dot, rows, panels>;
    for (int64_t panel = 0; panel < paired; panel += panels) {
      const int64_t end = next + product.steps * each;
      block(product, row, panel, product.next + std::max<int64_t>(next, 0), end > 0 ? each : 0);
      next = end;
    }
    row += taken;
  }
  for (int64_t row = 0; paired < product.panels && row < product.rows; row += 4) {
    multiply_block<T, Dot, 4, 1>(product, row, paired, product.next, 0);
  }
}

bool has_native_dot() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512vnni");
#elif HWY_ARCH_ARM_A64
  return platform::has_arm_dot_product();
#else
  return true;
#endif
}

template <QuantFormat Format>
QuantFormatKernels format_kernels() {
  using T = typename Unpacker<Format>::Result;
  QuantFormatKernels kernels;
  kernels.tile_bytes = sizeof(T);
  kernels.round[slot(DType::f32)] = round_for<Format, Plain<float>>;
  kernels.round[slot(DType::f16)] = round_for<Format, Half<DType::f16>>;
  kernels.round[slot(DType::bf16)] = round_for<Format, Half<DType::bf16>>;
  kernels.decode = decode<Format>;
  kernels.unpack = unpack<Format>;
  kernels.multiply = multiply<T, NativeDot>;
#if TENON_STREAMS_QUANT
  if (has_native_dot()) {
    kernels.stream_row = stream_rows<Format, 1>;
    kernels.stream_rows = stream_rows<Format, max_streamed_rows>;
    kernels.stream_segments = stream_segments<Format>;
#if HWY_TARGET == HWY_AVX3
    if (!has_byte_ops()) return kernels;
    if constexpr (T::block_steps == 1) kernels.stream_flat = stream_flat<Format>;
    if constexpr (is_narrow<Format>) {
      kernels.stream_row = stream_rows<Format, 1, true>;
      kernels.stream_segments = stream_segments<Format, true>;
    }
#endif
  } else if constexpr (HWY_ARCH_ARM_A64) {
    kernels.multiply = multiply<T, PortableDot>;
  }
#endif
  return kernels;
}

template <int... Formats>
QuantKernels make_kernels(std::integer_sequence<int, Formats...> /*all*/) {
  return {lanes<float>, {format_kernels<static_cast<QuantFormat>(Formats)>()...}};
}

/// AVX-512 without VNNI takes those of AVX2.
const QuantKernels* target_quant_kernels() {
  static const QuantKernels kernels =
      make_kernels(std::make_integer_sequence<int, quant_format_count>());
  return HWY_ARCH_X86 && !has_native_dot() ? quant_kernels(HWY_AVX2) : &kernels;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(quant_kernels)
#endif
