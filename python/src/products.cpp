// Matrix products and convolutions.
#include <stdexcept>

#include "tenon/ops/convolution.hpp"
#include "tenon/ops/matmul.hpp"
#include "tenon/text.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using ActivationName = std::optional<std::string_view>;

Activation to_activation(ActivationName name) {
  if (!name) return Activation::none;
  if (name == "relu") return Activation::relu;
  if (name == "gelu") return Activation::gelu;
  if (name == "gelu_tanh") return Activation::gelu_tanh;
  if (name == "silu") return Activation::silu;
  throw std::invalid_argument("the activation is " + quote(*name) +
                              R"(, and must be "relu", "gelu", "gelu_tanh", "silu" or None)");
}

ConvPadding to_conv_padding(nb::handle padding) {
  if (nb::isinstance<nb::str>(padding)) return nb::cast<std::string_view>(padding);
  return to_shape(padding);
}

void bind_convolution(nb::module_& module, const char* name,
                      Tensor (*op)(const Tensor&, const Tensor&, const Tensor&,
                                   const ConvOptions&)) {
  module.def(
      name,
      [op](const Tensor& input, const Tensor& weight, const Tensor* bias, nb::handle stride,
           nb::handle padding, nb::handle dilation, std::int64_t groups, const Tensor* residual,
           ActivationName activation, bool exact, const Tensor* out) {
        const ConvOptions options{to_shape(stride),
                                  to_conv_padding(padding),
                                  to_shape(dilation),
                                  groups,
                                  or_undefined(residual),
                                  to_activation(activation),
                                  exact,
                                  or_undefined(out)};
        return without_gil([&] { return op(input, weight, or_undefined(bias), options); });
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0,
      "dilation"_a = 1, "groups"_a = 1, nb::kw_only(), "residual"_a = nb::none(),
      "activation"_a = nb::none(), "exact"_a = false, "out"_a = nb::none());
}

void bind_convolution(nb::module_& module, const char* name,
                      Tensor (*op)(const Tensor&, const Tensor&, const Tensor&,
                                   const ConvTransposeOptions&)) {
  module.def(
      name,
      [op](const Tensor& input, const Tensor& weight, const Tensor* bias, nb::handle stride,
           nb::handle padding, nb::handle output_padding, std::int64_t groups, nb::handle dilation,
           const Tensor* residual, ActivationName activation, bool exact, const Tensor* out) {
        const ConvTransposeOptions options{
            to_shape(stride),   to_shape(padding),      to_shape(output_padding),  groups,
            to_shape(dilation), or_undefined(residual), to_activation(activation), exact,
            or_undefined(out)};
        return without_gil([&] { return op(input, weight, or_undefined(bias), options); });
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0,
      "output_padding"_a = 0, "groups"_a = 1, "dilation"_a = 1, nb::kw_only(),
      "residual"_a = nb::none(), "activation"_a = nb::none(), "exact"_a = false,
      "out"_a = nb::none());
}

}  // namespace

void bind_products(nb::module_& module) {
  module.def(
      "matmul",
      [](const Tensor& left, const Tensor& right, const Tensor* bias, const Tensor* residual,
         ActivationName activation, const Tensor* out) {
        return matmul(left, right,
                      {or_undefined(bias), or_undefined(residual), to_activation(activation),
                       or_undefined(out)});
      },
      "left"_a, "right"_a, nb::kw_only(), "bias"_a = nb::none(), "residual"_a = nb::none(),
      "activation"_a = nb::none(), "out"_a = nb::none(), WithoutGil());
  module.def(
      "linear",
      [](const Tensor& input, const Tensor& weight, const Tensor* bias, const Tensor* residual,
         ActivationName activation, const Tensor* out) {
        return linear(input, weight, or_undefined(bias),
                      {or_undefined(residual), to_activation(activation), or_undefined(out)});
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "residual"_a = nb::none(),
      "activation"_a = nb::none(), "out"_a = nb::none(), WithoutGil());
  bind_convolution(module, "conv1d", conv1d);
  bind_convolution(module, "conv2d", conv2d);
  bind_convolution(module, "conv_transpose1d", conv_transpose1d);
  bind_convolution(module, "conv_transpose2d", conv_transpose2d);
}

}  // namespace tenon::python
