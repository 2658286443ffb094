#include "transfer/range_check.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "errors.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"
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
  // Adding this to a magnitude of `first` or more sets the top bit. Unlike a comparison, that has
  // vector instructions at every width on every processor.
  const auto bias = static_cast<Code>(magnitude_bits - first + 1);
  constexpr std::size_t group = 1024 / sizeof(Code);
  const std::size_t count = elements.size() / sizeof(Code);
  for (std::size_t start = 0; start < count; start += group) {
    const std::size_t end = std::min(count, start + group);
    Code flags = 0;
#pragma GCC unroll 4
    for (std::size_t i = start; i < end; ++i) flags |= Code((code_at(i) & magnitude_bits) + bias);
    if (flags <= magnitude_bits) continue;
    for (std::size_t i = start; i < end; ++i) {
      const Code magnitude = code_at(i) & magnitude_bits;
      if (magnitude >= first && magnitude <= last) return code_at(i);
    }
  }
  return std::nullopt;
}

/// The first value whose magnitude has a code in [first, last].
std::optional<double> find_value(DType dtype, std::span<const std::byte> elements,
                                 std::uint64_t first, std::uint64_t last) {
  if (first > last) return std::nullopt;
  std::optional<std::uint64_t> code;
  switch (bits_of(dtype)) {
    case 8: code = find_code<std::uint8_t>(elements, first, last); break;
    case 16: code = find_code<std::uint16_t>(elements, first, last); break;
    case 32: code = find_code<std::uint32_t>(elements, first, last); break;
    default: code = find_code<std::uint64_t>(elements, first, last); break;
  }
  if (!code) return std::nullopt;
  return Scalar::from_bits(dtype, *code).to<double>();
}

/// The first code of `from` that rounds to a code of `to` above `limit`, if `to` had no top to its
/// range. Past the largest finite code, if there is none.
std::uint64_t first_code_above(DType from, DType to, std::uint64_t limit) {
  rules::NumberFormat unbounded = format_of(to);
  unbounded.max_code = std::numeric_limits<std::int64_t>::max();
  std::uint64_t below = 0;
  std::uint64_t above = format_of(from).max_code + 1;
  while (above - below > 1) {
    const std::uint64_t middle = below + (above - below) / 2;
    (rules::convert_code(format_of(from), middle, unbounded, false) > limit ? above : below) =
        middle;
  }
  return above;
}

/// Infinity and NaN do not fit a dtype that lacks them, and would become its largest value.
std::uint64_t last_unfit_code(DType from, DType to) {
  const rules::NumberFormat& source = format_of(from);
  const rules::NumberFormat& target = format_of(to);
  if (!rules::decode_number(target, target.nan_code).nan) return rules::sign_bit(source) - 1;
  return source.max_code + (source.has_infinity && !target.has_infinity ? 1 : 0);
}

bool has_negative(DType dtype, std::span<const std::byte> elements) {
  const Tensor values = wrap(elements.data(), {std::ssize(elements) * 8 / bits_of(dtype)}, dtype);
  return max((is_packed(dtype) ? values.to(DType::f8_e4m3) : values) < 0).item<bool>();
}

}  // namespace

RangeCheck::RangeCheck(const Catalog& catalog, std::optional<DType> target, bool allow_overflow)
    : catalog_(catalog), target_(target.value_or(DType::f32)), allow_overflow_(allow_overflow) {
  for (const DType stored : all_dtypes) {
    if (!target || !is_floating(stored) || stored == DType::f8_e8m0) continue;
    thresholds_[static_cast<int>(stored)] = {
        target_ == DType::f8_e8m0 ? 1 : first_code_above(stored, target_, 0),  // It has no zero.
        first_code_above(stored, target_, format_of(target_).max_code)};
  }
}

void RangeCheck::check(const Record& record, std::span<const std::byte> elements,
                       std::uint64_t total_bytes) const {
  const DType stored = record.storage_dtype();
  const auto [nonzero, overflow] = thresholds_[static_cast<int>(stored)];
  if (overflow == 0) return;
  const std::string& label = catalog_.files[record.file].label();
  // Neither search has a range for f4_e2m1, whose values every other dtype holds.
  if (const std::optional<double> value =
          allow_overflow_
              ? std::nullopt
              : find_value(stored, elements, overflow, last_unfit_code(stored, target_))) {
    fail<std::overflow_error>(label, "tensor {} holds {:.9g}, which overflows {} (at most {:.9g})",
                              quote(record.name), *value, name_of(target_),
                              limits_of(target_).max.to<double>());
  }
  if (!allow_overflow_ && !is_signed(target_) && has_negative(stored, elements)) {
    fail<std::range_error>(label, "tensor {} has negative values, which would become NaN in {}",
                           quote(record.name), name_of(target_));
  }
  if (nonzero == 1) return;
  if (find_value(stored, elements, nonzero, rules::sign_bit(format_of(stored)) - 1)) return;
  const std::optional<double> lost = find_value(stored, elements, 1, nonzero - 1);
  const std::scoped_lock lock(mutex_);
  Zeros& zeros = zeros_[&record];
  zeros.bytes += elements.size();
  if (!zeros.lost_value) zeros.lost_value = lost;
  if (zeros.bytes < total_bytes) return;
  if (zeros.lost_value) {
    fail<std::range_error>(label,
                           "tensor {} would be wiped out: all its values, such as {:.6g}, round to "
                           "zero in {}, whose smallest is {:.6g}",
                           quote(record.name), *zeros.lost_value, name_of(target_),
                           limits_of(target_).smallest_positive.to<double>());
  }
  zeros_.erase(&record);
}

}  // namespace tenon::io
