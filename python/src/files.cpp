// What tenon/_files.py builds `save` and `convert` from.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "metadata.hpp"
#include "progress.hpp"
#include "tenon/io.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

void save_parts(const std::filesystem::path& path, const nb::dict& tensors,
                const nb::dict& metadata, const OpaqueMap& opaque,
                std::optional<std::uint64_t> max_shard_bytes, bool force, nb::handle report) {
  Weights weights;
  for (const auto [name, tensor] : tensors) {
    if (const auto* const plain = instance_of<Tensor>(tensor)) {
      weights.set(nb::cast<std::string>(name), *plain);
    } else {
      weights.set_quantized(nb::cast<std::string>(name), nb::cast<QuantizedTensor>(tensor));
    }
  }
  for (const auto& [name, fields] : opaque) {
    const auto& [format, stored_dtype, shape, bytes, column_major] = fields;
    weights.set_opaque(name,
                       {static_cast<FileFormat>(format), stored_dtype, shape, bytes, column_major});
  }
  set_metadata(weights, metadata);
  Device().synchronize();  // Throws while recording, which the thread that saves cannot tell.
  interruptibly(report, [&](const ProgressCallback& progress) {
    save(path, weights, {max_shard_bytes, force, progress});
  });
}

ConvertReport convert_file(const std::filesystem::path& input, const std::filesystem::path& output,
                           nb::handle dtype, std::vector<std::string> keep,
                           const std::optional<std::string>& quantize, bool dequantize,
                           bool allow_overflow, std::optional<std::uint64_t> max_shard_bytes,
                           bool force, nb::handle device, nb::handle report) {
  ConvertOptions options{.device = to_device(device),
                         .dtype = to_dtype(dtype),
                         .keep = std::move(keep),
                         .allow_overflow = allow_overflow,
                         .max_shard_bytes = max_shard_bytes,
                         .force = force,
                         .dequantize = dequantize};
  if (quantize) options.quantize = parse_quant_format(*quantize);
  return interruptibly(report, [&](const ProgressCallback& progress) {
    options.progress = progress;
    return convert(input, output, options);
  });
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<ConvertReport>(module, "ConvertReport")
      .def_ro("written", &ConvertReport::written)
      .def_ro("tensors", &ConvertReport::tensors)
      .def_ro("converted", &ConvertReport::converted)
      .def_ro("input_bytes", &ConvertReport::input_bytes)
      .def_ro("output_bytes", &ConvertReport::output_bytes)
      .def_ro("shards", &ConvertReport::shards)
      .def_ro("unmatched_keep", &ConvertReport::unmatched_keep)
      .def_ro("dropped_metadata", &ConvertReport::dropped_metadata)
      .def_ro("side_files", &ConvertReport::side_files)
      .def_ro("skipped_files", &ConvertReport::skipped_files)
      .def_prop_ro("quantize", [](const ConvertReport& self) {
        const ConvertReport::QuantizeCounts& counts = self.quantize;
        return std::map<std::string, std::size_t>{{"quantized", counts.quantized},
                                                  {"vectors", counts.vectors},
                                                  {"kept", counts.kept},
                                                  {"partial_blocks", counts.partial_blocks},
                                                  {"not_floats", counts.not_floats}};
      });
  module.def("_convert", convert_file, "input"_a, "output"_a, "dtype"_a.none(), "keep"_a,
             "quantize"_a.none(), "dequantize"_a, "allow_overflow"_a, "max_shard_bytes"_a.none(),
             "force"_a, "device"_a.none(), "progress"_a.none());
  module.def("_save", save_parts, "path"_a, "tensors"_a, "metadata"_a, "opaque"_a,
             "max_shard_bytes"_a.none(), "force"_a, "progress"_a.none());
}

}  // namespace tenon::python
