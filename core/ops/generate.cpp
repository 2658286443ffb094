#include "tenon/ops/generate.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "ops/call.hpp"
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

void generate(const Call& call, const GenerateJob& job, const Tensor& destination) {
  if (destination.numel() == 0) return;
  const Tensor result = destination.is_contiguous()
                            ? destination
                            : empty(destination.shape(), destination.dtype(), call.device());
  const Tensor* const operands[] = {&result};
  call.run<GenerateCommand>(operands, job);
  Call::deliver(result, destination);
}

/// The greatest value of `dtype` below `limit`, or its lowest if there is none.
Scalar just_below(double limit, DType dtype) {
  const Scalar nearest = Scalar(limit).to(dtype);
  const Scalar lowest = limits_of(dtype).lowest;
  const auto value = nearest.to<double>();
  if (value < limit) return nearest;
  if (!(value > lowest.to<double>())) return lowest;
  if (value == 0) return Scalar::from_bits(dtype, rules::sign_bit(format_of(dtype)) | 1);
  return Scalar::from_bits(dtype, value > 0 ? nearest.bits() - 1 : nearest.bits() + 1);
}

void fill_random(const char* operation, Sequence sequence, const Tensor& destination, double scale,
                 double shift, double limit, const RandomOptions& options) {
  const Tensor* const inputs[] = {&destination};
  const Call call(operation, inputs, options.stream);
  call.require_destination(destination.state());
  detail::require_float(operation, destination.state());
  GenerateJob job;
  job.sequence = sequence;
  job.type = compute_type_of(destination.dtype());
  const Scalar typed_scale = Scalar(scale).to(job.type);
  const Scalar typed_shift = Scalar(shift).to(job.type);
  if (!std::isfinite(typed_scale.to<double>()) || !std::isfinite(typed_shift.to<double>())) {
    fail("{}: a spread of {} from {} is not finite in {}", operation, scale, shift,
         name_of(job.type));
  }
  job.scale = typed_scale.bits();
  job.shift = typed_shift.bits();
  const bool is_bounded = limit != infinity && scale != 0;
  job.ceiling =
      (is_bounded ? just_below(limit, destination.dtype()) : Scalar(infinity)).to(job.type).bits();
  Generator& generator = options.generator != nullptr ? *options.generator : default_generator();
  const std::int64_t per_block = 128 / bits_of(job.type);
  job.seed = generator.seed();
  job.counter = generator.advance((destination.numel() + per_block - 1) / per_block);
  generate(call, job, destination);
}

/// Then a ramp needs no f64, which some devices lack.
bool is_whole(Scalar value) {
  const auto real = value.to<double>();
  if (value.dtype() == DType::u64 && !std::in_range<std::int64_t>(value.bits())) {
    fail<std::overflow_error>("arange: the number {} does not fit in i64", value.bits());
  }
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
  __extension__ using Wide = __int128;
  const Wide distance = Wide{stop.to<std::int64_t>()} - start.to<std::int64_t>();
  const Wide stride = step.to<std::int64_t>();
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a step of 0 was refused above.
  return static_cast<std::int64_t>((distance + stride - (stride > 0 ? 1 : -1)) / stride);
}

}  // namespace

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype, Device device) {
  const bool floating =
      is_floating(start.dtype()) || is_floating(stop.dtype()) || is_floating(step.dtype());
  const bool is_exact = is_whole(start) && is_whole(stop) && is_whole(step);
  const std::int64_t length = ramp_length(start, stop, step, is_exact);
  Tensor result = empty({length}, dtype.value_or(floating ? DType::f32 : DType::i64), device);
  detail::require_computable("arange", result.dtype());
  GenerateJob job;
  job.type = is_exact ? DType::i64 : DType::f64;
  job.scale = step.to(job.type).bits();
  job.shift = start.to(job.type).bits();
  job.ceiling = Scalar(infinity).to(job.type).bits();
  const Tensor* const inputs[] = {&result};
  generate(Call("arange", inputs, {}), job, result);
  return result;
}

Generator& default_generator() noexcept {
  static Generator generator;
  return generator;
}

void fill_uniform(const Tensor& destination, double low, double high,
                  const RandomOptions& options) {
  if (!(low <= high)) fail("fill_uniform: the range [{}, {}) has no values", low, high);
  fill_random("fill_uniform", Sequence::uniform, destination, high - low, low, high, options);
}

void fill_normal(const Tensor& destination, double mean, double deviation,
                 const RandomOptions& options) {
  if (!(deviation >= 0)) fail("fill_normal: {} is not a standard deviation", deviation);
  fill_random("fill_normal", Sequence::normal, destination, deviation, mean, infinity, options);
}

Tensor rand(const Shape& shape, DType dtype, Device device, const RandomOptions& options) {
  const StreamScope scope(options.stream);
  Tensor result = empty(shape, dtype, device);
  fill_uniform(result, 0, 1, options);
  return result;
}

Tensor randn(const Shape& shape, DType dtype, Device device, const RandomOptions& options) {
  const StreamScope scope(options.stream);
  Tensor result = empty(shape, dtype, device);
  fill_normal(result, 0, 1, options);
  return result;
}

}  // namespace tenon
