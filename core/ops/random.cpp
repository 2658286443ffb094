// Seeds, and random fills.

#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <limits>
#include <random>

#include "ops/generate.hpp"
#include "ops/promotion.hpp"
#include "platform/process.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops/elementwise.hpp"
#include "tenon/ops/generate.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Drawn when it is first needed, and again in a forked child.
std::uint64_t process_seed() {
  static std::atomic<std::uint64_t> seed{0};
  [[maybe_unused]] static const bool registered =
      platform::on_fork(nullptr, nullptr, [] { seed = 0; });
  std::uint64_t known = seed;
  if (known != 0) return known;
  std::random_device entropy;
  const std::uint64_t drawn = std::uniform_int_distribution<std::uint64_t>(1)(entropy);
  return seed.compare_exchange_strong(known, drawn) ? drawn : known;
}

}  // namespace

struct detail::GeneratorState {
  std::uint64_t seed() const { return is_seeded ? own_seed : own_seed + process_seed(); }

  std::uint64_t own_seed = 0;
  bool is_seeded = false;
  std::atomic<std::uint64_t> counter{0};
};

namespace {

/// Takes the next stretch of the generator's sequence, now or at each replay.
void draw_into(const Call& call, const Tensor& destination, GenerateJob job,
               const std::shared_ptr<detail::GeneratorState>& generator) {
  if (detail::Recorder* const recorder = detail::RecordingScope::current()) {
    constexpr const char* operation = "a random fill";
    return recorder->add_call(call.device().state(), operation, [=] {
      const Tensor* const inputs[] = {&destination};
      draw_into(Call(operation, inputs, {}), destination, job, generator);
    });
  }
  const std::int64_t per_block = 128 / bits_of(job.type);
  job.seed = generator->seed();
  job.counter = generator->counter.fetch_add((destination.numel() + per_block - 1) / per_block);
  detail::generate(call, job, destination);
}

/// From `value`, which `dtype` holds, to its next value above or below.
double step_from(double value, DType dtype, bool above) {
  const rules::NumberFormat& format = format_of(dtype);
  // Towards zero from a power of two, the step is that of the smaller numbers.
  const double inside = (value > 0) == above ? value : value * (1 - 0x1p-53);
  const int exponent = std::max(std::ilogb(inside), 1 - format.bias);
  return std::ldexp(1.0, exponent - format.mantissa_bits);
}

double rounded_to(double value, DType dtype) {
  return dtype == DType::f64 ? value : Scalar(value).to(dtype).to<double>();
}

/// Stores `min(sequence * scale + shift, ceiling)`.
void fill_scaled(const Call& call, Sequence sequence, const Tensor& destination, double scale,
                 double shift, double ceiling, const RandomOptions& options) {
  GenerateJob job;
  job.sequence = sequence;
  job.type = compute_type_of(destination.dtype());
  job.scale = Scalar(scale).to(job.type).bits();
  job.shift = Scalar(shift).to(job.type).bits();
  job.ceiling = Scalar(ceiling).to(job.type).bits();
  Generator& generator = options.generator != nullptr ? *options.generator : default_generator();
  draw_into(call, destination, job, generator.state());
}

/// Throws unless `destination` takes random floats of that spread around that origin.
void check_random_fill(const char* operation, const Call& call, const Tensor& destination,
                       double spread, double origin) {
  call.require_destination(destination.state());
  detail::require_float(operation, destination.state());
  const DType type = compute_type_of(destination.dtype());
  const double max = type == DType::f64 ? DBL_MAX : FLT_MAX;
  if (!(std::abs(spread) <= max && std::abs(origin) <= max)) {
    fail("{}: a spread of {} from {} is not finite in {}", operation, spread, origin,
         name_of(type));
  }
}

}  // namespace

Generator::Generator() : state_(std::make_shared<detail::GeneratorState>()) {
  static std::atomic<std::uint64_t> count{0};
  state_->own_seed = count++;
}

Generator::Generator(std::uint64_t seed) : Generator() { manual_seed(seed); }

void Generator::manual_seed(std::uint64_t seed) noexcept {
  state_->own_seed = seed;
  state_->is_seeded = true;
  state_->counter = 0;
}

std::uint64_t Generator::seed() const { return state_->seed(); }
std::uint64_t Generator::advance(std::uint64_t blocks) noexcept {
  return state_->counter.fetch_add(blocks);
}

Generator& default_generator() {
  static auto* const generator = new Generator;  // Never destroyed: it may be used after `main`.
  return *generator;
}

void fill_uniform(const Tensor& destination, double low, double high,
                  const RandomOptions& options) {
  constexpr const char* operation = "fill_uniform";
  if (!(low <= high)) fail("{}: the range [{}, {}) has no values", operation, low, high);
  const Tensor* const inputs[] = {&destination};
  const Call call(operation, inputs, options.stream);
  check_random_fill(operation, call, destination, high - low, low);
  const auto draw = [&](const Tensor& into, double scale, double shift, double ceiling) {
    fill_scaled(call, Sequence::uniform, into, scale, shift, ceiling, options);
  };

  // The least and the greatest value of the dtype in the range.
  const DType dtype = destination.dtype();
  auto first = Scalar(low).checked_to(dtype, operation).to<double>();
  auto last = Scalar(high).checked_to(dtype, operation).to<double>();
  if (low == high) return draw(destination, 0, first, first);
  if (first < low) first += step_from(first, dtype, true);
  if (last >= high) last -= step_from(last, dtype, false);
  if (first > last) {
    fail("{}: {} has no value in [{}, {})", operation, name_of(dtype), low, high);
  }

  // Values are rounded to nearest, so each end gets its whole share only if the numbers that are
  // drawn go half a step past it. That is left out where the share is too small to matter.
  const auto margin = [&](double end) {
    const double half = step_from(end, dtype, true) / 2;
    return half > (high - low) * 0x1p-16 ? half : 0;
  };
  const double before = margin(first);
  const double after = margin(last);
  const double width = (after != 0 ? last - first + after : high - first) + before;
  if (before == 0) return draw(destination, width, first, last);
  const DType type = compute_type_of(dtype);
  const double tie = rounded_to(first - before, type);
  const double start = tie + step_from(tie, type, true);
  if (start < first && first != 0 && rounded_to(start, dtype) == first) {
    return draw(destination, width, start, last);
  }
  // A job has no lower bound, and here one is needed to keep the start in the range.
  const Tensor offsets = empty(destination.shape(), type, call.device());
  draw(offsets, width, -before, unbounded);
  fuse(
      {.out = destination}, [&](const Value& x) { return clamp(x + first, first, last); }, offsets);
}

void fill_normal(const Tensor& destination, double mean, double deviation,
                 const RandomOptions& options) {
  constexpr const char* operation = "fill_normal";
  if (!(deviation >= 0)) fail("{}: {} is not a standard deviation", operation, deviation);
  const Tensor* const inputs[] = {&destination};
  const Call call(operation, inputs, options.stream);
  check_random_fill(operation, call, destination, deviation, mean);
  for (const double number : {mean, deviation}) {
    Scalar(number).checked_to(destination.dtype(), operation);
  }
  fill_scaled(call, Sequence::normal, destination, deviation, mean, unbounded, options);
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
