// What tenon/_files.py builds `load` and `save` from.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include "tenon/io.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

nb::tuple load_parts(const std::filesystem::path& path, nb::handle device, nb::handle dtype,
                     std::vector<std::string> keep, bool map) {
  const LoadOptions options{to_device(device), to_dtype(dtype), std::move(keep), map};
  Weights rest = without_gil([&] { return load(path, options); });
  const std::map<std::string, Tensor> tensors(rest.begin(), rest.end());
  for (const auto& [name, tensor] : tensors) rest.erase(name);
  return nb::make_tuple(tensors, std::exchange(rest.metadata(), {}), rest);
}

void save_parts(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                const Metadata& metadata, const Weights* opaque,
                std::optional<std::uint64_t> max_shard_bytes) {
  Weights weights = opaque != nullptr ? *opaque : Weights();
  for (const auto& [name, tensor] : tensors) weights.set(name, tensor);
  weights.metadata() = metadata;
  save(path, weights, {max_shard_bytes});
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<Weights>(module, "_OpaqueTensors").def("names", [](const Weights& self) {
    nb::list names;
    for (const auto& [name, tensor] : self.opaque()) names.append(name);
    return names;
  });
  module.def("_load", load_parts, "path"_a, "device"_a.none(), "dtype"_a.none(), "keep"_a, "map"_a);
  module.def("_save", save_parts, "path"_a, "tensors"_a, "metadata"_a, "opaque"_a.none(),
             "max_shard_bytes"_a.none(), WithoutGil());
}

}  // namespace tenon::python
