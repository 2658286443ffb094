#include "conformance/samples.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "conformance/device_under_test.hpp"

namespace tenon::test {
namespace {

constexpr int random_codes = 4000;

/// One of the codes at which a format changes its ways: around zero, the smallest normal number,
/// the largest number, infinity and the two sorts of NaN, with either sign.
std::uint64_t special_code(const Format& format, Random& random) {
  const std::uint64_t sign = format.mask() / 2 + 1;
  const std::uint64_t normal = std::uint64_t{1} << format.mantissa_bits;
  const auto code = random.pick<std::uint64_t>({0, normal, sign - normal, sign - normal / 2});
  const std::int64_t step = random.between(-1, 1);
  return (code + step + (random.one_in(2) ? sign : 0)) & format.mask();
}

/// Of a float: where rounding turns from `code` to the next one, or to infinity.
Real tie_above(const Format& to, std::uint64_t code) {
  const Real value = decode(to, code);
  const Real next = decode(to, (code + 1) & to.mask());
  if (std::isfinite(next) && std::fabs(next) > std::fabs(value)) return (value + next) / 2;
  return value + (value - decode(to, (code - 1) & to.mask())) / 2;
}

/// The codes of a float at which to try ties: all, or else a few of each sign and exponent.
std::vector<std::uint64_t> codes_to_surround(const Format& to, Random& random) {
  std::vector<std::uint64_t> codes;
  if (to.bits <= 16) {
    for (std::uint64_t code = 0; code <= to.mask(); ++code) codes.push_back(code);
    return codes;
  }
  const std::uint64_t per_exponent = std::uint64_t{1} << to.mantissa_bits;
  for (std::uint64_t top = 0; top <= to.mask() / per_exponent; ++top) {
    const std::uint64_t any = random.below(per_exponent - 1);
    for (const std::uint64_t mantissa : {std::uint64_t{0}, any, any + 1, per_exponent - 1}) {
      codes.push_back(top * per_exponent + mantissa);
    }
  }
  return codes;
}

/// The real numbers near which a conversion to `to` is most easily wrong.
std::vector<Real> landmarks(const Format& to, Random& random) {
  std::vector<Real> values;
  for (int halves = -600; halves <= 600; ++halves) values.push_back(halves / Real{2});
  for (int exponent = 0; exponent <= 65; ++exponent) {
    for (const Real sign : {-1, 1}) {
      for (const Real step : {-1.0, -0.5, 0.0, 0.5, 1.0}) {
        values.push_back(sign * std::ldexp(Real{1}, exponent) + step);
      }
    }
  }
  if (!to.is_float()) return values;
  for (const std::uint64_t code : codes_to_surround(to, random)) {
    if (!std::isfinite(decode(to, code))) continue;
    values.push_back(decode(to, code));
    values.push_back(tie_above(to, code));
  }
  return values;
}

/// Of any magnitude: plain random bits would nearly always be huge or tiny.
std::uint64_t random_code(const Format& format, Random& random) {
  const std::uint64_t bits = random.bits() & format.mask();
  if (random.one_in(2)) return bits;
  if (format.is_float()) {
    const auto fraction = static_cast<Real>(static_cast<std::int64_t>(random.bits()));
    return encode(format, std::ldexp(fraction, static_cast<int>(random.between(-90, 4))));
  }
  const std::uint64_t shortened = bits >> random.below(format.bits);
  return random.one_in(2) ? shortened : ~shortened & format.mask();
}

std::uint64_t mixed_code(const Conversion& conversion, Random& random) {
  const Format& from = conversion.from;
  const std::size_t choice = random.below(8);
  if (choice == 0) return special_code(from, random);
  if (choice == 1) return random_code(from, random);
  if (choice == 2 && conversion.to.is_float()) {
    const Real tie = tie_above(conversion.to, random.bits() & conversion.to.mask());
    return (encode(from, tie) + random.between(-1, 1)) & from.mask();
  }
  if (from.kind == Kind::boolean) return random.below(2);
  const std::int64_t reach = from.bits == 4 || conversion.to.bits == 4 ? 32 : 512;
  return encode(from, static_cast<Real>(random.between(-reach / 2, reach)) / 4);
}

}  // namespace

Samples::Samples(Conversion how, std::vector<Code> codes)
    : conversion(how), inputs(std::move(codes)) {
  expected.reserve(inputs.size());
  for (const Code input : inputs) expected.push_back(conversion(input));
}

std::vector<Conversion> all_conversions() {
  std::vector<Conversion> conversions;
  for (const Format& from : formats()) {
    for (const Format& to : formats()) {
      const Conversion pair{from, to};
      const bool is_sampled = from.dtype == DType::f32 || (&to - &from) % 11 == 0;
      if (pair.is_allowed() && (is_sampled || !is_quick())) conversions.push_back(pair);
    }
  }
  return conversions;
}

const Format& draw_format(Random& random) { return formats()[random.below(formats().size())]; }

const Format& draw_target(Random& random, const Format& from) {
  const Format& to = draw_format(random);
  return Conversion{from, to}.is_allowed() ? to : draw_target(random, from);
}

std::vector<Code> thorough_inputs(const Format& from, const Format& to, Random& random) {
  std::vector<Code> inputs;
  const auto add = [&](std::uint64_t code) { inputs.push_back({code & from.mask()}); };
  if (from.bits <= 16) {
    for (std::uint64_t code = 0; code <= from.mask(); ++code) add(code);
    return inputs;
  }
  std::uint64_t previous = 0;
  for (const Real value : landmarks(to, random)) {
    const std::uint64_t code = encode(from, value);
    if (std::exchange(previous, code) == code) continue;
    // One far bit beside a tie is what a first rounding, or a partial sticky bit, loses.
    const std::uint64_t bit = std::uint64_t{1} << random.below(from.bits * 5 / 8);
    for (const std::uint64_t near : {code - 1, code, code + 1}) add(near);
    add(random.one_in(2) ? code + bit : code - bit);
  }
  for (int count = 0; count < random_codes; ++count) add(random_code(from, random));
  for (int count = 0; count < random_codes / 10; ++count) add(special_code(from, random));
  for (int bit = 0; bit < from.mantissa_bits; ++bit) {
    add(encode(from, std::numeric_limits<Real>::infinity()) + (std::uint64_t{1} << bit));
  }
  if (from.parts == 2) {
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].imaginary = inputs.rbegin()[i].real;
  }
  return inputs;
}

Samples mixed_samples(Conversion conversion, std::size_t count, Random& random) {
  std::vector<Code> inputs(count);
  for (Code& input : inputs) {
    input.real = mixed_code(conversion, random);
    if (conversion.from.parts == 2) input.imaginary = mixed_code(conversion, random);
  }
  return {conversion, std::move(inputs)};
}

}  // namespace tenon::test
