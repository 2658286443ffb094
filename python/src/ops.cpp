// The ops that are not elementwise. Each field of an op's options is a keyword.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include "tenon/ops.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

AxisList to_axes(nb::handle axes) { return axes.is_none() ? Shape() : to_shape(axes); }

void bind_reduction(nb::module_& module, const char* name,
                    Tensor (*op)(const Tensor&, const AxisList&, const ReduceOptions&)) {
  module.def(
      name,
      [op](const Tensor& input, nb::handle axes, bool keepdim, OptionalTensor out) {
        const AxisList list = to_axes(axes);
        return without_gil_if_long({&input, out}, [&] {
          return op(input, list, {keepdim, or_undefined(out)});
        });
      },
      "input"_a, optional_argument("axes"), nb::kw_only(), "keepdim"_a = false,
      optional_argument("out"));
}

void bind_variance(nb::module_& module, const char* name,
                   Tensor (*op)(const Tensor&, const AxisList&, const VarianceOptions&)) {
  module.def(
      name,
      [op](const Tensor& input, nb::handle axes, double correction, bool keepdim,
           OptionalTensor out) {
        const AxisList list = to_axes(axes);
        return without_gil_if_long({&input, out}, [&] {
          return op(input, list, {correction, keepdim, or_undefined(out)});
        });
      },
      "input"_a, optional_argument("axes"), nb::kw_only(), "correction"_a = 1.0,
      "keepdim"_a = false, optional_argument("out"));
}

template <class Result>
void bind_closeness(nb::module_& module, const char* name,
                    Result (*op)(const Tensor&, const Tensor&, const CloseOptions&)) {
  const CloseOptions usual;
  module.def(
      name,
      [op](const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
        return op(input, other, {rtol, atol, equal_nan});
      },
      "input"_a, "other"_a, "rtol"_a = usual.rtol, "atol"_a = usual.atol, "equal_nan"_a = false,
      WithoutGil());
}

/// Every sort is stable, so `stable` changes nothing.
using ValuesAndIndices = std::pair<Tensor, Tensor>;

TopK to_top(const std::optional<ValuesAndIndices>& out) {
  return out ? TopK{out->first, out->second} : TopK{};
}

void bind_sorts(nb::module_& module) {
  module.def(
      "sort",
      [](const Tensor& input, std::int64_t axis, bool descending, bool /*stable*/,
         const std::optional<ValuesAndIndices>& out) {
        const TopK sorted = sort(input, {axis, descending, to_top(out)});
        return std::pair(sorted.values, sorted.indices);
      },
      "input"_a, "axis"_a = -1, "descending"_a = false, nb::kw_only(), "stable"_a = true,
      optional_argument("out"), WithoutGil());
  module.def(
      "argsort",
      [](const Tensor& input, std::int64_t axis, bool descending, bool /*stable*/,
         OptionalTensor out) {
        return argsort(input, {axis, descending, or_undefined(out)});
      },
      "input"_a, "axis"_a = -1, "descending"_a = false, nb::kw_only(), "stable"_a = true,
      optional_argument("out"), WithoutGil());
}

void bind_along_axis(nb::module_& module, const char* name,
                     Tensor (*op)(const Tensor&, std::int64_t, const OpOptions&)) {
  module.def(
      name,
      [op](const Tensor& input, std::int64_t axis, OptionalTensor out) {
        return op(input, axis, {or_undefined(out)});
      },
      "input"_a, "axis"_a = -1, nb::kw_only(), optional_argument("out"), WithoutGil());
}

void bind_picker(nb::module_& module, const char* name,
                 Tensor (*op)(const Tensor&, std::int64_t, const Tensor&, const OpOptions&)) {
  module.def(
      name,
      [op](const Tensor& input, std::int64_t axis, const Tensor& indices, OptionalTensor out) {
        return op(input, axis, indices, {or_undefined(out)});
      },
      "input"_a, "axis"_a, "indices"_a, nb::kw_only(), optional_argument("out"), WithoutGil());
}

using Norm = Tensor (*)(const Tensor&, const Shape&, const NormOptions&);

Tensor normalize(Norm op, const Tensor& input, nb::handle normalized_shape,
                 const NormOptions& options) {
  const Shape shape = to_shape(normalized_shape);
  return without_gil([&] { return op(input, shape, options); });
}

/// Each takes its arguments in PyTorch's order.
void bind_norms(nb::module_& module) {
  module.def(
      "layer_norm",
      [](const Tensor& input, nb::handle shape, OptionalTensor weight, OptionalTensor bias,
         std::optional<double> eps, OptionalTensor out) {
        return normalize(layer_norm, input, shape,
                         {or_undefined(weight), or_undefined(bias), eps, or_undefined(out)});
      },
      "input"_a, "normalized_shape"_a, optional_argument("weight"), optional_argument("bias"),
      optional_argument("eps"), nb::kw_only(), optional_argument("out"));
  module.def(
      "rms_norm",
      [](const Tensor& input, nb::handle shape, OptionalTensor weight, std::optional<double> eps,
         OptionalTensor bias, OptionalTensor out) {
        return normalize(rms_norm, input, shape,
                         {or_undefined(weight), or_undefined(bias), eps, or_undefined(out)});
      },
      "input"_a, "normalized_shape"_a, optional_argument("weight"), optional_argument("eps"),
      nb::kw_only(), optional_argument("bias"), optional_argument("out"));
}

void bind_attention(nb::module_& module) {
  module.def(
      "scaled_dot_product_attention",
      [](const Tensor& query, const Tensor& key, const Tensor& value, OptionalTensor mask,
         bool is_causal, const std::variant<Tensor, std::int64_t>& past,
         std::optional<double> scale, std::optional<std::int64_t> window,
         std::optional<double> softcap, OptionalTensor out) {
        const Past keys = std::visit([](const auto& each) { return Past(each); }, past);
        return scaled_dot_product_attention(
            query, key, value,
            {or_undefined(mask), is_causal, keys, scale, window, softcap, or_undefined(out)});
      },
      "query"_a, "key"_a, "value"_a, nb::kw_only(), optional_argument("mask"),
      "is_causal"_a = false, "past"_a = 0, optional_argument("scale"), optional_argument("window"),
      optional_argument("softcap"), optional_argument("out"), WithoutGil());
  module.def(
      "rope",
      [](const Tensor& input, const Tensor& positions, double base, OptionalTensor frequencies,
         bool interleaved, OptionalTensor out) {
        return rope(input, positions,
                    {base, or_undefined(frequencies), interleaved, or_undefined(out)});
      },
      "input"_a, "positions"_a, nb::kw_only(), "base"_a = RopeOptions().base,
      optional_argument("frequencies"), "interleaved"_a = false, optional_argument("out"),
      WithoutGil());
}

}  // namespace

void bind_ops(nb::module_& module) {
  bind_reduction(module, "sum", sum);
  bind_reduction(module, "mean", mean);
  bind_reduction(module, "min", min);
  bind_reduction(module, "max", max);
  bind_reduction(module, "argmin", argmin);
  bind_reduction(module, "argmax", argmax);
  bind_reduction(module, "prod", prod);
  bind_reduction(module, "any", any);
  bind_reduction(module, "all", all);
  bind_reduction(module, "logsumexp", logsumexp);
  bind_variance(module, "var", var);
  bind_variance(module, "std", tenon::std);
  bind_closeness<Tensor>(module, "isclose", isclose);
  bind_closeness<bool>(module, "allclose", allclose);
  bind_sorts(module);
  bind_along_axis(module, "cumsum", cumsum);
  bind_along_axis(module, "cumprod", cumprod);
  bind_along_axis(module, "log_softmax", log_softmax);
  bind_along_axis(module, "softmax", softmax);
  bind_picker(module, "index_select", index_select);
  bind_picker(module, "gather", gather);
  bind_norms(module);
  bind_products(module);
  bind_attention(module);
  module.def(
      "topk",
      [](const Tensor& input, std::int64_t k, std::int64_t axis, bool largest,
         const std::optional<ValuesAndIndices>& out) {
        const TopK top = topk(input, k, {axis, largest, to_top(out)});
        return std::pair(top.values, top.indices);
      },
      "input"_a, "k"_a, "axis"_a = -1, nb::kw_only(), "largest"_a = true, optional_argument("out"),
      WithoutGil());
  module.def(
      "index_copy",
      [](const Tensor& destination, std::int64_t axis, const Tensor& indices,
         const Tensor& source) { index_copy(destination, axis, indices, source); },
      "destination"_a, "axis"_a, "indices"_a, "source"_a, WithoutGil());
}

}  // namespace tenon::python
