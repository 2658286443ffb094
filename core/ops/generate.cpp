#include "tenon/ops/generate.hpp"

#include <cmath>
#include <limits>

#include "ops/generate.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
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

/// Then a ramp needs no f64, which some devices lack.
bool is_whole(Scalar value) {
  const auto real = value.to<double>();
  return !is_floating(value.dtype()) || (std::abs(real) < 0x1p53 && real == std::floor(real));
}

std::int64_t ramp_length(Scalar start, Scalar stop, Scalar step, bool is_exact) {
  const auto from = start.to<double>();
  const auto to = stop.to<double>();
  const auto by = step.to<double>();
  const double steps = std::ceil((to - from) / by);
  if (by == 0 || !std::isfinite(by) || !std::isfinite(steps) || (by > 0 ? to < from : to > from)) {
    fail("arange: steps of {} do not lead from {} to {}", by, from, to);
  }
  if (steps >= 0x1p62) fail<std::overflow_error>("arange: {} elements are too many", steps);
  if (!is_exact) return static_cast<std::int64_t>(steps);
  // Unsigned, since the distance between two 64-bit numbers may need all 64 bits.
  const auto bits = [](Scalar number) {
    return static_cast<std::uint64_t>(number.to<std::int64_t>());
  };
  const bool is_empty = by > 0 ? stop.to<std::int64_t>() <= start.to<std::int64_t>()
                               : stop.to<std::int64_t>() >= start.to<std::int64_t>();
  if (is_empty) return 0;
  const std::uint64_t distance = by > 0 ? bits(stop) - bits(start) : bits(start) - bits(stop);
  const std::uint64_t stride = by > 0 ? bits(step) : 0 - bits(step);
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a step of 0 was refused above.
  return static_cast<std::int64_t>((distance - 1) / stride + 1);
}

Scalar ramp_value(Scalar start, Scalar step, std::int64_t position, bool is_exact) {
  if (!is_exact) return start.to<double>() + step.to<double>() * static_cast<double>(position);
  const auto bits = [](Scalar number) { return number.to(DType::i64).bits(); };
  return Scalar::from_bits(DType::i64, bits(start) + bits(step) * position);
}

}  // namespace

void detail::generate(const Call& call, const GenerateJob& job, const Tensor& destination) {
  if (destination.numel() == 0) return;
  const Tensor result = destination.is_contiguous()
                            ? destination
                            : empty(destination.shape(), destination.dtype(), call.device());
  const Tensor* const operands[] = {&result};
  call.run<GenerateCommand>(operands, job);
  Call::deliver(result, destination);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype, Device device) {
  for (const Scalar number : {start, stop, step}) {
    if (!is_floating(number.dtype())) number.checked_to(DType::i64, "arange");
  }
  const bool floating =
      is_floating(start.dtype()) || is_floating(stop.dtype()) || is_floating(step.dtype());
  const bool is_exact = is_whole(start) && is_whole(stop) && is_whole(step);
  const std::int64_t length = ramp_length(start, stop, step, is_exact);
  const DType result_dtype = dtype.value_or(floating ? DType::f32 : DType::i64);
  if (length != 0 && is_known(result_dtype)) {
    start.checked_to(result_dtype, "arange");
    ramp_value(start, step, length - 1, is_exact).checked_to(result_dtype, "arange");
  }
  Tensor result = empty({length}, result_dtype, device);
  detail::require_computable("arange", result_dtype);
  GenerateJob job;
  job.type = is_exact ? DType::i64 : DType::f64;
  job.scale = step.to(job.type).bits();
  job.shift = start.to(job.type).bits();
  job.ceiling = Scalar(infinity).to(job.type).bits();
  const Tensor* const inputs[] = {&result};
  detail::generate(Call("arange", inputs, {}), job, result);
  return result;
}

}  // namespace tenon
