#include "values.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>

#include "tenon/text.hpp"

namespace tenon::python {
namespace {

/// Valid while `text` is.
std::string_view view_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* const characters = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (characters == nullptr) throw nb::python_error();
  return {characters, static_cast<std::size_t>(size)};
}

nb::str dtype_name(nb::handle dtype) {
  if (PyUnicode_Check(dtype.ptr())) return nb::borrow<nb::str>(dtype);
  if (dtype.is_type()) return nb::str(nb::object(dtype.attr("__name__")));
  return nb::str(dtype);
}

std::optional<Scalar> try_builtin_scalar(PyObject* number) {
  if (PyFloat_Check(number)) return PyFloat_AS_DOUBLE(number);
  if (PyBool_Check(number)) return number == Py_True;
  if (PyComplex_Check(number)) {
    return std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  }
  if (!PyLong_Check(number)) return {};
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow == 0) return value;
  const std::uint64_t large = PyLong_AsUnsignedLongLong(number);
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  throw std::overflow_error("the integer does not fit in 64 bits; pass it as a float");
}

}  // namespace

bool is_brief(std::span<const Tensor* const> operands) {
  constexpr std::int64_t max_elements = 4096;
  const Tensor* first = nullptr;
  std::int64_t elements = 1;
  for (const Tensor* const operand : operands) {
    if (operand == nullptr) continue;
    if (!detail::never_waits(*operand)) return false;
    if (first != nullptr && operand->shape() == first->shape()) continue;
    if (first == nullptr) first = operand;
    // An empty tensor may have a large result, as its sum along the empty axis is.
    const std::int64_t count = operand->numel();
    if (count == 0 || count > max_elements || (elements *= count) > max_elements) return false;
  }
  return true;
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void refuse_type(const char* expected, nb::handle given) {
  PyErr_Format(PyExc_TypeError, "expected %s, not %s", expected, Py_TYPE(given.ptr())->tp_name);
  throw nb::python_error();
}

std::optional<DType> try_dtype(nb::handle dtype) {
  // Guarded by the GIL. It spares `to("cpu")` an exception in each call.
  static auto& answers = *new std::map<std::string, std::optional<DType>, std::less<>>;
  const nb::str name = dtype_name(dtype);
  const std::string_view text = view_of(name);
  if (const auto found = answers.find(text); found != answers.end()) return found->second;
  try {
    return answers[std::string(text)] = parse_dtype(text);
  } catch (const std::invalid_argument&) {
    return answers[std::string(text)] = std::nullopt;
  }
}

std::optional<DType> to_dtype(nb::handle dtype) {
  if (dtype.is_none()) return {};
  if (PyLong_Check(dtype.ptr())) {
    refuse_type("a dtype (a shape is one tuple, as in zeros((2, 3)))", dtype);
  }
  const std::optional<DType> known = try_dtype(dtype);
  return known ? *known : parse_dtype(view_of(dtype_name(dtype)));  // Which throws.
}

Device to_device(nb::handle device) {
  if (device.is_none()) return {};
  if (const auto* const known = instance_of<Device>(device)) return *known;
  const nb::str name(device);
  const std::string_view text = view_of(name);
  return without_gil([&] { return tenon::device(text); });  // It may start a driver.
}

std::int64_t to_integer(nb::handle integer) {
  const std::int64_t value = PyLong_AsLongLong(integer.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Shape to_shape(nb::handle integers) {
  if (PySequence_Check(integers.ptr()) == 0) return {to_integer(integers)};
  const auto items = nb::borrow<nb::tuple>(checked(PySequence_Tuple(integers.ptr())));
  std::vector<std::int64_t> values;
  values.reserve(items.size());
  for (const nb::handle each : items) values.push_back(to_integer(each));
  return values;
}

std::size_t position_among(const char* what, std::string_view name,
                           std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  std::string text = std::string("the ") + what + " is " + quote(name) + ", and must be one of";
  for (const std::string_view each : names) text += " " + quote(each);
  throw std::invalid_argument(text);
}

std::optional<Scalar> try_scalar(nb::handle number) {
  if (const std::optional<Scalar> value = try_builtin_scalar(number.ptr())) return value;
  // An array has `item` too, and is no number even if it has one element.
  if (!nb::hasattr(number, "item") || nb::hasattr(number, "__dlpack__")) return {};
  return try_builtin_scalar(number.attr("item")().ptr());
}

Scalar to_scalar(nb::handle number) {
  if (const std::optional<Scalar> value = try_scalar(number)) return *value;
  refuse_type("a number", number);
}

nb::object to_python(Tensor&& tensor) {
  nb::object instance = nb::inst_alloc(class_of<Tensor>());
  new (nb::inst_ptr<Tensor>(instance)) Tensor(std::move(tensor));
  nb::inst_mark_ready(instance);
  return instance;
}

nb::object to_python(Scalar value) {
  const DType dtype = value.dtype();
  if (dtype == DType::boolean) return nb::bool_(value.to<bool>());
  if (dtype == DType::u64) return nb::int_(value.bits());
  if (is_integer(dtype)) return nb::int_(value.to<std::int64_t>());
  const auto number = value.to<std::complex<double>>();
  if (!is_complex(dtype)) return nb::float_(number.real());
  return checked(PyComplex_FromDoubles(number.real(), number.imag()));
}

nb::object to_python(const Shape& shape) {
  nb::object tuple = checked(PyTuple_New(std::ssize(shape)));
  for (Py_ssize_t axis = 0; axis < std::ssize(shape); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, checked(PyLong_FromLongLong(shape[axis])).release().ptr());
  }
  return tuple;
}

}  // namespace tenon::python
