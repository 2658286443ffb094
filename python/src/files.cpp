// What tenon/_files.py builds `load`, `save` and `convert` from.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include <atomic>
#include <chrono>
#include <future>

#include "metadata.hpp"
#include "tenon/io.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

/// The fields of an `OpaqueTensor`, as values that Python can copy and pickle.
using OpaqueFields = std::tuple<int, std::string, std::vector<std::int64_t>, Tensor, bool>;
using OpaqueMap = std::map<std::string, OpaqueFields>;

bool is_main_thread() {
  const nb::module_ threading = nb::module_::import_("threading");
  return threading.attr("current_thread")().is(threading.attr("main_thread")());
}

/// Calls `work` with a progress callback that cancels it once a signal handler has raised, as
/// Ctrl-C's does. Handlers run only on the main thread, so that one polls while another works.
template <class Work>
auto interruptibly(const Work& work) {
  if (!is_main_thread()) return without_gil([&] { return work(ProgressCallback()); });
  std::atomic<bool> is_interrupted = false;
  const ProgressCallback progress = [&](const Progress&) { return !is_interrupted; };
  // It is deferred only if no thread can be started.
  auto result =
      std::async(std::launch::async | std::launch::deferred, [&] { return work(progress); });
  const auto wait = [&] { return result.wait_for(std::chrono::milliseconds(5)); };
  while (without_gil(wait) == std::future_status::timeout) {
    if (PyErr_CheckSignals() == 0) continue;
    is_interrupted = true;
    without_gil([&] { result.wait(); });
    throw nb::python_error();
  }
  return without_gil([&] { return result.get(); });
}

nb::tuple load_parts(const std::filesystem::path& path, nb::handle device, nb::handle dtype,
                     std::vector<std::string> keep, bool map, bool allow_overflow,
                     bool dequantize) {
  LoadOptions options{.device = to_device(device),
                      .dtype = to_dtype(dtype),
                      .keep = std::move(keep),
                      .map = map,
                      .allow_overflow = allow_overflow,
                      .dequantize = dequantize};
  const Weights weights = interruptibly([&](const ProgressCallback& progress) {
    options.progress = progress;
    return load(path, options);
  });
  nb::dict tensors;
  for (const auto& [name, tensor] : weights) tensors[nb::cast(name)] = tensor;
  for (const auto& [name, tensor] : weights.quantized()) tensors[nb::cast(name)] = tensor;
  OpaqueMap opaque;
  for (const auto& [name, each] : weights.opaque()) {
    opaque[name] = {static_cast<int>(each.format), each.stored_dtype, each.shape.to_vector(),
                    each.bytes, each.column_major};
  }
  return nb::make_tuple(tensors, metadata_of(weights), opaque);
}

void save_parts(const std::filesystem::path& path, const nb::dict& tensors,
                const nb::dict& metadata, const OpaqueMap& opaque,
                std::optional<std::uint64_t> max_shard_bytes, bool force) {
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
  interruptibly([&](const ProgressCallback& progress) {
    save(path, weights, {max_shard_bytes, force, progress});
  });
}

std::filesystem::path convert_file(const std::filesystem::path& input,
                                   const std::filesystem::path& output, nb::handle dtype,
                                   std::vector<std::string> keep,
                                   const std::optional<std::string>& quantize, bool dequantize,
                                   bool allow_overflow,
                                   std::optional<std::uint64_t> max_shard_bytes, bool force) {
  ConvertOptions options{.dtype = to_dtype(dtype),
                         .keep = std::move(keep),
                         .allow_overflow = allow_overflow,
                         .max_shard_bytes = max_shard_bytes,
                         .force = force,
                         .dequantize = dequantize};
  if (quantize) options.quantize = parse_quant_format(*quantize);
  return interruptibly([&](const ProgressCallback& progress) {
    options.progress = progress;
    return convert(input, output, options).written;
  });
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("_load", load_parts, "path"_a, "device"_a.none(), "dtype"_a.none(), "keep"_a, "map"_a,
             "allow_overflow"_a, "dequantize"_a);
  module.def("_convert", convert_file, "input"_a, "output"_a, "dtype"_a.none(), "keep"_a,
             "quantize"_a.none(), "dequantize"_a, "allow_overflow"_a, "max_shard_bytes"_a.none(),
             "force"_a);
  module.def("_save", save_parts, "path"_a, "tensors"_a, "metadata"_a, "opaque"_a,
             "max_shard_bytes"_a.none(), "force"_a);
}

}  // namespace tenon::python
