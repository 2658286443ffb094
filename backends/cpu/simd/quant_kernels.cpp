// Rounds activations to 8 bits, and multiplies them by quantised weights.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quant_kernels.cpp"
#include <hwy/foreach_target.h>

#include <limits>
#include <utility>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "simd/quant_unpack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Codec, int SubBlocks, bool HasMin>
void round_steps(const Byte* in, int64_t steps, RoundedStep* out, int32_t zero_point) {
  constexpr int vectors = quant_step / lanes<float>;
  const Tag<int32_t> integers;
  const hn::Rebind<std::int8_t, Tag<int32_t>> bytes;
  for (; steps > 0; --steps, ++out, in += quant_step * Codec::size) {
    // As integers, magnitudes put NaN above infinity. The least keeps the scale normal.
    Vec<float> values[vectors];
    Vec<int32_t> largest = as<int32_t>(splat<float>(0x1p-119F));
    TENON_EACH(v, vectors) {
      values[v] = Codec().read(in + v * lanes<float> * Codec::size);
      largest = hn::Max(largest, as<int32_t>(hn::Abs(values[v])));
    }
    const float top = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(integers, largest)));
    const float scale = top <= std::numeric_limits<float>::max()
                            ? top / 127
                            : std::numeric_limits<float>::quiet_NaN();
    out->scale = scale;
    const Vec<float> inverse = splat<float>(127 / top);
    TENON_EACH(sub, SubBlocks) {
      Vec<int32_t> sums = hn::Zero(integers);
      TENON_EACH(i, vectors / SubBlocks) {
        const int v = sub * vectors / SubBlocks + i;
        // Adding 1.5 * 2^23 leaves the nearest integer in the low bits. NaN gives any code.
        const Words sum = as<uint32_t>(hn::MulAdd(values[v], inverse, splat<float>(0x1.8p23F)));
        const Vec<int32_t> codes = signed_byte(sum, 0);
        hn::StoreU(hn::DemoteTo(bytes, codes), bytes, out->codes + v * lanes<float>);
        sums = hn::Add(sums, codes);
      }
      const int32_t sum = hn::GetLane(hn::SumOfLanes(integers, sums));
      if constexpr (HasMin) {
        out->sums[sub] = scale * static_cast<float>(sum);
      } else {
        out->offsets[sub] = -zero_point * sum;
      }
    }
  }
}

/// Unpacks each tile into registers, and uses it at once.
template <QuantFormat Format, int Rows>
HWY_NOINLINE void stream_rows(const QuantProduct& product) {
  using From = Unpacker<Format>;
  constexpr int64_t step_bytes = lanes<float> * From::block_bytes / From::block_steps;
  const int64_t stride = product.weight_stride;
  const Byte* next = product.next;
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    const int64_t advance = next < product.next + product.next_bytes ? step_bytes : 0;
    Accumulator<NativeDot, Rows, 1> sums(product, 0, panel);
    From::for_each_tile(product.weights + panel * lanes<float> * stride, stride, product.steps,
                        [&](const typename From::Result& tile, int64_t step) TENON_INLINE {
                          TENON_EACH(line, (step_bytes + cache_line - 1) / cache_line) {
                            prefetch(next + line * cache_line);
                          }
                          next += advance;
                          sums.add({&tile}, step);
                        });
    sums.write(product, 0, panel);
  }
}

template <QuantFormat Format>
void stream(const QuantProduct& product) {
  (product.rows == 1 ? stream_rows<Format, 1> : stream_rows<Format, max_streamed_rows>)(product);
}

template <QuantFormat Format>
HWY_NOINLINE void unpack(const Byte* weights, int64_t stride, int64_t steps, Byte* tiles) {
  using T = typename Unpacker<Format>::Result;
  Unpacker<Format>::for_each_tile(weights, stride, steps,
                                  [tiles](const T& tile, int64_t step) TENON_INLINE {
                                    T& to = reinterpret_cast<T*>(tiles)[step];
                                    TENON_EACH(i, step_words) to.codes[i] = tile.codes[i];
                                    TENON_EACH(i, T::factor_count) {
                                      to.factors[i] = tile.factors[i];
                                    }
                                  });
}

/// Writes the values of the first `count` columns of some tiles, one column after another.
template <class T>
HWY_NOINLINE void expand(T* tiles, int64_t steps, int64_t count, int32_t zero_point, Byte* out) {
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
        store(Tag<float>(), values, out + first * sizeof(float));
      }
    }
  }
}

/// Consecutive blocks stand for the columns of a panel.
template <QuantFormat Format>
void decode(const Byte* blocks, int64_t count, Byte* out) {
  using From = Unpacker<Format>;
  typename From::Result tiles[From::block_steps];
  Byte padded[lanes<float> * From::block_bytes];
  for (int64_t first = 0; first < count; first += lanes<float>) {
    const int64_t taken = std::min(count - first, lanes<float>);
    const Byte* from = blocks + first * From::block_bytes;
    if (taken < lanes<float>) {
      std::memset(padded, 0, sizeof padded);
      from = static_cast<Byte*>(std::memcpy(padded, from, taken * From::block_bytes));
    }
    unpack<Format>(from, From::block_bytes, From::block_steps, reinterpret_cast<Byte*>(tiles));
    expand(tiles, From::block_steps, taken, From::zero_point,
           out + first * block_elements_of(Format) * sizeof(float));
  }
}

/// Spreads the prefetching of a range over many calls.
struct Prefetcher {
  HWY_INLINE void advance() {
    for (const Byte* const stop = std::min(next + each, end); next < stop; next += cache_line) {
      prefetch(next);
    }
  }

  const Byte* next;
  const Byte* end;
  int64_t each;
};

template <class T, template <int> class Dot, int Rows, int Panels>
HWY_NOINLINE void multiply_block(const QuantProduct& product, int64_t row, int64_t panel,
                                 Prefetcher& shared) {
  Accumulator<Dot, Rows, Panels> sums(product, row, panel);
  Prefetcher prefetcher = shared;
  const T* tiles[Panels];
  TENON_EACH(p, Panels) {
    tiles[p] = reinterpret_cast<const T*>(product.weights + (panel + p) * product.weight_stride);
  }
  for (int64_t step = 0, steps = product.steps; step < steps; ++step) {
    prefetcher.advance();
    sums.add(tiles, step);
    TENON_EACH(p, Panels)++ tiles[p];
  }
  shared = prefetcher;
  sums.write(product, row, panel);
}

template <class T, template <int> class Dot>
void multiply(const QuantProduct& product) {
  // Each sum needs one more register for each sub-block.
  constexpr int panels = has_32_registers ? 2 : 1;
  constexpr int rows = has_32_registers && T::sub_blocks == 1 ? 6 : 4;
  const int64_t calls = product.steps * std::max<int64_t>(product.panels / panels, 1) *
                        std::max<int64_t>(product.rows / rows, 1);
  Prefetcher prefetcher{product.next, product.next + product.next_bytes,
                        product.next_bytes / calls + 1};
  int64_t panel = 0;
  for (; panel + panels <= product.panels; panel += panels) {
    int64_t row = 0;
    // Two blocks of 4 rows are better than one of 6 and one of 2.
    for (; product.rows - row > 4 && (rows == 4 || product.rows - row != 8); row += rows) {
      multiply_block<T, Dot, rows, panels>(product, row, panel, prefetcher);
    }
    for (; product.rows - row > 2; row += 4) {
      multiply_block<T, Dot, 4, panels>(product, row, panel, prefetcher);
    }
    if (row < product.rows) multiply_block<T, Dot, 2, panels>(product, row, panel, prefetcher);
  }
  if constexpr (panels > 1) {
    for (int64_t row = 0; panel < product.panels && row < product.rows; row += 4) {
      multiply_block<T, Dot, 4, 1>(product, row, panel, prefetcher);
    }
  }
}

bool has_native_dot() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512vnni");
#elif HWY_ARCH_ARM_A64 && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif HWY_ARCH_ARM_A64 && !defined(__ARM_FEATURE_DOTPROD)
  return false;
#else
  return true;
#endif
}

template <QuantFormat Format>
QuantFormatKernels format_kernels() {
  using T = typename Unpacker<Format>::Result;
  QuantFormatKernels kernels;
  kernels.zero_point = Unpacker<Format>::zero_point;
  kernels.tile_bytes = sizeof(T);
  kernels.round[slot(DType::f32)] = round_steps<Plain<float>, T::sub_blocks, T::has_min>;
  kernels.round[slot(DType::f16)] = round_steps<Half<DType::f16>, T::sub_blocks, T::has_min>;
  kernels.round[slot(DType::bf16)] = round_steps<Half<DType::bf16>, T::sub_blocks, T::has_min>;
  kernels.decode = decode<Format>;
  kernels.unpack = unpack<Format>;
  kernels.multiply = multiply<T, NativeDot>;
  if constexpr (is_tuned) kernels.stream = stream<Format>;
  if constexpr (HWY_ARCH_ARM_A64) {
    if (!has_native_dot()) kernels.stream = nullptr, kernels.multiply = multiply<T, PortableDot>;
  }
  return kernels;
}

template <int... Formats>
QuantKernels make_kernels(std::integer_sequence<int, Formats...> /*all*/) {
  return {lanes<float>, {format_kernels<static_cast<QuantFormat>(Formats)>()...}};
}

/// Null for AVX-512 without VNNI.
const QuantKernels* target_quant_kernels() {
  static const QuantKernels kernels =
      make_kernels(std::make_integer_sequence<int, quant_format_count>());
  return HWY_ARCH_X86 && !has_native_dot() ? nullptr : &kernels;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(target_quant_kernels);

const QuantKernels* quant_kernels(std::int64_t target) {
  const QuantKernels* const kernels = TENON_FOR_TARGET(target_quant_kernels, target)();
  return kernels != nullptr ? kernels : TENON_FOR_TARGET(target_quant_kernels, HWY_AVX2)();
}

}  // namespace tenon::cpu
#endif
