#include "transfer/overflow.hpp"

#include <cstring>
#include <limits>

#include "tenon/scalar.hpp"

namespace tenon::io {
namespace {

/// The first code whose magnitude is in [first, last].
template <class Code>
std::optional<std::uint64_t> find_code(std::span<const std::byte> elements, std::uint64_t first,
                                       std::uint64_t last) {
  constexpr Code magnitude_bits = std::numeric_limits<Code>::max() >> 1;
  const auto code_at = [&](std::size_t index) {
    Code code = 0;
    std::memcpy(&code, elements.data() + index * sizeof code, sizeof code);
    return code;
  };
  // The top bit is set if both differences borrow. Unlike a comparison, this has vector
  // instructions at every width on every processor.
  const auto flag = [below = Code(first - 1), above = Code(last + 1)](Code code) {
    const Code magnitude = code & magnitude_bits;
    return Code(Code(below - magnitude) & Code(magnitude - above));
  };
  const std::size_t count = elements.size() / sizeof(Code);
  Code flags = 0;
  for (std::size_t i = 0; i < count; ++i) flags |= flag(code_at(i));
  if (flags <= magnitude_bits) return std::nullopt;
  std::size_t index = 0;
  while (flag(code_at(index)) <= magnitude_bits) ++index;
  return code_at(index);
}

}  // namespace

OverflowCheck::OverflowCheck(DType from, DType to) : from_(from) {
  // Rounds as `to` does, but has no top to its range.
  rules::NumberFormat unbounded = format_of(to);
  unbounded.max_code = std::numeric_limits<std::int64_t>::max();

  std::uint64_t fits = 0;
  first_code_ = format_of(from).max_code + 1;
  while (first_code_ - fits > 1) {
    const std::uint64_t middle = fits + (first_code_ - fits) / 2;
    const std::uint64_t rounded = rules::convert_code(format_of(from), middle, unbounded, false);
    (rounded > format_of(to).max_code ? first_code_ : fits) = middle;
  }
}

std::optional<double> OverflowCheck::find(std::span<const std::byte> elements) const {
  const std::uint64_t last = format_of(from_).max_code;
  if (first_code_ > last) return std::nullopt;  // Always so from f4_e2m1, the narrowest range.
  std::optional<std::uint64_t> code;
  switch (bits_of(from_)) {
    case 8: code = find_code<std::uint8_t>(elements, first_code_, last); break;
    case 16: code = find_code<std::uint16_t>(elements, first_code_, last); break;
    case 32: code = find_code<std::uint32_t>(elements, first_code_, last); break;
    default: code = find_code<std::uint64_t>(elements, first_code_, last); break;
  }
  if (!code) return std::nullopt;
  return Scalar::from_bits(from_, *code).to<double>();
}

}  // namespace tenon::io
