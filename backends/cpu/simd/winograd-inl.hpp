// The transforms and products of Winograd's F(4x4, 3x3). Included once for each target.
#if defined(TENON_CPU_WINOGRAD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_WINOGRAD_INL
#undef TENON_CPU_WINOGRAD_INL
#else
#define TENON_CPU_WINOGRAD_INL
#endif

#include "simd/convolution_kernels.hpp"
#include "simd/multiply-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::winograd {

using V = Vec<float>;

// The points are 0, a, -a, b, -b and infinity. With these the error is several times less than with
// the usual 1 and 2.
inline constexpr double a = 0.625;
inline constexpr double b = 1.5;

HWY_INLINE V scaled(double factor, V x) { return hn::Mul(splat<float>(factor), x); }
HWY_INLINE V plus(V sum, double factor, V x) { return hn::MulAdd(splat<float>(factor), x, sum); }
HWY_INLINE V minus(V sum, double factor, V x) {
  return hn::NegMulAdd(splat<float>(factor), x, sum);
}

inline constexpr int batch_tiles = has_32_registers ? 4 : 2;

/// Calls `use(point, value)` with the taps' polynomial at each point. Tap `i` comes scaled by
/// `a ^ i`, so that two of the points need only additions.
template <class Use>
HWY_INLINE void at_each_point(V first, V second, V third, Use use) {
  constexpr double ratio = b / a;
  use(0, first);
  use(5, third);
  const V even_a = hn::Add(first, third);
  const V even_b = plus(first, ratio * ratio, third);
  use(1, hn::Add(even_a, second));
  use(2, hn::Sub(even_a, second));
  use(3, plus(even_b, ratio, second));
  use(4, minus(even_b, ratio, second));
}

template <class Codec>
void transform_weights(const Squares& source, Byte* weights, int64_t inputs, LinePrefetch& next) {
  LinePrefetch ahead = next;
  constexpr double powers[] = {1, a, a * a, a * a * a, a * a * a * a};
  const Squares from = source;
  for (int64_t input = 0; input < inputs; ++input) {
    TENON_EACH(column, 3) {
      const Byte* const in = from.address + input * from.stride + column * from.column_stride;
      ahead.advance(float_transform_work / 3);
      V taps[3];
      TENON_EACH(row, 3)
      taps[row] = scaled(powers[row + column], Codec().read(in + row * from.row_stride));
      at_each_point(taps[0], taps[1], taps[2], [&](int row, V value) TENON_INLINE {
        store(Tag<float>(), value, weights + ((row * inputs + input) * 3 + column) * f32_vector);
      });
    }
  }
  next.position = ahead.position;
}

HWY_INLINE void add_products(V (&sums)[batch_tiles], V weight, const Byte* values) {
  TENON_EACH(tile, batch_tiles) {
    sums[tile] =
        hn::MulAdd(splat<float>(element<float>(values + tile * f32_vector)), weight, sums[tile]);
  }
}

/// The rows of the weights are transformed in registers, on the way to their products. So the
/// weights take half the loads and stores that they would as 36 matrices, and stay in the
/// first-level cache.
inline void multiply_points(const WinogradTile& given, LinePrefetch& next) {
  constexpr int64_t point_bytes = batch_tiles * f32_vector;
  const WinogradTile tile = given;
  const Byte* points = tile.points;
  Byte* out = tile.sums;
  LinePrefetch ahead = next;
  for (int row = 0; row < 6; ++row) {
    for (int64_t batch = 0; batch < tile.batches; ++batch, out += 6 * point_bytes) {
      V sums[6][batch_tiles];
      TENON_EACH(point, 6) {
        TENON_EACH(t, batch_tiles) {
          sums[point][t] = tile.accumulates
                               ? load(Tag<float>(), out + point * point_bytes + t * f32_vector)
                               : splat<float>(0);
        }
      }
      const Byte* weights = tile.weights + row * tile.inputs * 3 * f32_vector;
      for (int64_t left = tile.inputs; left > 0; left -= lanes<float>, points += 6 * point_bytes) {
        const int64_t count = std::min(left, lanes<float>);
        const Byte* values = points;
        do {
          at_each_point(load(Tag<float>(), weights), load(Tag<float>(), weights + f32_vector),
                        load(Tag<float>(), weights + 2 * f32_vector),
                        [&](int point, V weight) TENON_INLINE {
                          add_products(sums[point], weight, values + point * point_bytes);
                        });
          TENON_EACH(i, 2) ahead.advance(1);
          weights += 3 * f32_vector;
          values += 4;
        } while (values != points + 4 * count);
      }
      TENON_EACH(point, 6) {
        TENON_EACH(t, batch_tiles)
        store(Tag<float>(), sums[point][t], out + point * point_bytes + t * f32_vector);
      }
    }
  }
  next.position = ahead.position;
}

/// The factors of a point are the coefficients of the polynomial whose roots are the other points.
struct Inputs {
  static constexpr int from = 6;
  static constexpr int to = 6;

  static HWY_INLINE void along_axis(const V (&x)[from], V (&y)[to]) {
    const V even_a = minus(x[4], b * b, x[2]);
    const V odd_a = minus(x[3], b * b, x[1]);
    const V even_b = minus(x[4], a * a, x[2]);
    const V odd_b = minus(x[3], a * a, x[1]);
    y[0] = plus(minus(x[4], a * a + b * b, x[2]), a * a * b * b, x[0]);
    y[1] = plus(even_a, a, odd_a);
    y[2] = minus(even_a, a, odd_a);
    y[3] = plus(even_b, b, odd_b);
    y[4] = minus(even_b, b, odd_b);
    y[5] = plus(minus(x[5], a * a + b * b, x[3]), a * a * b * b, x[1]);
  }
};

/// Output `i` has each point's `i`-th power, over the value of that point's polynomial there.
struct Outputs {
  static constexpr int from = 6;
  static constexpr int to = 4;

  static HWY_INLINE void along_axis(const V (&x)[from], V (&y)[to]) {
    constexpr double at_a = 2 * a * a * (a * a - b * b);
    constexpr double at_b = 2 * b * b * (b * b - a * a);
    const V even_a = hn::Add(x[1], x[2]);
    const V odd_a = hn::Sub(x[1], x[2]);
    const V even_b = hn::Add(x[3], x[4]);
    const V odd_b = hn::Sub(x[3], x[4]);
    y[0] = plus(plus(scaled(1 / (a * a * b * b), x[0]), 1 / at_a, even_a), 1 / at_b, even_b);
    y[1] = plus(scaled(a / at_a, odd_a), b / at_b, odd_b);
    y[2] = plus(scaled(a * a / at_a, even_a), b * b / at_b, even_b);
    y[3] = plus(plus(scaled(1 / (a * a), x[5]), a * a * a / at_a, odd_a), b * b * b / at_b, odd_b);
  }
};

/// Along both axes of the first square. It calls `use(row, column, value)` with each result.
template <class Transform, class Codec, class Use>
HWY_INLINE void transform_square(const Squares& from, Use use) {
  V half[Transform::to][Transform::from];
  TENON_EACH(column, Transform::from) {
    V x[Transform::from];
    V y[Transform::to];
    TENON_EACH(row, Transform::from) x[row] = Codec().read(from.at(row, column));
    Transform::along_axis(x, y);
    TENON_EACH(row, Transform::to) half[row][column] = y[row];
  }
  TENON_EACH(row, Transform::to) {
    V y[Transform::to];
    Transform::along_axis(half[row], y);
    TENON_EACH(column, Transform::to) use(row, column, y[column]);
  }
}

inline void transform_inputs(const Squares& patches, const Squares& points, int64_t count) {
  for (Squares from = patches, to = points; count > 0;
       --count, from.address += from.stride, to.address += to.stride) {
    transform_square<Inputs, Plain<float>>(from, [&](int row, int column, V value) TENON_INLINE {
      store(Tag<float>(), value, to.at(row, column));
    });
  }
}

template <class Transform>
bool transform_outputs(const Squares& sums, const Squares& outputs, int64_t count) {
  // A value that is not finite, times 0, is NaN.
  V probes[2] = {splat<float>(0), splat<float>(0)};
  for (Squares from = sums, to = outputs; count > 0;
       --count, from.address += from.stride, to.address += to.stride) {
    transform_square<Transform, Plain<float>>(from, [&](int row, int column, V value) TENON_INLINE {
      store(Tag<float>(), value, to.at(row, column));
      probes[column % 2] = plus(probes[column % 2], 0, value);
    });
  }
  return hn::AllFalse(Tag<float>(), hn::IsNaN(hn::Add(probes[0], probes[1])));
}

}  // namespace tenon::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
