// Pooling, resizing, padding and the norms over channels, with PyTorch's arguments in its order.
#include <nanobind/stl/variant.h>

#include <stdexcept>

#include "tenon/ops/image.hpp"
#include "tenon/ops/normalize.hpp"
#include "tenon/ops/pool.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

PerAxis to_per_axis(nb::handle numbers) {
  return numbers.is_none() ? PerAxis() : PerAxis(to_shape(numbers));
}

template <class Options>
using Pooling = Tensor (*)(const Tensor&, const PerAxis&, const Options&);

template <class Options>
Tensor run_windows(Pooling<Options> op, const Tensor& input, nb::handle size,
                   const Options& options) {
  const PerAxis numbers = to_shape(size);
  return without_gil([&] { return op(input, numbers, options); });
}

void bind_max_pool(nb::module_& module, const char* name, Pooling<MaxPoolOptions> op) {
  module.def(
      name,
      [op](const Tensor& input, nb::handle kernel_size, nb::handle stride, nb::handle padding,
           nb::handle dilation, bool ceil_mode, OptionalTensor out) {
        return run_windows(op, input, kernel_size,
                           {to_per_axis(stride), to_shape(padding), to_shape(dilation), ceil_mode,
                            or_undefined(out)});
      },
      "input"_a, "kernel_size"_a, optional_argument("stride"), "padding"_a = 0, "dilation"_a = 1,
      "ceil_mode"_a = false, nb::kw_only(), optional_argument("out"));
}

void bind_avg_pool(nb::module_& module, const char* name, Pooling<AvgPoolOptions> op) {
  module.def(
      name,
      [op](const Tensor& input, nb::handle kernel_size, nb::handle stride, nb::handle padding,
           bool ceil_mode, bool count_include_pad, std::optional<std::int64_t> divisor_override,
           OptionalTensor out) {
        return run_windows(op, input, kernel_size,
                           {to_per_axis(stride), to_shape(padding), ceil_mode, count_include_pad,
                            divisor_override, or_undefined(out)});
      },
      "input"_a, "kernel_size"_a, optional_argument("stride"), "padding"_a = 0,
      "ceil_mode"_a = false, "count_include_pad"_a = true, optional_argument("divisor_override"),
      nb::kw_only(), optional_argument("out"));
}

void bind_adaptive_pool(nb::module_& module, const char* name, Pooling<OpOptions> op) {
  using Sizes = std::vector<std::optional<std::int64_t>>;  // None keeps the input's extent.
  module.def(
      name,
      [op](const Tensor& input, const std::variant<std::int64_t, Sizes>& output_size,
           OptionalTensor out) {
        const Sizes* const each = std::get_if<Sizes>(&output_size);
        if (each == nullptr) return op(input, std::get<0>(output_size), {or_undefined(out)});
        Shape size;
        for (const std::optional<std::int64_t>& extent : *each) {
          size.push_back(extent ? *extent : input.size(std::ssize(size) - std::ssize(*each)));
        }
        return op(input, size, {or_undefined(out)});
      },
      "input"_a, "output_size"_a, nb::kw_only(), optional_argument("out"), WithoutGil());
}

void bind_resizing(nb::module_& module) {
  using Factors = std::vector<double>;
  module.def(
      "interpolate",
      [](const Tensor& input, nb::handle size,
         const std::optional<std::variant<double, Factors>>& scale_factor, std::string_view mode,
         std::optional<bool> align_corners, std::optional<bool> recompute_scale_factor,
         bool antialias, OptionalTensor out) {
        const auto listed = [](const auto& given) { return Factors{given}; };
        const InterpolateOptions options{
            to_per_axis(size),
            scale_factor ? std::visit(listed, *scale_factor) : Factors(),
            to_enum<Interpolation>(
                "mode", mode,
                {"nearest", "nearest-exact", "linear", "bilinear", "bicubic", "area"}),
            align_corners.value_or(false),
            recompute_scale_factor.value_or(false),
            antialias,
            or_undefined(out)};
        return without_gil([&] { return interpolate(input, options); });
      },
      "input"_a, optional_argument("size"), optional_argument("scale_factor"), "mode"_a = "nearest",
      optional_argument("align_corners"), optional_argument("recompute_scale_factor"),
      "antialias"_a = false, nb::kw_only(), optional_argument("out"));
  module.def(
      "pad",
      [](const Tensor& input, nb::handle amounts, std::string_view mode, nb::handle value,
         OptionalTensor out) {
        const Shape each = to_shape(amounts);
        const PadOptions options{
            to_enum<PadMode>("mode", mode, {"constant", "reflect", "replicate", "circular"}),
            value.is_none() ? Scalar(0) : to_scalar(value), or_undefined(out)};
        return without_gil([&] { return pad(input, each, options); });
      },
      "input"_a, "pad"_a, "mode"_a = "constant", optional_argument("value"), nb::kw_only(),
      optional_argument("out"));
  module.def(
      "unfold",
      [](const Tensor& input, nb::handle kernel_size, nb::handle dilation, nb::handle padding,
         nb::handle stride, OptionalTensor out) {
        return run_windows<UnfoldOptions>(
            unfold, input, kernel_size,
            {to_shape(dilation), to_shape(padding), to_shape(stride), or_undefined(out)});
      },
      "input"_a, "kernel_size"_a, "dilation"_a = 1, "padding"_a = 0, "stride"_a = 1, nb::kw_only(),
      optional_argument("out"));
}

void bind_channel_norms(nb::module_& module) {
  module.def(
      "group_norm",
      [](const Tensor& input, std::int64_t num_groups, OptionalTensor weight, OptionalTensor bias,
         double eps, OptionalTensor out) {
        return group_norm(input, num_groups,
                          {or_undefined(weight), or_undefined(bias), eps, or_undefined(out)});
      },
      "input"_a, "num_groups"_a, optional_argument("weight"), optional_argument("bias"),
      "eps"_a = 1e-5, nb::kw_only(), optional_argument("out"), WithoutGil());
  module.def(
      "batch_norm",
      [](const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
         OptionalTensor weight, OptionalTensor bias, bool training, double /*momentum*/, double eps,
         OptionalTensor out) {
        if (training) throw std::invalid_argument("batch_norm: training must be False");
        return batch_norm(input, running_mean, running_var,
                          {or_undefined(weight), or_undefined(bias), eps, or_undefined(out)});
      },
      "input"_a, "running_mean"_a, "running_var"_a, optional_argument("weight"),
      optional_argument("bias"), "training"_a = false, "momentum"_a = 0.1, "eps"_a = 1e-5,
      nb::kw_only(), optional_argument("out"), WithoutGil());
}

}  // namespace

void bind_images(nb::module_& module) {
  bind_max_pool(module, "max_pool1d", max_pool1d);
  bind_max_pool(module, "max_pool2d", max_pool2d);
  bind_avg_pool(module, "avg_pool1d", avg_pool1d);
  bind_avg_pool(module, "avg_pool2d", avg_pool2d);
  bind_adaptive_pool(module, "adaptive_max_pool1d", adaptive_max_pool1d);
  bind_adaptive_pool(module, "adaptive_max_pool2d", adaptive_max_pool2d);
  bind_adaptive_pool(module, "adaptive_avg_pool1d", adaptive_avg_pool1d);
  bind_adaptive_pool(module, "adaptive_avg_pool2d", adaptive_avg_pool2d);
  bind_resizing(module);
  bind_channel_norms(module);
}

}  // namespace tenon::python
