// The array API standard's protocol around tenon/dlpack.hpp.
#include "tenon/dlpack.hpp"

#include "values.hpp"

namespace tenon::python {
namespace {

template <class Managed>
constexpr bool is_versioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <class Managed>
constexpr const char* fresh_name = is_versioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* used_name =
    is_versioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

/// The protocol's own exception for a tensor that cannot be exchanged.
template <class Exchange>
auto or_buffer_error(const Exchange& exchange) {
  try {
    return exchange();
  } catch (const std::invalid_argument& error) {
    throw nb::buffer_error(error.what());
  }
}

/// Null if `capsule` has no such tensor, or a consumer has taken it.
template <class Managed>
Managed* contents_of(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, fresh_name<Managed>) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, fresh_name<Managed>));
}

template <class Managed>
nb::object make_capsule(const Tensor& tensor, const Stream& stream, bool is_copy) {
  Managed* const managed = without_gil([&] { return to_dlpack<Managed>(tensor, stream); });
  if constexpr (is_versioned<Managed>) {
    if (is_copy) managed->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
  }
  PyObject* const capsule = PyCapsule_New(managed, fresh_name<Managed>, [](PyObject* self) {
    const nb::error_scope kept;  // The last release may run another library's Python code.
    if (auto* const unused = contents_of<Managed>(self)) unused->deleter(unused);
  });
  if (capsule != nullptr) return nb::steal(capsule);
  managed->deleter(managed);
  throw nb::python_error();
}

/// Undefined where the host is to wait instead.
Stream consumer_stream(Device device, std::optional<std::int64_t> number) {
  constexpr std::int64_t unordered = -1;
  constexpr std::int64_t per_thread = 2;
  if (number == unordered) return Stream::current(device);
  if (!number) return {};
  if (device.backend() != "cuda" || *number <= 0) {
    throw nb::value_error("stream must be None, -1, or for a cuda tensor the consumer's stream");
  }
  if (number == per_thread) return {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): so the protocol passes it.
  return Stream::borrow(device, reinterpret_cast<void*>(*number));
}

Device to_dl_device(nb::handle pair) {
  const Shape numbers = to_shape(pair);
  if (numbers.size() != 2) refuse_type("a DLPack device type and index", pair);
  if (!std::in_range<std::uint8_t>(numbers[0]) || !std::in_range<std::int32_t>(numbers[1])) {
    throw nb::buffer_error(("there is no DLPack device " + to_string(numbers)).c_str());
  }
  const DLDevice place{static_cast<DLDeviceType>(numbers[0]),
                       static_cast<std::int32_t>(numbers[1])};
  try {
    return without_gil([&] { return from_dlpack(place); });
  } catch (const std::runtime_error& absent) {
    throw nb::buffer_error(absent.what());
  }
}

/// Null if the tensor can be shared as it is.
const char* reason_to_copy(const Tensor& tensor, Device device, bool has_flags) {
  if (device != tensor.device()) return "it is on another device";
  // PyTorch ignores the read-only flag, and its first write would end the process.
  if (is_write_protected(tensor)) return "it is mapped from a file";
  if (tensor.is_read_only() && !has_flags) return "it is read-only, which needs DLPack 1.0";
  if (is_packed(tensor.dtype()) && tensor.offset() % 2 != 0) return "it starts inside a byte";
  return nullptr;
}

nb::object export_tensor(const Tensor& tensor, std::optional<std::int64_t> stream,
                         nb::handle max_version, nb::handle dl_device, std::optional<bool> copy) {
  const bool has_flags = !max_version.is_none() && to_integer(nb::object(max_version[0])) >= 1;
  const Device device = dl_device.is_none() ? tensor.device() : to_dl_device(dl_device);
  const char* const reason = reason_to_copy(tensor, device, has_flags);
  if (reason != nullptr && copy == false) {
    throw std::invalid_argument(describe(tensor.dtype(), tensor.shape()) +
                                " can be exported only as a copy: " + reason);
  }
  const bool is_copy = reason != nullptr || copy == true;
  const Tensor exported = !is_copy ? tensor : without_gil([&] {
    return device == tensor.device() ? tensor.clone() : tensor.to(device);
  });
  const Stream consumer = consumer_stream(device, stream);
  return has_flags ? make_capsule<DLManagedTensorVersioned>(exported, consumer, is_copy)
                   : make_capsule<DLManagedTensor>(exported, consumer, is_copy);
}

template <class Managed>
Tensor try_take(nb::handle capsule, const Stream& stream) {
  auto* const managed = contents_of<Managed>(capsule.ptr());
  if (managed == nullptr) return {};
  PyCapsule_SetName(capsule.ptr(), used_name<Managed>);
  return from_dlpack(managed, stream);
}

Tensor take_capsule(nb::handle capsule, const Stream& stream) {
  Tensor tensor = try_take<DLManagedTensorVersioned>(capsule, stream);
  if (!tensor.defined()) tensor = try_take<DLManagedTensor>(capsule, stream);
  if (!tensor.defined()) throw nb::value_error("the capsule is not DLPack's, or has been used");
  return tensor;
}

/// The arguments of every import. They are made once, for speed.
struct Request {
  nb::object method = nb::steal(PyUnicode_InternFromString("__dlpack__"));
  nb::object device_method = nb::steal(PyUnicode_InternFromString("__dlpack_device__"));
  nb::object is_negated = nb::steal(PyUnicode_InternFromString("is_neg"));
  nb::object keywords = nb::make_tuple(nb::steal(PyUnicode_InternFromString("stream")),
                                       nb::steal(PyUnicode_InternFromString("max_version")));
  nb::object version = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
};

nb::object ask_for_capsule(const Request& request, nb::handle source, nb::handle stream) {
  PyObject* const arguments[] = {source.ptr(), stream.ptr(), request.version.ptr()};
  if (PyObject* const capsule =
          PyObject_VectorcallMethod(request.method.ptr(), arguments, 1, request.keywords.ptr())) {
    return nb::steal(capsule);
  }
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  return source.attr(request.method)("stream"_a = stream);  // A producer from before DLPack 1.0.
}

Tensor import_tensor(nb::handle source) {
  static const Request& request = *new Request;
  if (const auto* const own = instance_of<Tensor>(source)) return *own;
  if (PyCapsule_CheckExact(source.ptr())) return take_capsule(source, {});
  if (!nb::hasattr(source, request.method)) refuse_type("an array that has __dlpack__", source);
  // PyTorch negates some views lazily, and exports their elements without the sign.
  if (nb::hasattr(source, request.is_negated) && nb::bool_(source.attr(request.is_negated)())) {
    throw nb::buffer_error("the tensor has PyTorch's negative bit set, so it cannot be shared");
  }
  const nb::object place = source.attr(request.device_method)();
  const std::int64_t kind = to_integer(nb::object(place[0]));
  if (kind != kDLCUDA && kind != kDLCUDAManaged) {
    return take_capsule(ask_for_capsule(request, source, nb::none()), {});
  }
  // The producer orders this stream after its own work.
  const Stream stream = Stream::current(to_dl_device(place));
  const nb::int_ number(reinterpret_cast<std::uintptr_t>(stream.native_handle()));
  return take_capsule(ask_for_capsule(request, source, number), stream);
}

}  // namespace

void bind_dlpack(nb::module_& module, TensorClass& type) {
  module.def(
      "_from_dlpack",
      [](nb::handle source) { return or_buffer_error([&] { return import_tensor(source); }); },
      "source"_a);
  type.def(
      "__dlpack__",
      [](const Tensor& self, std::optional<std::int64_t> stream, nb::handle max_version,
         nb::handle dl_device, std::optional<bool> copy) {
        return or_buffer_error(
            [&] { return export_tensor(self, stream, max_version, dl_device, copy); });
      },
      nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
      "dl_device"_a = nb::none(), "copy"_a = nb::none());
  type.def("__dlpack_device__", [](const Tensor& self) {
    const DLDevice place = or_buffer_error([&] { return dlpack_device(self.device()); });
    return to_python(Shape{place.device_type, place.device_id});
  });
}

}  // namespace tenon::python
