// Random integers, made of uniform f32 values. Each of those is a digit of 24 bits, and is the same
// on every device.
#include <bit>
#include <limits>

#include "ops/index_command.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;

constexpr int digit_bits = 24;
constexpr std::int64_t digit_base = std::int64_t{1} << digit_bits;

/// A digit times a number of this many bits fits in i64.
constexpr int max_factor_bits = 63 - digit_bits;

/// `count` digits for each element of `shape`, along a new first axis.
Tensor draw_digits(std::int64_t count, Shape shape, Device device, Generator* generator) {
  shape.insert(0, count);
  Tensor digits = detail::empty_result(shape, DType::f32, device);
  fill_uniform(digits, 0, digit_base, {.generator = generator});
  return digits;
}

/// Reads the digits as a fraction, with the lowest first, and gives the floor of its product with
/// `range`, which has at most `max_factor_bits`.
Value below(const auto& range, const Tensor& digits, const Value& first) {
  Value carry = first.to(DType::i64) * range >> digit_bits;
  for (std::int64_t i = 1; i < digits.size(0); ++i) {
    const Value digit = detail::trace_input(first.trace(), digits[i]).to(DType::i64);
    carry = (digit * range + carry) >> digit_bits;
  }
  return carry;
}

/// The same for any positive range, whose low and high parts are multiplied apart.
Value below_wide(std::int64_t range, const Tensor& digits, const Value& first) {
  constexpr std::int64_t mask = digit_base - 1;
  Value carry = first.to(DType::i64) * 0;
  for (std::int64_t i = 0; i < digits.size(0); ++i) {
    const Value digit = detail::trace_input(first.trace(), digits[i]).to(DType::i64);
    carry = ((digit * (range & mask) + (carry & mask)) >> digit_bits) + (carry >> digit_bits) +
            digit * (range >> digit_bits);
  }
  return carry;
}

/// For each target, the first position along the last axis whose running total exceeds it.
Tensor first_above(const Tensor& totals, const Tensor& targets) {
  if (targets.size(-1) == 1) return argmax(totals > targets, -1, {.keepdim = true});
  const std::int64_t length = totals.size(-1);
  Tensor found = zeros_like(targets);
  for (auto step = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(length)); step > 0;
       step /= 2) {
    const Tensor probe =
        fuse([&](const Value& at) { return minimum(at + (step - 1), length - 1); }, found);
    fuse(
        {.out = found},
        [&](const Value& total, const Value& at) { return where(total <= targets, at + 1, found); },
        gather(totals, -1, probe), probe);
  }
  return found;
}

struct Samples {
  Tensor positions;
  Tensor are_valid;  ///< One bool for each row.
};

/// Inverts the running total of the weights. As integers, those totals never fall, and never rise
/// at a weight of 0, in whatever order a device adds.
Samples draw_with_replacement(const Tensor& weights, const Shape& shape, Generator* generator) {
  const DType type = compute_type_of(weights.dtype());
  Shape column = shape;
  column[column.size() - 1] = 1;
  const Tensor whole = detail::empty_result(column, type, weights.device());
  sum(weights, -1, {.keepdim = true, .out = whole});
  constexpr auto scale = static_cast<double>(std::int64_t{1} << (max_factor_bits - 1));
  const Tensor totals =
      cumsum(fuse([&](const Value& each) { return (each.to(type) / whole * scale).to(DType::i64); },
                  weights),
             -1);
  const Tensor digits = draw_digits(2, shape, weights.device(), generator);
  const Tensor range = totals.slice(-1, -1, totals.size(-1));
  const Tensor targets =
      fuse([&](const Value& first) { return below(range, digits, first); }, digits[0]);
  return {first_above(totals, targets),
          fuse([](const Value& least,
                  const Value& all) { return least >= 0 && all > 0 && isfinite(all); },
               min(weights, -1, {.keepdim = true}), whole)};
}

/// Each position gets an exponential waiting time, at a rate of its weight, and the first win.
Samples draw_without_replacement(const Tensor& weights, std::int64_t count, Generator* generator) {
  const Tensor digits = draw_digits(2, weights.shape(), weights.device(), generator);
  const auto speed = [&](const Value& weight, const Value& low, const Value& high) {
    // The second digit tells the short times apart, which decide among many small weights.
    constexpr double unit = 1.0 / digit_base;
    const Value uniform = minimum((high + (low + 0.5) * unit) * unit, 1 - unit);
    return log(weight.to(compute_type_of(weights.dtype()))) - log(-log1p(-uniform));
  };
  const TopK top = topk(fuse(speed, weights, digits[0], digits[1]), count);
  // A bad weight is first, as infinity or NaN, and a weight of 0 is last.
  return {top.indices,
          fuse([](const Value& first, const Value& last) { return isfinite(first - last); },
               top.values.slice(-1, 0, 1), top.values.slice(-1, count - 1, count))};
}

/// Where the result cannot be read at once, a position of -1 has the device report the error.
void deliver_checked(const Call& call, const Samples& samples, const Tensor& weights,
                     const Tensor& result) {
  if (call.device().state().is_host && !detail::is_recording()) {
    if (all(samples.are_valid).item<bool>()) return copy(samples.positions, result);
    fail(
        "multinomial: a row of {} has a negative weight, a sum that is not finite, or too few "
        "positive weights for {} samples",
        weights.state().text(), result.size(-1));
  }
  where(samples.are_valid, samples.positions, -1, {.out = result});
  const Tensor unused = detail::empty_result(result.shape(), weights.dtype(), call.device());
  const Tensor* const operands[] = {&unused, &result, &weights};
  call.run<detail::IndexCommand>(operands,
                                 detail::IndexMode{weights.shape().size() - 1, true, false});
}

}  // namespace

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype, Device device,
               const RandomOptions& options) {
  const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  if (low >= high || range >> 63 != 0) {
    fail("randint: the range [{}, {}) must have from 1 to 2^63 - 1 values", low, high);
  }
  Tensor result = empty(shape, dtype, device);
  detail::require_computable("randint", dtype);
  for (const std::int64_t number :
       {low, high - 1, std::min(low + 1, high - 1), std::max(high - 2, low)}) {
    if (Scalar(number).checked_to(dtype, "randint").to<std::int64_t>() == number) continue;
    fail<std::overflow_error>("randint: {} does not hold {} exactly", name_of(dtype), number);
  }
  const Tensor* const inputs[] = {&result};
  const Call call("randint", inputs, options.stream);
  // With a digit to spare, no value is likelier than another by more than 2^-24 of its share.
  const auto bits = static_cast<int>(std::bit_width(range));
  const int count =
      std::has_single_bit(range) && bits <= digit_bits + 1 ? 1 : (bits - 1) / digit_bits + 2;
  const Tensor digits = draw_digits(count, shape, device, options.generator);
  const auto values = static_cast<std::int64_t>(range);
  return fuse(
      {.out = result},
      [&](const Value& first) {
        const Value offset = bits <= max_factor_bits ? below(values, digits, first)
                                                     : below_wide(values, digits, first);
        return (offset + low).to(dtype);
      },
      digits[0]);
}

Tensor multinomial(const Tensor& weights, std::int64_t num_samples,
                   const MultinomialOptions& options) {
  const detail::TensorState& in = weights.state();
  const Tensor* const inputs[] = {&weights};
  const Call call("multinomial", inputs, options.stream);
  detail::require_float("multinomial", in);
  if (in.rank() != 1 && in.rank() != 2)
    fail("multinomial: {} must have one or two axes", in.text());
  const std::int64_t length = in.shape.back();
  if (num_samples <= 0 || length == 0 || (!options.replacement && num_samples > length)) {
    fail("multinomial: cannot draw {} samples from {}, {} replacement", num_samples, in.text(),
         options.replacement ? "with" : "without");
  }
  Shape shape = in.shape;
  shape[shape.size() - 1] = num_samples;
  Tensor result = call.prepare(options.out, shape, DType::i64, {.any_layout = true});
  if (options.out.defined()) detail::require_positions("multinomial", options.out.state(), length);
  if (result.numel() != 0) {
    deliver_checked(call,
                    options.replacement || num_samples == 1
                        ? draw_with_replacement(weights, shape, options.generator)
                        : draw_without_replacement(weights, num_samples, options.generator),
                    weights, result);
  }
  return Call::deliver(std::move(result), options.out);
}

}  // namespace tenon
