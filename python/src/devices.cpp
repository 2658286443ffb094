#include <nanobind/stl/filesystem.h>

#include "tenon/registry.hpp"
#include "tenon/text.hpp"
#include "values.hpp"

namespace tenon::python {

void bind_devices(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def_prop_ro("name", &Device::name)
      .def_prop_ro("backend", &Device::backend)
      .def_prop_ro("index", &Device::index)
      .def_prop_ro("description", [](const Device& self) { return self.properties().description; })
      .def("synchronize", &Device::synchronize, WithoutGil())
      .def("fallback_count", [](const Device& self) { return self.fallback_count(); })
      .def("set_strict", &Device::set_strict, "strict"_a)
      .def("set_memory_limit", &Device::set_memory_limit, "bytes"_a, WithoutGil())
      .def("__str__", &Device::name)
      .def("__repr__",
           [](const Device& self) { return "tenon.device(" + quote(self.name()) + ")"; })
      .def("__getstate__", &Device::name)
      .def("__setstate__",
           [](Device& self, nb::handle name) { new (&self) Device(to_device(name)); })
      .def("__hash__", [](const Device& self) { return std::hash<std::string>()(self.name()); })
      .def(
          "__eq__", [](const Device& self, const Device& other) { return self == other; },
          nb::is_operator());

  module.def("device", to_device, "name"_a);
  module.def("devices", devices, WithoutGil());
  module.def(
      "device_count", [](const std::string& backend) { return device_count(backend); },
      nb::arg("backend"), WithoutGil());
  module.def("release_cached", release_cached, WithoutGil());
  module.def(
      "add_plugin_folder",
      [](const std::filesystem::path& folder) {
        DeviceRegistry::instance().add_plugin_folder(folder);
      },
      "folder"_a, WithoutGil());
}

}  // namespace tenon::python
