// The conversion rules, stated a second time. Of Tenon it uses the DType enumerators alone, and its
// method is another: exact real values, and a search for the nearest one that the target has.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "platform/system.hpp"
#include "tenon/plugin/dtype.hpp"

namespace tenon::test {

/// Holds every value of every dtype, and the midpoint of any two neighbours.
using Real = long double;

/// For `sin`, `cos` and `tan`. MinGW's `long double` ones know only 66 bits of pi.
using Angle = std::conditional_t<platform::this_system == platform::System::windows, double, Real>;

/// The stored bits of one element.
struct Code {
  std::uint64_t real = 0;
  std::uint64_t imaginary = 0;

  friend bool operator==(const Code&, const Code&) = default;
};

enum class Kind {
  boolean,
  signed_integer,
  unsigned_integer,
  ieee,           ///< The top exponent holds infinity and the NaNs.
  no_infinity,    ///< The top code of either sign is NaN.
  unsigned_zero,  ///< The code of -0 is the only NaN.
  finite,         ///< Every code is a number.
  power_of_two,   ///< No sign and no zero; the top code is NaN.
};

/// Of a complex dtype, all but `parts` describes one part.
struct Format {
  DType dtype;
  const char* name;
  Kind kind;
  int bits;
  int mantissa_bits = 0;
  int bias = 0;
  int parts = 1;

  bool is_integer() const { return kind == Kind::signed_integer || kind == Kind::unsigned_integer; }
  bool is_float() const { return kind != Kind::boolean && !is_integer(); }
  int element_bits() const { return bits * parts; }
  std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - bits); }
};

std::span<const Format> formats();
const Format& format(DType dtype);

Real decode(const Format& from, std::uint64_t code);

/// As from a float: an integer target truncates and saturates.
std::uint64_t encode(const Format& to, Real value, bool clamp = false);

struct Conversion {
  const Format& from;
  const Format& to;
  bool clamp = false;

  bool is_allowed() const { return from.parts <= to.parts; }
  bool keeps_bits() const { return from.dtype == to.dtype && !clamp; }

  Code operator()(Code input) const;

  /// Equal bits, but for the sign and payload of a NaN that has been converted.
  bool accepts(Code expected, Code actual) const;
};

}  // namespace tenon::test
