// The quantised tensor, and the overloads of the ops that take one.
#include "tenon/quantized.hpp"

#include "values.hpp"

namespace tenon::python {
namespace {

DType dtype_or_f32(nb::handle dtype) { return to_dtype(dtype).value_or(DType::f32); }

void bind_class(QuantizedClass& type) {
  using Self = const QuantizedTensor&;
  type.def(
          "__init__",
          [](QuantizedTensor* self, std::string_view format, const Tensor& bytes) {
            new (self) QuantizedTensor(parse_quant_format(format), bytes);
          },
          "format"_a, "bytes"_a)
      .def("__reduce__",
           [](nb::pointer_and_handle<QuantizedTensor> self) {
             return nb::make_tuple(
                 self.h.type(), nb::make_tuple(name_of(self.p->format()), Tensor(self.p->bytes())));
           })
      .def("__repr__",
           [](Self self) {
             return "QuantizedTensor(" + to_string(self) + ", " + self.device().name() + ")";
           })
      .def_prop_ro("format", [](Self self) { return name_of(self.format()); })
      .def_prop_ro("bytes", [](Self self) { return self.bytes(); })
      .def_prop_ro("device", &QuantizedTensor::device)
      .def_prop_ro("shape", [](Self self) { return to_python(self.shape()); })
      .def_prop_ro("rank", &QuantizedTensor::rank)
      .def("numel", &QuantizedTensor::numel)
      .def("storage_bytes", &QuantizedTensor::storage_bytes)
      .def("slice", &QuantizedTensor::slice, "axis"_a, "start"_a, "stop"_a, "step"_a = 1)
      .def("select", &QuantizedTensor::select, "axis"_a, "index"_a)
      .def("unsqueeze", &QuantizedTensor::unsqueeze, "axis"_a)
      .def("contiguous", &QuantizedTensor::contiguous, WithoutGil())
      .def(
          "to",
          [](Self self, nb::handle device) {
            const Device place = to_device(device);
            return without_gil([&] { return self.to(place); });
          },
          "device"_a)
      .def(
          "dequantize",
          [](Self self, nb::handle dtype, const Tensor* out) {
            const DType wanted = dtype_or_f32(dtype);
            return without_gil([&] { return self.dequantize(wanted, {or_undefined(out)}); });
          },
          "dtype"_a = nb::none(), nb::kw_only(), "out"_a = nb::none());
}

}  // namespace

void bind_quantized(nb::module_& module) {
  QuantizedClass type(module, "QuantizedTensor");
  bind_class(type);
  bind_indexing(type);
  module.def(
      "quantize",
      [](const Tensor& input, std::string_view format) {
        return quantize(input, parse_quant_format(format));
      },
      "input"_a, "format"_a, WithoutGil());
  module.def(
      "linear",
      [](const Tensor& input, const QuantizedTensor& weight, const Tensor* bias, bool exact,
         const Tensor* out) {
        return linear(input, weight, or_undefined(bias), {exact, or_undefined(out)});
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "exact"_a = false,
      "out"_a = nb::none(), WithoutGil());
  module.def(
      "index_select",
      [](const QuantizedTensor& input, std::int64_t axis, const Tensor& indices, nb::handle dtype,
         const Tensor* out) {
        const QuantizedSelectOptions options{dtype_or_f32(dtype), or_undefined(out)};
        return without_gil([&] { return index_select(input, axis, indices, options); });
      },
      "input"_a, "axis"_a, "indices"_a, nb::kw_only(), "dtype"_a = nb::none(),
      "out"_a = nb::none());
}

}  // namespace tenon::python
