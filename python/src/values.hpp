// Python's values as Tenon's, and back. A value of the wrong type is a TypeError.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "bindings.hpp"

namespace tenon::python {

using nb::literals::operator""_a;  // NOLINT(misc-unused-using-decls): the includers use it.

/// Takes the result of a call to Python's C API, and throws if that has failed.
nb::object checked(PyObject* result);

[[noreturn]] void refuse_type(const char* expected, nb::handle given);

/// The class that `T` is bound as. nanobind would look it up in a hash table at each use.
template <class T>
nb::handle class_of() {
  static const nb::handle type = nb::type<T>();
  return type;
}

/// Null if `object` is something else.
template <class T>
const T* instance_of(nb::handle object) {
  if (object.type().is(class_of<T>()) && nb::inst_ready(object)) return nb::inst_ptr<T>(object);
  const T* instance = nullptr;
  return nb::try_cast(object, instance, false) ? instance : nullptr;
}

/// None is null.
using OptionalTensor = const Tensor*;

inline auto optional_argument(const char* name) { return nb::arg(name) = nb::none(); }

inline Tensor or_undefined(const Tensor* tensor) { return tensor != nullptr ? *tensor : Tensor(); }

/// From a name, or a dtype of NumPy or PyTorch. None gives nothing.
std::optional<DType> to_dtype(nb::handle dtype);

/// As `to_dtype`, but an unknown name gives nothing too.
std::optional<DType> try_dtype(nb::handle dtype);

/// From a device, or whatever prints as the name of one. None is the cpu.
Device to_device(nb::handle device);

std::int64_t to_integer(nb::handle integer);

/// From one integer, or a sequence of them.
Shape to_shape(nb::handle integers);

/// The position of `name` among `names`. Any other is a ValueError that lists them.
std::size_t position_among(const char* what, std::string_view name,
                           std::span<const std::string_view> names);

/// `names` are in the order of the enum's values.
template <class Enum>
Enum to_enum(const char* what, std::string_view name,
             std::initializer_list<std::string_view> names) {
  return static_cast<Enum>(position_among(what, name, {names.begin(), names.size()}));
}

/// Both `method(2, 3)` and `method((2, 3))` work.
inline Shape spread_shape(const nb::args& integers) {
  return to_shape(integers.size() == 1 ? nb::handle(integers[0]) : nb::handle(integers));
}

/// From a number of Python or NumPy, exactly: as bool, i64, u64, f64 or c128.
std::optional<Scalar> try_scalar(nb::handle number);
Scalar to_scalar(nb::handle number);

nb::object to_python(Tensor&& tensor);
nb::object to_python(Scalar value);
nb::object to_python(const Shape& shape);

}  // namespace tenon::python
