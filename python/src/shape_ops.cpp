// The ops that join, repeat and rearrange tensors, and those that place values by index.
#include <nanobind/stl/variant.h>

#include "tenon/ops.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

void bind_join(nb::module_& module, const char* name,
               Tensor (*op)(const std::vector<Tensor>&, std::int64_t, const OpOptions&)) {
  module.def(
      name,
      [op](const std::vector<Tensor>& tensors, std::int64_t axis, OptionalTensor out) {
        return op(tensors, axis, {or_undefined(out)});
      },
      "tensors"_a, "axis"_a = 0, nb::kw_only(), optional_argument("out"), WithoutGil());
}

/// An op of a tensor and one integer, which has a default.
void bind_with_integer(nb::module_& module, const char* name, const char* input,
                       const nb::arg_v& integer,
                       Tensor (*op)(const Tensor&, std::int64_t, const OpOptions&)) {
  module.def(
      name,
      [op](const Tensor& tensor, std::int64_t number, OptionalTensor out) {
        return op(tensor, number, {or_undefined(out)});
      },
      nb::arg(input), integer, nb::kw_only(), optional_argument("out"), WithoutGil());
}

void bind_repeats(nb::module_& module, TensorClass& type) {
  const auto tile = [](const Tensor& input, const Shape& repeats, OptionalTensor out) {
    return without_gil([&] { return repeat(input, repeats, {or_undefined(out)}); });
  };
  type.def("repeat", [tile](const Tensor& self, const nb::args& repeats) {
    return tile(self, spread_shape(repeats), nullptr);
  });
  module.def(
      "repeat",
      [tile](const Tensor& input, nb::handle repeats, OptionalTensor out) {
        return tile(input, to_shape(repeats), out);
      },
      "input"_a, "repeats"_a, nb::kw_only(), optional_argument("out"));
  module.def(
      "repeat_interleave",
      [](const Tensor& input, const std::variant<Tensor, std::int64_t>& repeats,
         std::optional<std::int64_t> axis, OptionalTensor out) {
        return std::visit(
            [&](const auto& counts) {
              return repeat_interleave(input, counts, axis, {or_undefined(out)});
            },
            repeats);
      },
      "input"_a, "repeats"_a, optional_argument("axis"), nb::kw_only(), optional_argument("out"),
      WithoutGil());
  module.def(
      "roll",
      [](const Tensor& input, nb::handle shifts, nb::handle axes, OptionalTensor out) {
        const AxisList by = to_shape(shifts);
        const AxisList along = axes.is_none() ? Shape() : to_shape(axes);
        return without_gil([&] { return roll(input, by, along, {or_undefined(out)}); });
      },
      "input"_a, "shifts"_a, optional_argument("axes"), nb::kw_only(), optional_argument("out"));
}

void bind_scatters(nb::module_& module) {
  module.def(
      "scatter",
      [](const Tensor& input, std::int64_t axis, const Tensor& indices, nb::handle source,
         OptionalTensor out) {
        const auto run = [&](const auto& values) {
          return without_gil(
              [&] { return scatter(input, axis, indices, values, {or_undefined(out)}); });
        };
        const auto* const tensor = instance_of<Tensor>(source);
        return tensor != nullptr ? run(*tensor) : run(to_scalar(source));
      },
      "input"_a, "axis"_a, "indices"_a, "source"_a, nb::kw_only(), optional_argument("out"));
  module.def(
      "scatter_add",
      [](const Tensor& input, std::int64_t axis, const Tensor& indices, const Tensor& source,
         OptionalTensor out) {
        return scatter_add(input, axis, indices, source, {or_undefined(out)});
      },
      "input"_a, "axis"_a, "indices"_a, "source"_a, nb::kw_only(), optional_argument("out"),
      WithoutGil());
  module.def(
      "index_add",
      [](const Tensor& input, std::int64_t axis, const Tensor& indices, const Tensor& source,
         nb::handle alpha, OptionalTensor out) {
        const IndexAddOptions options{to_scalar(alpha), or_undefined(out)};
        return without_gil([&] { return index_add(input, axis, indices, source, options); });
      },
      "input"_a, "axis"_a, "indices"_a, "source"_a, nb::kw_only(), "alpha"_a = 1,
      optional_argument("out"));
}

}  // namespace

void bind_shape_ops(nb::module_& module, TensorClass& type) {
  bind_join(module, "cat", cat);
  bind_join(module, "stack", stack);
  bind_with_integer(module, "tril", "input", "diagonal"_a = 0, tril);
  bind_with_integer(module, "triu", "input", "diagonal"_a = 0, triu);
  bind_with_integer(module, "one_hot", "indices", "num_classes"_a = -1, one_hot);
  bind_repeats(module, type);
  bind_scatters(module);
  type.def("flatten", &Tensor::flatten, "start_axis"_a = 0, "end_axis"_a = -1, WithoutGil());
  module.def("flatten", flatten, "input"_a, "start_axis"_a = 0, "end_axis"_a = -1, WithoutGil());
  module.def(
      "nonzero",
      [](const Tensor& input, OptionalTensor out) { return nonzero(input, {or_undefined(out)}); },
      "input"_a, nb::kw_only(), optional_argument("out"), WithoutGil());
}

}  // namespace tenon::python
