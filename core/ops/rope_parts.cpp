#include <cmath>
#include <numbers>

#include "device/recording_scope.hpp"
#include "ops/attention_parts.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"

namespace tenon::detail {
namespace {

// An angle in f32 would be off by 0.004 at position 2^17, and some devices have no f64. So angles
// are i64 fractions of a turn, in which the wrapping of a product drops the whole turns exactly.
constexpr double units_per_radian = 0x1p63 * std::numbers::inv_pi;

/// Radians as such units, with every bit of an f32 or f64 kept.
Tensor to_fixed_point(const Tensor& radians) {
  constexpr double split = 0x1p26;
  constexpr double factor = units_per_radian / split;
  constexpr auto whole_factor = static_cast<std::int64_t>(factor);
  const DType type = compute_type_of(radians.dtype());
  const auto product = [&](const Value& x) {
    const Value scaled = x.to(type) * split;
    const Value whole = scaled.to(DType::i64);
    const Value rest =
        whole.to(type) * (factor - whole_factor) + (scaled - whole.to(type)) * factor;
    return whole * whole_factor + rest.to(DType::i64);
  };
  return fuse(product, radians);
}

struct Frequencies {
  Tensor fixed_point;
  Tensor radians;
};

/// Worked out on the host, in f64. In a recording they are constants.
Frequencies falling_frequencies(double base, std::int64_t pairs, DType type, Device device) {
  const RecordingScope at_once(nullptr);
  Tensor frequencies = empty({pairs}, DType::f64);
  double pair = 0;
  for (double& each : frequencies.span<double>()) {
    each = std::pow(base, -pair++ / static_cast<double>(pairs));
  }
  return {to_fixed_point(frequencies).to(device), frequencies.to(device, type)};
}

/// `positions * radians`, less its whole turns.
Tensor angles_of(const Tensor& positions, const Tensor& steps, const Tensor& radians) {
  const DType type = radians.dtype();
  const auto angle = [&](const Value& position, const Value& step, const Value& frequency) {
    const Value whole = position.to(DType::i64);
    const DType exact = compute_type_of(positions.dtype());
    const Value fraction = (position.to(exact) - whole.to(exact)).to(type);
    return (whole * step).to(type) * (1 / units_per_radian) + fraction * frequency;
  };
  return fuse(angle, positions, steps, radians);
}

}  // namespace

void rope_by_parts(const Tensor& output, const Tensor& input, const Tensor& positions,
                   const Tensor& frequencies, double base, bool interleaved) {
  const std::int64_t pairs = input.size(-1) / 2;
  const DType type = compute_type_of(input.dtype());
  // The last axis becomes two: the pair, and which of its members.
  const std::int64_t member = interleaved ? -1 : -2;
  Shape shape = input.shape();
  shape[shape.size() - 1] = interleaved ? pairs : 2;
  shape.push_back(interleaved ? 2 : pairs);
  const Frequencies rates = frequencies.defined()
                                ? Frequencies{to_fixed_point(frequencies), frequencies.to(type)}
                                : falling_frequencies(base, pairs, type, input.device());
  const Tensor angle =
      angles_of(positions.unsqueeze(-1).unsqueeze(-1), rates.fixed_point.unsqueeze(member),
                rates.radians.unsqueeze(member));
  const Tensor signs = arange(-1, 2, 2, type, input.device()).unsqueeze(-3 - member);
  const Tensor x = input.view(shape);
  fuse(
      {.out = output.view(shape)},
      [&](const Value& own, const Value& cosine, const Value& other, const Value& sine) {
        return own.to(type) * cosine + other.to(type) * sine;
      },
      x, cos(angle), x.flip({member}), sin(angle) * signs);
}

}  // namespace tenon::detail
