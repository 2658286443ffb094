#include "tenon/record.hpp"

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {

void bind_record(nb::module_& module) {
  nb::class_<Recording>(module, "Recording")
      .def_prop_ro("device", &Recording::device)
      .def(
          "replay", [](const Recording& self) { self.replay(); }, WithoutGil());
  module.def(
      "record",
      [](nb::handle device, const nb::callable& function) {
        const Device target = to_device(device);
        return without_gil([&] {
          return record(target, [&] {
            const nb::gil_scoped_acquire acquired;
            function();
          });
        });
      },
      nb::arg("device"), nb::arg("function"));
}

}  // namespace tenon::python
