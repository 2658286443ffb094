#include "tenon/profile.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace tenon::python {

void bind_profile(nb::module_& module) {
  nb::class_<OpProfile>(module, "OpProfile")
      .def_ro("op", &OpProfile::op)
      .def_ro("device", &OpProfile::device)
      .def_ro("calls", &OpProfile::calls)
      .def_ro("seconds", &OpProfile::seconds)
      .def_ro("bytes", &OpProfile::bytes)
      .def_ro("flops", &OpProfile::flops)
      .def_ro("fallbacks", &OpProfile::fallbacks)
      .def_ro("peak_bytes", &OpProfile::peak_bytes);
  nb::class_<Profiler>(module, "Profiler")
      .def(nb::init<>())
      .def("__enter__", [](nb::object self) { return self; })
      .def("__exit__", [](Profiler& self, const nb::args& /*exception*/) { self.stop(); })
      .def("stop", &Profiler::stop)
      .def("ops", &Profiler::ops, WithoutGil())
      .def("table", &Profiler::table, WithoutGil())
      .def(
          "save_trace",
          [](const Profiler& self, const std::filesystem::path& path) {
            self.save_trace(path.string());
          },
          nb::arg("path"), WithoutGil());
}

}  // namespace tenon::python
