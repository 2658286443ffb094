// A tensor's properties, views, copies and values.
#include <algorithm>

#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

Tensor on_cpu(const Tensor& tensor) {
  return without_gil([&] { return tensor.to(Device()); });
}

nb::object item_of(const Tensor& tensor) {
  // A tensor that is too large is refused before it is moved.
  return to_python(without_gil_if_long(
      {&tensor}, [&] { return tensor.numel() == 1 ? tensor.to(Device()).item() : tensor.item(); }));
}

/// Lets a tensor stand for an integer, as in a subscript or a `range`.
nb::object index_of(const Tensor& tensor) {
  if (tensor.rank() == 0 && is_integer(tensor.dtype())) return item_of(tensor);
  const std::string text = "only an integer tensor with no axes is an index, and this is " +
                           describe(tensor.dtype(), tensor.shape()) +
                           "; for a tensor of indices, see index_select";
  throw nb::type_error(text.c_str());
}

nb::object nested_lists(const Tensor& tensor) {
  if (tensor.rank() == 0) return to_python(tensor.item());
  nb::list rows;
  for (std::int64_t i = 0; i < tensor.size(0); ++i) rows.append(nested_lists(tensor.select(0, i)));
  return rows;
}

Tensor move_to(const Tensor& tensor, nb::handle device, nb::handle dtype, bool clamp) {
  // As in C++, the only argument may be a dtype.
  if (dtype.is_none() && try_dtype(device)) std::swap(device, dtype);
  const Device place = device.is_none() ? tensor.device() : to_device(device);
  const DType type = to_dtype(dtype).value_or(tensor.dtype());
  const auto move = [&] { return tensor.to(place, type, {.clamp = clamp}); };
  return place == tensor.device() ? without_gil_if_long({&tensor}, move) : without_gil(move);
}

void bind_properties(TensorClass& type) {
  type.def_prop_ro("dtype", [](const Tensor& self) { return name_of(self.dtype()); })
      .def_prop_ro("device", &Tensor::device)
      .def_prop_ro("shape", [](const Tensor& self) { return to_python(self.shape()); })
      .def_prop_ro("strides", [](const Tensor& self) { return to_python(self.strides()); })
      .def_prop_ro("rank", &Tensor::rank)
      .def_prop_ro("ndim", &Tensor::rank)
      .def_prop_ro("offset", &Tensor::offset)
      .def_prop_rw("name", &Tensor::name, &Tensor::set_name)
      .def("size", &Tensor::size, "axis"_a)
      .def("numel", &Tensor::numel)
      .def("storage_bytes", &Tensor::storage_bytes)
      .def("is_contiguous", &Tensor::is_contiguous)
      .def("is_read_only", &Tensor::is_read_only)
      .def("shares_storage_with", &Tensor::shares_storage_with, "other"_a);
}

void bind_views(TensorClass& type) {
  using ByShape = Tensor (Tensor::*)(const Shape&) const;
  for (const auto& [name, method] : {std::pair<const char*, ByShape>{"permute", &Tensor::permute},
                                     {"view", &Tensor::view},
                                     {"broadcast_to", &Tensor::broadcast_to},
                                     {"flip", &Tensor::flip}}) {
    type.def(name, [method = method](const Tensor& self, const nb::args& integers) {
      return (self.*method)(spread_shape(integers));
    });
  }
  type.def("slice", &Tensor::slice, "axis"_a, "start"_a, "stop"_a, "step"_a = 1)
      .def("select", &Tensor::select, "axis"_a, "index"_a)
      .def("transpose", &Tensor::transpose, "first"_a = -2, "second"_a = -1)
      .def("unsqueeze", &Tensor::unsqueeze, "axis"_a)
      .def("read_only", &Tensor::read_only)
      .def("split", &Tensor::split, "size"_a, "axis"_a = 0)
      .def(
          "split_with_sizes",
          [](const Tensor& self, nb::handle sizes, std::int64_t axis) {
            return self.split_with_sizes(to_shape(sizes), axis);
          },
          "sizes"_a, "axis"_a = 0)
      .def(
          "squeeze",
          [](const Tensor& self, std::optional<std::int64_t> axis) {
            return axis ? self.squeeze(*axis) : self.squeeze();
          },
          "axis"_a = nb::none())
      .def(
          "bitcast",
          [](const Tensor& self, nb::handle dtype) {
            return self.bitcast(to_dtype(dtype).value_or(self.dtype()));
          },
          "dtype"_a);
}

void bind_values(TensorClass& type) {
  for (const auto& [name, builtin] : {std::pair{"__bool__", &PyBool_Type},
                                      {"__int__", &PyLong_Type},
                                      {"__float__", &PyFloat_Type}}) {
    type.def(name, [convert = nb::handle(builtin)](const Tensor& self) {
      return convert(item_of(self));
    });
  }
  type.def("item", item_of)
      .def("__index__", index_of)
      .def("tolist", [](const Tensor& self) { return nested_lists(on_cpu(self)); })
      .def(
          "__repr__", [](const Tensor& self) { return to_string(self); }, WithoutGil());
}

/// A pickle holds the values in row-major order, and the device's name.
nb::tuple pickled(const Tensor& tensor) {
  const Tensor flat = without_gil([&] {
    Tensor values = zeros(tensor.shape(), tensor.dtype());  // Half of a last byte may be unused.
    copy(tensor, values);
    return values;
  });
  return nb::make_tuple(nb::bytes(flat.bytes().data(), flat.bytes().size()), name_of(flat.dtype()),
                        to_python(flat.shape()), tensor.device().name());
}

void unpickle(Tensor& self, const nb::tuple& state) {
  if (state.size() != 4) throw nb::value_error("this is not the pickle of a tensor");
  const auto bytes = nb::cast<nb::bytes>(state[0]);
  const Tensor flat = empty(to_shape(state[2]), parse_dtype(nb::cast<std::string>(state[1])));
  if (bytes.size() != flat.storage_bytes()) throw nb::value_error("the pickle's size is wrong");
  std::copy_n(static_cast<const std::byte*>(bytes.data()), bytes.size(),
              flat.mutable_bytes().data());
  const Device device = to_device(state[3]);
  new (&self) Tensor(without_gil([&] { return flat.to(device); }));
}

}  // namespace

void bind_tensor(TensorClass& type) {
  bind_properties(type);
  bind_views(type);
  bind_values(type);
  type.def("to", move_to, "device"_a = nb::none(), "dtype"_a = nb::none(), nb::kw_only(),
           "clamp"_a = false)
      .def("contiguous", &Tensor::contiguous, WithoutGil())
      .def("clone", &Tensor::clone, WithoutGil())
      .def("__getstate__", pickled)
      .def("__setstate__", unpickle)
      .def("__copy__", &Tensor::clone, WithoutGil())
      .def("__deepcopy__",
           [](const Tensor& self, nb::handle /*memo*/) {
             return without_gil([&] { return self.clone(); });
           })
      .def("reshape", [](const Tensor& self, const nb::args& integers) {
        const Shape shape = spread_shape(integers);
        return without_gil([&] { return self.reshape(shape); });
      });
}

}  // namespace tenon::python
