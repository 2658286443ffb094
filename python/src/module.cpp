// The extension module tenon._core. Its types are in tenon/_core.pyi.
#include <system_error>

#include "bindings.hpp"
#include "tenon/io/progress.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::python {
namespace {

/// nanobind translates the other standard exceptions.
void translate_system_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::system_error& error) {
    // OSError picks the subclass for the code, such as FileNotFoundError.
    const nb::object arguments = nb::make_tuple(error.code().value(), error.what());
    PyErr_SetObject(PyExc_OSError, arguments.ptr());
  }
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);  // Tensors may outlive the interpreter.
  nb::register_exception_translator(translate_system_error);
  const nb::exception<DeviceLost> lost(module, "DeviceLostError", PyExc_RuntimeError);
  const nb::exception<Cancelled> cancelled(module, "CancelledError", PyExc_RuntimeError);
  module.attr("__version__") = TENON_VERSION;

  bind_devices(module);
  TensorClass type(module, "Tensor");
  bind_tensor(type);
  bind_indexing(type);
  bind_dlpack(module, type);
  bind_creation(module);
  bind_elementwise(module, type);
  bind_ops(module);
  bind_images(module);
  bind_shape_ops(module, type);
  bind_quantized(module);
  bind_record(module);
  bind_profile(module);
  bind_streams(module, type);
  bind_checkpoint(module);
  bind_files(module);
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_core, module) { tenon::python::bind(module); }  // NOLINT: the macro's own style.
