// What tenon/_checkpoint.py builds `Checkpoint` and `load` from.
#include "tenon/io/checkpoint.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "metadata.hpp"
#include "progress.hpp"
#include "tenon/text.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

/// From (axis, start, stop, step).
std::vector<Slice> to_slices(nb::handle tuples) {
  std::vector<Slice> slices;
  for (const nb::handle each : tuples) {
    const Shape numbers = to_shape(each);
    if (numbers.size() != 4) throw nb::value_error("a slice has four numbers");
    slices.push_back({numbers[0], numbers[1], numbers[2], numbers[3]});
  }
  return slices;
}

template <class Read>
auto read_with(LoadOptions options, nb::handle report, Read read) {
  return interruptibly(report, [&](const ProgressCallback& progress) {
    options.progress = progress;
    return read(options);
  });
}

nb::tuple read_all_parts(const Checkpoint& checkpoint, const LoadOptions& options,
                         nb::handle report) {
  const Weights weights = read_with(
      options, report, [&](const LoadOptions& given) { return checkpoint.read_all(given); });
  nb::dict tensors;
  for (const auto& [name, tensor] : weights) tensors[nb::cast(name)] = tensor;
  for (const auto& [name, tensor] : weights.quantized()) tensors[nb::cast(name)] = tensor;
  OpaqueMap opaque;
  for (const auto& [name, each] : weights.opaque()) {
    opaque[name] = {static_cast<int>(each.format), each.stored_dtype, each.shape.to_vector(),
                    each.bytes, each.column_major};
  }
  return nb::make_tuple(tensors, opaque);
}

template <class Enum>
std::optional<std::string_view> name_if(const std::optional<Enum>& value) {
  if (!value) return {};
  return name_of(*value);
}

void bind_records(nb::module_& module) {
  using Entry = const TensorEntry&;
  nb::class_<TensorEntry>(module, "TensorEntry")
      .def_ro("name", &TensorEntry::name)
      .def_prop_ro("dtype", [](Entry self) { return name_if(self.dtype); })
      .def_ro("stored_dtype", &TensorEntry::stored_dtype)
      .def_prop_ro("quant_format", [](Entry self) { return name_if(self.quant_format); })
      .def_prop_ro("shape", [](Entry self) { return to_python(self.shape); })
      .def_ro("file", &TensorEntry::file)
      .def_ro("offset", &TensorEntry::offset)
      .def_ro("bytes", &TensorEntry::bytes)
      .def("__repr__", [](Entry self) {
        return "TensorEntry(" + quote(self.name) + ", " + quote(self.stored_dtype) + ", " +
               to_string(self.shape) + ")";
      });
  using Statistics = const TensorStatistics&;
  nb::class_<TensorStatistics>(module, "TensorStatistics")
      .def_prop_ro("min", [](Statistics self) { return static_cast<double>(self.min); })
      .def_prop_ro("max", [](Statistics self) { return static_cast<double>(self.max); })
      .def_ro("nan_count", &TensorStatistics::nan_count);
  nb::class_<LoadOptions>(module, "_LoadOptions")
      .def(
          "__init__",
          [](LoadOptions* self, nb::handle device, nb::handle dtype, std::vector<std::string> keep,
             bool map, bool allow_overflow, bool dequantize) {
            new (self) LoadOptions{.device = to_device(device),
                                   .dtype = to_dtype(dtype),
                                   .keep = std::move(keep),
                                   .map = map,
                                   .allow_overflow = allow_overflow,
                                   .dequantize = dequantize};
          },
          "device"_a.none(), "dtype"_a.none(), "keep"_a, "map"_a, "allow_overflow"_a,
          "dequantize"_a);
}

void bind_reading(nb::class_<Checkpoint>& type) {
  using Self = const Checkpoint&;
  type.def("read_all", read_all_parts, "options"_a, "progress"_a.none())
      .def(
          "read",
          [](Self self, std::string_view name, nb::handle tuples, bool is_quantized,
             const LoadOptions& options, nb::handle report) {
            const std::vector<Slice> slices = to_slices(tuples);
            const auto plain = [&](const auto& given) {
              return self.read_slice(name, slices, given);
            };
            const auto blocks = [&](const auto& given) {
              return self.read_quantized(name, slices, given);
            };
            return is_quantized ? nb::cast(read_with(options, report, blocks))
                                : nb::cast(read_with(options, report, plain));
          },
          "name"_a, "slices"_a, "is_quantized"_a, "options"_a, "progress"_a.none())
      .def("read_into",
           [](Self self, std::string_view name, const Tensor& destination, nb::handle tuples) {
             const std::vector<Slice> slices = to_slices(tuples);
             without_gil([&] { self.read_into(name, destination, slices); });
           })
      .def(
          "statistics",
          [](Self self, nb::handle report) {
            return interruptibly(report, [&](const ProgressCallback& progress) {
              return self.statistics(progress);
            });
          },
          "progress"_a.none());
}

}  // namespace

void bind_checkpoint(nb::module_& module) {
  bind_records(module);
  using Self = const Checkpoint&;
  nb::class_<Checkpoint> type(module, "_Checkpoint");
  type.def(nb::init<const std::filesystem::path&>(), WithoutGil())
      .def_static(
          "from_bytes",
          [](const nb::bytes& data) {
            const std::span bytes(static_cast<const std::byte*>(data.data()), data.size());
            return without_gil([&] { return Checkpoint(bytes); });
          },
          nb::keep_alive<0, 1>())
      .def("format", [](Self self) { return static_cast<int>(self.format()); })
      .def("files", &Checkpoint::files)
      .def("entries", &Checkpoint::entries, nb::rv_policy::copy)
      .def("find", &Checkpoint::find, nb::rv_policy::copy)
      .def("metadata",
           [](Self self) { return metadata_of(self.metadata(), self.typed_metadata()); });
  bind_reading(type);
  module.def(
      "_suggest_name",
      [](std::string_view missing, const std::vector<std::string_view>& names) {
        return detail::suggest_name(missing, names);
      },
      "missing"_a, "names"_a);
}

}  // namespace tenon::python
