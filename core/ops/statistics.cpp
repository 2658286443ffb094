// The reductions that are made of other ops.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/axis_set.hpp"
#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;

/// The checks and the output of one such reduction. Its steps keep the reduced axes.
class ComposedReduction {
 public:
  ComposedReduction(const char* operation, const Tensor& input, const AxisList& list, DType dtype,
                    const ReduceOptions& options)
      : inputs_{&input}, call_(operation, inputs_, options.stream), list_(list), out_(options.out) {
    detail::require_computable(operation, input.dtype());
    const detail::AxisSet axes(operation, input.state(), list.axes);
    kept_ = axes.reduced(input.shape(), true);
    result_ = call_.prepare(out_, axes.reduced(input.shape(), options.keepdim), dtype,
                            {.any_layout = true, .any_dtype = true});
  }

  /// How many elements each result combines.
  std::int64_t count() const {
    return inputs_[0]->numel() / std::max<std::int64_t>(result_.numel(), 1);
  }

  using Reduce = Tensor (*)(const Tensor&, const AxisList&, const ReduceOptions&);

  /// `reduce` of `values`, in `type`.
  Tensor step(Reduce reduce, const Tensor& values, DType type) const {
    return reduce(values, list_,
                  {.keepdim = true, .out = detail::empty_result(kept_, type, call_.device())});
  }

  /// Where the last step writes.
  Tensor output() const { return result_.shape() == kept_ ? result_ : result_.view(kept_); }
  Tensor finish() const { return Call::deliver(result_, out_); }

 private:
  const Tensor* inputs_[1];  // NOLINT(modernize-use-default-member-init): it has no default.
  Call call_;
  const AxisList& list_;
  Tensor out_;
  Shape kept_;
  Tensor result_;
};

Tensor test_truth(bool wants_all, const Tensor& input, const AxisList& axes,
                  const ReduceOptions& options) {
  const ComposedReduction reduction(wants_all ? "all" : "any", input, axes, DType::boolean,
                                    options);
  if (input.numel() == 0) {
    fill(reduction.output(), wants_all);
  } else {
    const ReduceOptions into{.keepdim = true, .out = reduction.output()};
    wants_all ? min(input.to(DType::boolean), axes, into)
              : max(input.to(DType::boolean), axes, into);
  }
  return reduction.finish();
}

/// The mean of the differences from the mean corrects its rounding, so that an offset that the
/// values share adds nothing.
Tensor variance(bool takes_root, const Tensor& input, const AxisList& axes,
                const VarianceOptions& options) {
  const char* const operation = takes_root ? "std" : "var";
  detail::require_float(operation, input.state());
  const ComposedReduction reduction(operation, input, axes, input.dtype(),
                                    {options.keepdim, options.out, options.stream});
  const DType type = compute_type_of(input.dtype());
  const Tensor squares =
      fuse([&](const Value& x, const Value& centre) { return x.to(type) - centre; }, input,
           reduction.step(mean, input, type));
  fuse(
      {.out = squares}, [](const Value& x, const Value& drift) { return square(x - drift); },
      squares, reduction.step(mean, squares, type));
  const double degrees = std::max(static_cast<double>(reduction.count()) - options.correction, 0.0);
  fuse(
      {.out = reduction.output()},
      [&](const Value& total) { return takes_root ? sqrt(total / degrees) : total / degrees; },
      reduction.step(sum, squares, type));
  return reduction.finish();
}

}  // namespace

Tensor any(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return test_truth(false, input, axes, options);
}
Tensor all(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return test_truth(true, input, axes, options);
}
Tensor var(const Tensor& input, const AxisList& axes, const VarianceOptions& options) {
  return variance(false, input, axes, options);
}
Tensor std(const Tensor& input, const AxisList& axes, const VarianceOptions& options) {
  return variance(true, input, axes, options);
}

Tensor logsumexp(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  const DType dtype = is_floating(input.dtype()) ? input.dtype() : DType::f32;
  const ComposedReduction reduction("logsumexp", input, axes, dtype, options);
  const DType type = compute_type_of(dtype);
  if (input.numel() == 0) {
    const Tensor output = reduction.output();
    copy(full_like(output, -std::numeric_limits<double>::infinity(), type), output);
    return reduction.finish();
  }
  // An infinity less itself would be NaN.
  const Tensor top = reduction.step(max, input, type);
  clamp(top, limits_of(type).lowest, limits_of(type).max, {.out = top});
  const Tensor powers = fuse([&](const Value& x) { return exp(x.to(type) - top); }, input);
  fuse(
      {.out = reduction.output()}, [&](const Value& total) { return log(total) + top; },
      reduction.step(sum, powers, type));
  return reduction.finish();
}

Tensor isclose(const Tensor& input, const Tensor& other, const CloseOptions& options) {
  for (const Tensor* each : {&input, &other}) detail::require_computable("isclose", each->dtype());
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    fail("isclose: the tolerances {} and {} must not be negative", options.rtol, options.atol);
  }
  if (Shape shape = input.shape(); !detail::try_broadcast(shape, other.shape())) {
    fail("isclose: cannot broadcast {} with {}", input.state().text(), other.state().text());
  }
  const DType type =
      input.dtype() == DType::f64 || other.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const auto are_close = [&](const Value& given, const Value& wanted) {
    const Value a = given.to(type);
    const Value b = wanted.to(type);
    // Integers are subtracted before they are rounded, unless their difference could wrap.
    const bool are_integers = !is_floating(input.dtype()) && !is_floating(other.dtype());
    const Value rough = abs(a - b);
    const Value distance =
        are_integers
            ? where(rough < 0x1p62, abs(given.to(DType::i64) - wanted.to(DType::i64)), rough)
            : rough;
    const Value close = (isfinite(distance) && distance <= abs(b) * options.rtol + options.atol) ||
                        (are_integers ? distance == 0 : a == b);
    return options.equal_nan ? close || (isnan(a) && isnan(b)) : close;
  };
  return fuse({options.out, options.stream}, are_close, input, other);
}

bool allclose(const Tensor& input, const Tensor& other, const CloseOptions& options) {
  const StreamScope scope(options.stream);
  return all(isclose(input, other, options)).item<bool>();
}

}  // namespace tenon
