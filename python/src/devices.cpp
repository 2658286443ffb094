#include <nanobind/stl/filesystem.h>

#include "tenon/log.hpp"
#include "tenon/registry.hpp"
#include "tenon/text.hpp"
#include "values.hpp"

namespace tenon::python {

namespace {

std::uint64_t count_fallbacks(const Device& device, std::optional<std::string_view> kind) {
  if (!kind) return device.fallback_count();
  std::vector<std::string_view> names(fallback_kinds);
  for (int i = 0; i < fallback_kinds; ++i) names[i] = name_of(static_cast<Fallback>(i));
  return device.fallback_count(static_cast<Fallback>(position_among("kind", *kind, names)));
}

}  // namespace

void bind_devices(nb::module_& module) {
  nb::class_<MemoryUsage>(module, "MemoryUsage")
      .def_ro("reserved_bytes", &MemoryUsage::reserved_bytes)
      .def_ro("cached_bytes", &MemoryUsage::cached_bytes)
      .def("__repr__", [](const MemoryUsage& self) {
        return "MemoryUsage(reserved_bytes=" + std::to_string(self.reserved_bytes) +
               ", cached_bytes=" + std::to_string(self.cached_bytes) + ")";
      });
  nb::class_<Device>(module, "Device")
      .def_prop_ro("name", &Device::name)
      .def_prop_ro("backend", &Device::backend)
      .def_prop_ro("index", &Device::index)
      .def_prop_ro("description", [](const Device& self) { return self.properties().description; })
      .def_prop_ro("kind", [](const Device& self) { return name_of(self.properties().kind); })
      .def_prop_ro("instruction_set",
                   [](const Device& self) { return self.properties().instruction_set; })
      .def_prop_ro("memory_bytes",
                   [](const Device& self) { return self.properties().memory_bytes; })
      .def_prop_ro("compute_units",
                   [](const Device& self) { return self.properties().compute_units; })
      .def(
          "handles_natively",
          [](const Device& self, nb::handle dtype) {
            return self.handles_natively(to_dtype(dtype).value_or(DType::f32));
          },
          "dtype"_a)
      .def("synchronize", &Device::synchronize, WithoutGil())
      .def("fallback_count", count_fallbacks, "kind"_a = nb::none())
      .def("is_strict", &Device::is_strict)
      .def("set_strict", &Device::set_strict, "strict"_a)
      .def("set_memory_limit", &Device::set_memory_limit, "bytes"_a, WithoutGil())
      .def("set_cache_capacity", &Device::set_cache_capacity, "bytes"_a, WithoutGil())
      .def("release_cached", &Device::release_cached, WithoutGil())
      .def("memory_usage", &Device::memory_usage, WithoutGil())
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
  module.def(
      "set_log_level",
      [](std::string_view level) {
        set_log_level(
            to_enum<LogLevel>("level", level, {"trace", "debug", "info", "warn", "error", "off"}));
      },
      "level"_a);
  module.def("release_cached", release_cached, WithoutGil());
  module.def(
      "add_plugin_folder",
      [](const std::filesystem::path& folder) {
        DeviceRegistry::instance().add_plugin_folder(folder);
      },
      "folder"_a, WithoutGil());
}

}  // namespace tenon::python
