// Streams and events. `with stream:` stands for C++'s `StreamScope` and `.stream`.
#include <algorithm>
#include <memory>
#include <stdexcept>

#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

struct OpenScope {
  OpenScope(const Stream& entered, OpenScope* earlier)
      : stream(entered), scope(entered), outer(earlier) {}

  Stream stream;
  StreamScope scope;
  OpenScope* outer;
};

/// Owns the thread's open `with` blocks, innermost first.
thread_local OpenScope* innermost_block = nullptr;

void enter_scope(const Stream& stream) { innermost_block = new OpenScope(stream, innermost_block); }

/// Scopes must end in reverse order, and a generator's `with` blocks need not. So those inside this
/// one are ended too, and entered again.
void leave_scope(const Stream& stream) {
  std::vector<Stream> inner;
  const OpenScope* own = innermost_block;
  for (; own != nullptr && own->stream != stream; own = own->outer) inner.push_back(own->stream);
  if (own == nullptr) throw std::runtime_error("this thread is in no `with` block of the stream");
  for (const OpenScope* const end = own->outer; innermost_block != end;) {
    delete std::exchange(innermost_block, innermost_block->outer);
  }
  std::for_each(inner.rbegin(), inner.rend(), enter_scope);
}

std::optional<std::uintptr_t> to_address(void* handle) {
  if (handle == nullptr) return {};
  return reinterpret_cast<std::uintptr_t>(handle);
}

void bind_event(nb::module_& module) {
  nb::class_<Event>(module, "Event")
      .def_prop_ro("native_handle",
                   [](const Event& self) { return to_address(self.native_handle()); })
      .def("wait", &Event::wait, WithoutGil())
      .def("done", &Event::done, WithoutGil())
      .def("seconds_since", &Event::seconds_since, "earlier"_a, WithoutGil());
}

void bind_stream(nb::module_& module) {
  nb::class_<Stream>(module, "Stream")
      .def(
          "__init__",
          [](Stream* self, nb::handle device) {
            const Device place = to_device(device);
            new (self) Stream(without_gil([&] { return Stream(place); }));
          },
          "device"_a)
      .def_static(
          "current", [](nb::handle device) { return Stream::current(to_device(device)); },
          "device"_a)
      .def_static(
          "default_of", [](nb::handle device) { return Stream::default_of(to_device(device)); },
          "device"_a)
      .def_static(
          "borrow",
          [](nb::handle device, std::uintptr_t handle) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has it as a number.
            return Stream::borrow(to_device(device), reinterpret_cast<void*>(handle));
          },
          "device"_a, "native_handle"_a)
      .def_prop_ro("device", &Stream::device)
      .def_prop_ro("native_handle",
                   [](const Stream& self) { return to_address(self.native_handle()); })
      .def("synchronize", &Stream::synchronize, WithoutGil())
      .def(
          "record", [](const Stream& self, bool timed) { return self.record({timed}); },
          nb::kw_only(), "timed"_a = false, WithoutGil())
      .def("wait", &Stream::wait, "event"_a, WithoutGil())
      .def("__enter__",
           [](nb::pointer_and_handle<Stream> self) {
             enter_scope(*self.p);
             return nb::borrow(self.h);
           })
      .def("__exit__", [](const Stream& self, const nb::args& /*error*/) { leave_scope(self); })
      .def("__hash__",
           [](const Stream& self) { return std::hash<const void*>()(&self.timeline()); })
      .def(
          "__eq__", [](const Stream& self, const Stream& other) { return self == other; },
          nb::is_operator());
}

}  // namespace

void bind_streams(nb::module_& module, TensorClass& type) {
  bind_event(module);
  bind_stream(module);
  module.def(
      "copy_async",
      [](const Tensor& source, const Tensor& destination, bool clamp) {
        return copy_async(source, destination, {}, {.clamp = clamp});
      },
      "source"_a, "destination"_a, nb::kw_only(), "clamp"_a = false, WithoutGil());
  type.def(
      "pin_memory",
      [](const Tensor& self, nb::handle device) {
        const Device place = to_device(device);
        return without_gil([&] {
          Tensor pinned = empty(self.shape(), self.dtype(), Device(),
                                place.memory_resource(MemoryKind::pinned));
          copy(self, pinned);
          return pinned;
        });
      },
      "device"_a);
}

}  // namespace tenon::python
