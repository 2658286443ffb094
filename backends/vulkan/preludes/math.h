// The functions of C that GLSL lacks, or computes loosely. This is compiled once for each
// precision, with `Real` and `RealBits` defined. It needs no fused multiplication, since `fma` may
// be two operations.

#define MATH_WIDE (sizeof(Real) == 8)
#define MATH_MANTISSA (MATH_WIDE ? 52 : 23)
#define MATH_BIAS (MATH_WIDE ? 1023 : 127)
#define MATH_SIGN ((RealBits)1 << (8 * sizeof(Real) - 1))
#define MATH_INFINITY real_of_bits((RealBits)(2 * MATH_BIAS + 1) << MATH_MANTISSA)
#define MATH_NAN real_of_bits(~MATH_SIGN)

Real fabs(Real x);
Real floor(Real x);
Real ceil(Real x);
Real trunc(Real x);
Real rint(Real x);
Real fma(Real a, Real b, Real c);
Real native_sqrt(Real x);

TENON_FUNCTION bool signbit(Real x) { return bits_of_real(x) >= MATH_SIGN; }
TENON_FUNCTION bool isnan(Real x) { return x != x; }
TENON_FUNCTION bool isinf(Real x) { return fabs(x) == MATH_INFINITY; }
TENON_FUNCTION bool isfinite(Real x) { return fabs(x) < MATH_INFINITY; }
TENON_FUNCTION Real fmax(Real a, Real b) { return a > b || b != b ? a : b; }
TENON_FUNCTION Real fmin(Real a, Real b) { return a < b || b != b ? a : b; }

TENON_FUNCTION Real copysign(Real x, Real sign) {
  return real_of_bits((bits_of_real(x) & ~MATH_SIGN) | (bits_of_real(sign) & MATH_SIGN));
}

TENON_FUNCTION Real round(Real x) {
  const Real whole = trunc(x);
  return copysign(fabs(whole) + (fabs(x - whole) >= 0.5F ? 1 : 0), x);
}

TENON_FUNCTION Real sqrt(Real x) {
  const bool is_tiny = x < 0x1p-100F;
  const Real root = native_sqrt(is_tiny ? x * 0x1p64F : x) * (is_tiny ? 0x1p-32F : 1);
  return x < 0 ? MATH_NAN : x == 0 || !isfinite(x) ? x : root;
}

/// `a + b x + c x^2 + d x^3 + rest x^4`.
TENON_FUNCTION Real math_horner(Real x, Real a, Real b, Real c, Real d, Real rest) {
  return fma(fma(fma(fma(rest, x, d), x, c), x, b), x, a);
}

/// `x * 2^n`, in two steps, since 2^n itself may be out of range.
TENON_FUNCTION Real math_scaled(Real x, int32_t n) {
  const int32_t half = n >> 1;
  return x * real_of_bits((RealBits)(half + MATH_BIAS) << MATH_MANTISSA) *
         real_of_bits((RealBits)(n - half + MATH_BIAS) << MATH_MANTISSA);
}

/// Of a finite magnitude other than 0. The significand has its leading bit, also if it is
/// subnormal.
TENON_FUNCTION struct MathParts math_parts(Real x) {
  const RealBits bits = bits_of_real(x) & ~MATH_SIGN;
  const RealBits one = (RealBits)1 << MATH_MANTISSA;
  const int32_t biased = (int32_t)(bits >> MATH_MANTISSA);
  const int32_t shift = biased != 0 ? 0 : leading_zeros(bits) - (63 - MATH_MANTISSA);
  const struct MathParts parts = {(bits << shift & (one - 1)) | one,
                                  (biased != 0 ? biased : 1 - shift) - MATH_BIAS - MATH_MANTISSA};
  return parts;
}

/// The first half of the significand, so that the product of two is exact.
TENON_FUNCTION Real math_short(Real x) {
  return real_of_bits(bits_of_real(x) & ~(RealBits)0 << (MATH_MANTISSA / 2 + 1));
}

TENON_FUNCTION Real fmod(Real a, Real b) {
  if (!isfinite(a) || b == 0 || b != b) return MATH_NAN;
  if (fabs(a) < fabs(b)) return a;
  const struct MathParts divisor = math_parts(b);
  struct MathParts rest = math_parts(a);
  do {
    const int32_t gap = rest.exponent - divisor.exponent;
    const int32_t step = gap < 63 - MATH_MANTISSA ? gap : 63 - MATH_MANTISSA;
    rest.significand = (rest.significand << step) % divisor.significand;
    rest.exponent -= step;
  } while (rest.exponent > divisor.exponent);
  return copysign(math_scaled((Real)(RealBits)rest.significand, divisor.exponent), a);
}

// Exponentials.

/// Taylor's series, for |x| up to ln(2) / 2.
TENON_FUNCTION Real math_small_expm1(Real x) {
  Real rest = math_horner(
      x, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880,
      math_horner(x, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800, 0));
  if (!MATH_WIDE) rest = fma(x, 1.0 / 5040, 1.0 / 720);
  return fma(x * x, math_horner(x, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, rest), x);
}

/// `e^(high + low)` is `2^n * (1 + result)`.
TENON_FUNCTION Real math_reduced_expm1(Real high, Real low, int32_t* n) {
  const Real limit = MATH_WIDE ? 800 : 120;
  const bool is_beyond = fabs(high) > limit;
  const Real x = is_beyond ? copysign(limit, high) : high;
  const Real extra = is_beyond ? 0 : low;
  const Real whole = rint((x + extra) * (Real)MATH_LOG2_E);
  *n = x == x ? (int32_t)whole : 0;
  return math_small_expm1((x - whole * (Real)MATH_LN2_HIGH) + (extra - whole * (Real)MATH_LN2_LOW));
}

TENON_FUNCTION Real math_exp_of_sum(Real high, Real low) {
  int32_t n;
  const Real fraction = math_reduced_expm1(high, low, &n);
  return math_scaled(1 + fraction, n);
}

TENON_FUNCTION Real exp(Real x) { return math_exp_of_sum(x, 0); }

TENON_FUNCTION Real exp2(Real x) {
  const Real bounded = fabs(x) > 1.5F * MATH_BIAS ? copysign((Real)(1.5F * MATH_BIAS), x) : x;
  const Real whole = rint(bounded);
  const Real fraction = math_small_expm1((bounded - whole) * (Real)(1 / MATH_LOG2_E));
  return math_scaled(1 + fraction, x == x ? (int32_t)whole : 0);
}

TENON_FUNCTION Real expm1(Real x) {
  int32_t n;
  const Real fraction = math_reduced_expm1(x, 0, &n);
  if (n > 60 || n < -60) return math_scaled(1 + fraction, n) - 1;
  const Real unit = math_scaled((Real)1, n);
  return x == 0 ? x : unit * fraction + (unit - 1);
}

TENON_FUNCTION Real tanh(Real x) {
  const Real grown = expm1(fabs(x) > 20 ? 40 : 2 * fabs(x));
  return fabs(x) > 20 ? copysign((Real)1, x) : copysign(grown / (grown + 2), x);
}

// Logarithms.

/// A finite `x` above 0 is `2^n * result`, with a result within a factor of sqrt(2) from 1.
TENON_FUNCTION Real math_near_one(Real x, int32_t* n) {
  const struct MathParts parts = math_parts(x);
  const Real m =
      real_of_bits((RealBits)parts.significand + ((RealBits)(MATH_BIAS - 1) << MATH_MANTISSA));
  *n = parts.exponent + MATH_MANTISSA + (m > 1.414F ? 1 : 0);
  return m > 1.414F ? m * 0.5F : m;
}

/// `log(2^n * m)` as a short part and the rest, which together have ten bits more than a Real.
/// Around the nearest of three centres, `log(m / centre)` is `2 atanh(s)` of a small `s`.
TENON_FUNCTION Real math_long_log(Real m, int32_t n, Real* low) {
  const Real centre = m > 1.12F ? 1.25F : m < 0.9F ? 0.8125F : 1;
  const Real log_high = m > 1.12F ? 0x1.C9p-3F : m < 0.9F ? -0x1.A94p-3F : 0;
  const Real log_low = m > 1.12F  ? (Real)-9.799357902442336e-7
                       : m < 0.9F ? (Real)2.2367842554983845e-6
                                  : 0;
  const Real inverse = 1 / (m + centre);
  const Real sum_high = math_short(m + centre);
  const Real s_high = math_short((m - centre) * inverse);
  const Real s_low =
      (((m - centre) - s_high * sum_high) - s_high * (m - (sum_high - centre))) * inverse;
  const Real s = s_high + s_low;
  const Real z = s * s;
  const Real series =
      math_horner(z, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9,
                  MATH_WIDE ? math_horner(z, 2.0 / 11, 2.0 / 13, 2.0 / 15, 0, 0) : 0);
  const Real exact = n * (Real)MATH_LN2_HIGH + log_high;
  const Real rest = s * z * series + (2 * s_low + (n * (Real)MATH_LN2_LOW + log_low));
  const Real high = math_short(exact + 2 * s_high + rest);
  *low = ((exact - high) + 2 * s_high) + rest;
  return high;
}

/// `ordinary`, unless the logarithm of `x` is not finite.
TENON_FUNCTION Real math_log_or_special(Real x, Real ordinary) {
  return x == 0 ? -MATH_INFINITY : x < 0 ? MATH_NAN : isfinite(x) ? ordinary : x;
}

TENON_FUNCTION Real log(Real x) {
  int32_t n;
  const Real m = math_near_one(x, &n);
  Real low;
  const Real high = math_long_log(m, n, &low);
  return math_log_or_special(x, high + low);
}

TENON_FUNCTION Real log2(Real x) {
  int32_t n;
  const Real m = math_near_one(x, &n);
  Real low;
  const Real high = math_long_log(m, 0, &low);
  return math_log_or_special(x, n + (high + low) * (Real)MATH_LOG2_E);
}

TENON_FUNCTION Real log1p(Real x) {
  const Real sum = 1 + x;
  return sum == 1 ? x : math_log_or_special(sum, log(sum) + (x - (sum - 1)) / sum);
}

TENON_FUNCTION Real pow(Real x, Real y) {
  if (y == 0 || x == 1 || (x == -1 && isinf(y))) return 1;
  const bool is_whole = y == trunc(y);
  if (x != x || y != y || (x < 0 && isfinite(x) && !is_whole)) return MATH_NAN;
  Real size = (fabs(x) > 1) == (y > 0) ? MATH_INFINITY : 0;
  if (x != 0 && isfinite(x) && isfinite(y)) {
    int32_t n;
    const Real m = math_near_one(fabs(x), &n);
    Real low;
    const Real high = math_long_log(m, n, &low);
    const Real y_high = math_short(y);
    size = math_exp_of_sum(y_high * high, (y - y_high) * high + y * low);
  }
  return is_whole && y * 0.5F != trunc(y * 0.5F) ? copysign(size, x) : size;
}

/// The coefficients are Chebyshev fits: of `erf(x) / x` in `x^2` below 1, and above it of
/// `erfc(x) e^(x^2)` in `1 / (x + 2) - 1 / 4`.
TENON_FUNCTION Real erf(Real x) {
  const Real z = x * x;
  if (fabs(x) >= (MATH_WIDE ? 6 : 4)) return copysign((Real)1, x);
  if (z < 1) {
    if (!MATH_WIDE) {
      return x * math_horner(z, 1.12837917, -0.376126385, 0.112837825, -0.0268654307,
                             math_horner(z, 0.00522103181, -0.000848408041, 0.00011265959,
                                         -9.66704457e-6, 0));
    }
    Real sum = math_horner(z, 1.6447424703317362e-6, -1.6208483801871705e-7, 1.3720064546777686e-8,
                           -7.795898827002142e-10, 0);
    sum = math_horner(z, 0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707,
                      -1.492473690741966e-5, sum);
    return x * math_horner(z, 1.1283791670955126, -0.37612638903183543, 0.11283791670945006,
                           -0.02686617064323777, sum);
  }
  const Real t = 1 / (fabs(x) + 2) - 0.25F;
  Real sum;
  if (MATH_WIDE) {
    sum = math_horner(t, -237.67173049181665, -124.78405966087504, 1113.014517279472,
                      239.24359154423945, 0);
    sum = math_horner(t, 2.8542667062102476, -45.7086789412631, 28.89912445218672,
                      115.93361526636036, sum);
    sum = math_horner(t, 0.9556204548240508, -7.165400820941389, -3.4698982315685205,
                      16.088712994391187, sum);
    sum = math_horner(t, 0.2553956763105057, 1.708743389655834, 3.866531107879802,
                      5.054629185005612, sum);
  } else {
    sum = math_horner(t, 0.955428186, -7.16273194, -3.42667253, 15.4691114, 0);
    sum = math_horner(t, 0.255395676, 1.70874339, 3.86653138, 5.05462549, sum);
  }
  return copysign(1 - exp(-z) * sum, x);
}

// Trigonometry.

/// The sine of `x + quarters * pi / 2`, for |x| up to pi / 4, by Taylor's series.
TENON_FUNCTION Real math_sine(Real x, int32_t quarters) {
  const Real z = x * x;
  const Real sine_rest = MATH_WIDE ? math_horner(z, -1.0 / 39916800, 1.0 / 6227020800,
                                                 -1.0 / 1307674368000, 1.0 / 355687428096000, 0)
                                   : 0;
  const Real cosine_rest = MATH_WIDE ? math_horner(z, 1.0 / 479001600, -1.0 / 87178291200,
                                                   1.0 / 20922789888000, -1.0 / 6402373705728000, 0)
                                     : 0;
  const Real sine =
      fma(x * z, math_horner(z, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, sine_rest), x);
  const Real cosine = fma(
      z,
      fma(z, math_horner(z, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800, cosine_rest), -0.5),
      1);
  const Real result = (quarters & 1) != 0 ? cosine : x == 0 ? x : sine;
  return (quarters & 2) != 0 ? -result : result;
}

/// `x` is `result + quarters * pi / 2`, but for whole turns.
TENON_FUNCTION Real math_reduced_angle(Real x, int32_t* quarters) {
  *quarters = 0;
  if (!isfinite(x)) return MATH_NAN;
  if (fabs(x) < 0.78F) return x;
  if (!MATH_WIDE && fabs(x) < 400) {
    // The first three parts of pi / 2 have 16 bits, so their products are exact.
    const Real n = rint(x * (Real)(2 / MATH_PI));
    *quarters = (int32_t)n;
    return x - n * 0x1.922p0F + n * 0x1.2AEEp-18F + n * 0x1.E974p-35F - n * 6.123234e-17F;
  }
  const struct MathTurns turns = math_quarter_turns(math_parts(x));
  const uint64_t nearest = (turns.high + ((uint64_t)1 << 61)) >> 62;
  const int64_t high = (int64_t)(turns.high - (nearest << 62) + (turns.low >> 63));
  const Real rest = ((Real)high + (Real)(int64_t)turns.low * 0x1p-64F) * (Real)(MATH_PI * 0x1p-63);
  *quarters = x < 0 ? -(int32_t)nearest : (int32_t)nearest;
  return x < 0 ? -rest : rest;
}

TENON_FUNCTION Real sin(Real x) {
  int32_t quarters;
  const Real rest = math_reduced_angle(x, &quarters);
  return math_sine(rest, quarters);
}

TENON_FUNCTION Real cos(Real x) {
  int32_t quarters;
  const Real rest = math_reduced_angle(x, &quarters);
  return math_sine(rest, quarters + 1);
}

TENON_FUNCTION Real tan(Real x) {
  int32_t quarters;
  const Real rest = math_reduced_angle(x, &quarters);
  return math_sine(rest, quarters) / math_sine(rest, quarters + 1);
}

TENON_FUNCTION Real math_sine_of_half_turns(Real x, int32_t more_quarters) {
  const Real within_turn = x - 2 * trunc(x * 0.5F);
  const Real n = rint(2 * within_turn);
  return math_sine((within_turn - n * 0.5F) * (Real)MATH_PI,
                   (n == n ? (int32_t)n : 0) + more_quarters);
}

TENON_FUNCTION Real sinpi(Real x) { return math_sine_of_half_turns(x, 0); }
TENON_FUNCTION Real cospi(Real x) { return math_sine_of_half_turns(x, 1); }

/// The coefficients are a Chebyshev fit, for tangents up to that of pi / 8.
TENON_FUNCTION Real atan2(Real y, Real x) {
  if (x != x || y != y) return MATH_NAN;
  const bool is_steep = fabs(y) > fabs(x);
  const Real less = is_steep ? fabs(x) : fabs(y);
  const Real more = is_steep ? fabs(y) : fabs(x);
  const Real ratio = less == 0 ? 0 : less == more ? 1 : less / more;
  const bool is_far = ratio > 0.4142F;
  const Real t = is_far ? (ratio - 1) / (ratio + 1) : ratio;
  const Real z = t * t;
  Real sum = MATH_WIDE ? math_horner(z, -0.052303478730160745, 0.04551108126325172,
                                     -0.034558092551413795, 0.01627194475162406, 0)
                       : 0;
  sum = math_horner(z, -0.09090908751076636, 0.0769229630497447, -0.06666423628069258,
                    0.058789145444006215, sum);
  sum = math_horner(z, -0.3333333333333333, 0.199999999999998, -0.14285714285659326,
                    0.11111111105106705, sum);
  Real angle = fma(t * z, sum, t) + (is_far ? (Real)(MATH_PI / 4) : 0);
  if (is_steep) angle = (Real)(MATH_PI / 2) - angle;
  return copysign(signbit(x) ? (Real)MATH_PI - angle : angle, y);
}
