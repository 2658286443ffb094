// Python's subscripts, as chains of views.
#include <span>
#include <stdexcept>

#include "tenon/copy.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

std::string text_of(const Tensor& tensor) { return describe(tensor.dtype(), tensor.shape()); }
std::string text_of(const QuantizedTensor& tensor) { return to_string(tensor); }

template <class T>
T select_or_raise(const T& tensor, std::int64_t axis, nb::handle index) {
  // NumPy takes a bool as a mask, and an array as a list. A tensor's `__index__` refuses both.
  if (PyBool_Check(index.ptr()) || PyIndex_Check(index.ptr()) == 0 ||
      (PySequence_Check(index.ptr()) != 0 && instance_of<Tensor>(index) == nullptr)) {
    refuse_type("an integer, a slice, None or ... (for a tensor of indices, see index_select)",
                index);
  }
  const Py_ssize_t position = PyNumber_AsSsize_t(index.ptr(), PyExc_IndexError);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  try {
    return tensor.select(axis, position);
  } catch (const std::invalid_argument& error) {
    throw nb::index_error(error.what());
  }
}

template <class T>
T subscript(const T& tensor, nb::handle index) {
  PyObject* const whole = index.ptr();
  const std::span<PyObject* const> parts =
      PyTuple_Check(whole)
          ? std::span<PyObject* const>(PySequence_Fast_ITEMS(whole), PyTuple_GET_SIZE(whole))
          : std::span(&whole, 1);
  int unnamed_axes = tensor.rank();
  int ellipses = 0;
  for (const PyObject* const part : parts) {
    ellipses += part == Py_Ellipsis ? 1 : 0;
    unnamed_axes -= part != Py_Ellipsis && part != Py_None ? 1 : 0;
  }
  if (ellipses > 1) throw nb::index_error("an index has at most one ellipsis");
  if (unnamed_axes < 0) {
    throw nb::index_error(("too many indices for " + text_of(tensor)).c_str());
  }

  T view = tensor;
  std::int64_t axis = 0;
  for (PyObject* const part : parts) {
    if (part == Py_Ellipsis) {
      axis += unnamed_axes;
    } else if (part == Py_None) {
      view = view.unsqueeze(axis++);
    } else if (PySlice_Check(part)) {
      Py_ssize_t start = 0;
      Py_ssize_t stop = 0;
      Py_ssize_t step = 0;
      if (PySlice_Unpack(part, &start, &stop, &step) != 0) throw nb::python_error();
      view = view.slice(axis++, start, stop, step);
    } else {
      view = select_or_raise(view, axis, part);
    }
  }
  return view;
}

void assign(const Tensor& tensor, nb::handle index, nb::handle value) {
  const Tensor view = subscript(tensor, index);
  if (const auto* const source = instance_of<Tensor>(value)) {
    return without_gil([&] { copy(source->broadcast_to(view.shape()), view); });
  }
  const std::optional<Scalar> number = try_scalar(value);
  if (!number) refuse_type("a tenon.Tensor or a number", value);
  without_gil([&] { fill(view, *number); });
}

template <class T>
std::int64_t length_of(const T& tensor) {
  if (tensor.rank() == 0) throw nb::type_error("a tensor with no axes has no length");
  return tensor.size(0);
}

template <class T>
void bind_sequence(nb::class_<T>& type) {
  type.def("__getitem__", subscript<T>, "index"_a.none())
      .def("__len__", length_of<T>)
      .def("__iter__", [](nb::pointer_and_handle<T> self) {
        length_of(*self.p);  // Python would take a scalar for an empty sequence.
        return nb::steal(PySeqIter_New(self.h.ptr()));
      });
}

}  // namespace

void bind_indexing(TensorClass& type) {
  bind_sequence(type);
  type.def("__setitem__", assign, "index"_a.none(), "value"_a);
}

void bind_indexing(QuantizedClass& type) { bind_sequence(type); }

}  // namespace tenon::python
