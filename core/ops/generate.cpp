#include "tenon/ops/generate.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "ops/generate.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::Operands;

constexpr double infinity = std::numeric_limits<double>::infinity();

class GenerateCommand : public detail::OpCommand<GenerateCommand, 1> {
 public:
  /// `job` lacks its count and its output.
  GenerateCommand(Operands operands, const GenerateJob& job) : OpCommand(operands), job_(job) {
    job_.count = operands[0]->numel();
    job_.output = elements(0);
  }

  GenerateJob job() const { return job_; }

 private:
  GenerateJob job_;
};

/// One of the three numbers of a ramp.
struct RampNumber {
  explicit RampNumber(Scalar value) {
    if (is_floating(value.dtype())) {
      real = value.to<double>();
      is_whole = std::abs(real) < 0x1p53 && real == std::floor(real);
      if (is_whole) whole = static_cast<std::int64_t>(real);
    } else {
      whole = value.checked_to(DType::i64, "arange").to<std::int64_t>();
      real = static_cast<double>(whole);
    }
  }

  std::uint64_t bits() const { return static_cast<std::uint64_t>(whole); }

  double real = 0;
  std::int64_t whole = 0;
  bool is_whole = true;
};

/// With whole numbers it is exact, and needs no f64, which some devices lack.
struct Ramp {
  std::int64_t length() const {
    const double by = step.real;
    const double steps = std::ceil((stop.real - start.real) / by);
    const bool is_backwards = by > 0 ? stop.real < start.real : stop.real > start.real;
    if (by == 0 || !std::isfinite(by) || !std::isfinite(steps) || is_backwards) {
      fail("arange: steps of {} do not lead from {} to {}", by, start.real, stop.real);
    }
    if (steps >= 0x1p62) fail<std::overflow_error>("arange: {} elements are too many", steps);
    if (!is_exact) return static_cast<std::int64_t>(steps);
    if (by > 0 ? stop.whole <= start.whole : stop.whole >= start.whole) return 0;
    // Unsigned, since the distance between two 64-bit numbers may need all 64 bits.
    const std::uint64_t distance = by > 0 ? stop.bits() - start.bits() : start.bits() - stop.bits();
    const std::uint64_t stride = by > 0 ? step.bits() : 0 - step.bits();
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a step of 0 was refused above.
    return static_cast<std::int64_t>((distance - 1) / stride + 1);
  }

  Scalar value_at(std::int64_t position) const {
    if (!is_exact) return start.real + step.real * static_cast<double>(position);
    return Scalar::from_bits(DType::i64, start.bits() + step.bits() * position);
  }

  GenerateJob job() const {
    const auto bits = [&](std::int64_t whole, double real) {
      return is_exact ? static_cast<std::uint64_t>(whole) : std::bit_cast<std::uint64_t>(real);
    };
    GenerateJob job;
    job.type = is_exact ? DType::i64 : DType::f64;
    job.scale = bits(step.whole, step.real);
    job.shift = bits(start.whole, start.real);
    job.ceiling = bits(std::numeric_limits<std::int64_t>::max(), infinity);
    return job;
  }

  RampNumber start;
  RampNumber stop;
  RampNumber step;
  bool is_exact = start.is_whole && stop.is_whole && step.is_whole;
};

}  // namespace

void detail::generate(const Call& call, const GenerateJob& job, const Tensor& destination) {
  if (destination.numel() == 0) return;
  const bool is_direct = destination.is_contiguous();
  const Tensor dense = is_direct ? Tensor() : empty_like(destination);
  const Tensor* const operands[] = {is_direct ? &destination : &dense};
  call.run<GenerateCommand>(operands, job);
  if (!is_direct) copy(dense, destination);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype, Device device) {
  const Ramp ramp{RampNumber(start), RampNumber(stop), RampNumber(step)};
  const bool floating =
      is_floating(start.dtype()) || is_floating(stop.dtype()) || is_floating(step.dtype());
  const std::int64_t length = ramp.length();
  const DType result_dtype = dtype.value_or(floating ? DType::f32 : DType::i64);
  if (length != 0 && is_known(result_dtype)) {
    start.checked_to(result_dtype, "arange");
    ramp.value_at(length - 1).checked_to(result_dtype, "arange");
  }
  Tensor result = empty({length}, result_dtype, device);
  detail::require_computable("arange", result_dtype);
  const Tensor* const inputs[] = {&result};
  detail::generate(Call("arange", inputs, {}), ramp.job(), result);
  return result;
}

}  // namespace tenon
