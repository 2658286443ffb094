#include "tenon/io/checkpoint.hpp"

#include <mutex>

#include "errors.hpp"
#include "read/loader.hpp"
#include "read/open.hpp"
#include "read/plan.hpp"
#include "read/reader.hpp"
#include "read/statistics.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon {
namespace io {
namespace {

const Record& readable(const Catalog& catalog, std::string_view name) {
  const Record* const record = catalog.find_record(name);
  if (record == nullptr) {
    std::vector<std::string_view> names;
    names.reserve(catalog.records.size());
    for (const Record& each : catalog.records) names.emplace_back(each.name);
    fail_missing_tensor(catalog.label, name, names);
  }
  if (record->encoding->is_opaque())
    fail_unknown_dtype(catalog.label, name, record->encoding->spelling);
  return *record;
}

void refuse_quantized(const Catalog& catalog, const Record& record) {
  if (const std::optional<QuantFormat> format = record.encoding->format) {
    fail_quantized(catalog.label, record.name, name_of(*format), "`read_quantized`");
  }
}

/// `view` has the record's storage shape. The slices count elements, even if it is quantised.
Tensor sliced(const Catalog& catalog, const Record& record, const Tensor& view,
              const std::vector<Slice>& slices) try {
  const auto apply = [&](auto tensor) {
    for (const auto& [axis, start, stop, step] : slices)
      tensor = tensor.slice(axis, start, stop, step);
    return tensor;
  };
  const std::optional<QuantFormat> format = record.encoding->format;
  return format ? apply(QuantizedTensor(*format, view)).bytes() : apply(view);
} catch (const std::invalid_argument& error) {
  fail<std::invalid_argument>(catalog.label, "tensor {}: {}", quote(record.name), error.what());
}

/// The tensors of one call. Each is allocated or mapped when it is added, and filled by `finish`.
class Request {
 public:
  /// `wanted` is a part of `catalog.by_name`.
  Request(const Catalog& catalog, std::span<const std::uint32_t> wanted, const LoadOptions& options)
      : catalog_(catalog),
        options_(options),
        plan_("load", catalog, wanted, {options.dtype, options.keep, options.dequantize}) {
    if (!options.map) return;
    if (options.dtype || options.dequantize || options.device != Device()) {
      fail<std::invalid_argument>(catalog.label,
                                  "mapped tensors are as stored and on the cpu; give no dtype, "
                                  "`dequantize` or other device with `map`");
    }
    mappings_.resize(catalog.files.size());
  }

  Plan& plan() { return plan_; }

  /// Of a quantised or opaque record, gives the bytes.
  Tensor add(const Planned& planned, const std::vector<Slice>& slices = {}) {
    const Record& record = *planned.record;
    Tensor tensor = options_.map ? mapped(record, slices) : Tensor();
    if (!tensor.defined()) tensor = allocated(record, planned.dtype, slices);
    tensor.set_name(record.name);
    if (!options_.map || tensor.is_read_only()) return tensor;
    tensor = tensor.read_only();
    tensor.set_name(record.name);
    return tensor;
  }

  void finish() const {
    const RangeCheck range(catalog_, options_.dtype, options_.allow_overflow);
    read_tensors(catalog_, reads_, Destinations::newly_allocated, options_.device, &range,
                 options_.progress);
  }

 private:
  /// Undefined if the data cannot be used where it lies.
  Tensor mapped(const Record& record, const std::vector<Slice>& slices) {
    if (record.is_zipped() || record.encoding->big_endian) return {};
    std::shared_ptr<const std::byte>& mapping = mappings_[record.file];
    if (!mapping) mapping = catalog_.files[record.file].map();
    const std::byte* const data = mapping.get() + record.offset;
    const int alignment = (format_of(record.storage_dtype()).bits + 7) / 8;
    if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0) return {};
    return sliced(catalog_, record, view_of(record, data, [mapping](void*) {}), slices);
  }

  Tensor allocated(const Record& record, DType dtype, const std::vector<Slice>& slices) {
    Tensor selection;
    Shape shape = record.storage_shape();
    if (!slices.empty()) {
      selection = sliced(catalog_, record, layout_view_of(record), slices);
      shape = selection.shape();
    }
    // An opaque tensor's bytes stay on the host: they can only be saved again.
    Tensor tensor = empty(shape, dtype, record.encoding->is_opaque() ? Device() : options_.device);
    reads_.emplace_back(record, tensor, std::move(selection));
    return tensor;
  }

  const Catalog& catalog_;
  const LoadOptions& options_;
  Plan plan_;
  std::vector<std::shared_ptr<const std::byte>> mappings_;  // By file.
  std::vector<TensorRead> reads_;
};

}  // namespace
}  // namespace io

struct Checkpoint::State {
  explicit State(std::unique_ptr<io::Catalog> opened) : catalog(std::move(opened)) {}

  std::unique_ptr<const io::Catalog> catalog;
  // Made at first use, since they take three times the catalog's memory.
  mutable std::once_flag entries_made;
  mutable std::vector<TensorEntry> entries;
};

Checkpoint::Checkpoint(const std::filesystem::path& path)
    : state_(std::make_shared<State>(io::open_catalog(path))) {}

Checkpoint::Checkpoint(std::span<const std::byte> bytes)
    : state_(std::make_shared<State>(io::open_catalog(bytes))) {}

FileFormat Checkpoint::format() const noexcept { return state_->catalog->format; }

const Metadata& Checkpoint::metadata() const noexcept { return state_->catalog->metadata; }

const TypedMetadata& Checkpoint::typed_metadata() const noexcept {
  return state_->catalog->typed_metadata;
}

std::vector<std::filesystem::path> Checkpoint::files() const {
  std::vector<std::filesystem::path> paths;
  for (const io::Source& file : state_->catalog->files) paths.emplace_back(file.path());
  return paths;
}

const std::vector<TensorEntry>& Checkpoint::entries() const {
  std::call_once(state_->entries_made, [&] {
    std::vector<TensorEntry> made;
    made.reserve(state_->catalog->records.size());
    for (const io::Record& record : state_->catalog->records) {
      made.push_back({std::string(record.name), record.encoding->dtype, record.encoding->spelling,
                      record.shape, record.file, record.offset, record.bytes,
                      record.encoding->format});
    }
    state_->entries = std::move(made);
  });
  return state_->entries;
}

const TensorEntry* Checkpoint::find(std::string_view name) const {
  const std::span<const std::uint32_t> found = state_->catalog->find(name);
  return found.empty() ? nullptr : &entries()[found.front()];
}

Tensor Checkpoint::read(std::string_view name, const LoadOptions& options) const {
  return read_slice(name, {}, options);
}

Tensor Checkpoint::read_slice(std::string_view name, const std::vector<Slice>& slices,
                              const LoadOptions& options) const {
  const io::Catalog& catalog = *state_->catalog;
  io::Request request(catalog, catalog.find(name), options);
  const io::Planned planned = request.plan().choose(io::readable(catalog, name));
  io::refuse_quantized(catalog, *planned.record);
  Tensor tensor = request.add(planned, slices);
  request.finish();
  return tensor;
}

QuantizedTensor Checkpoint::read_quantized(std::string_view name, const std::vector<Slice>& slices,
                                           const LoadOptions& options) const {
  const io::Catalog& catalog = *state_->catalog;
  const io::Record& record = io::readable(catalog, name);
  if (!record.encoding->format) {
    io::fail<std::invalid_argument>(catalog.label, "tensor {} is not quantised; use `read`",
                                    quote(name));
  }
  io::Request request(catalog, catalog.find(name), options);
  const Tensor bytes = request.add({&record, DType::u8}, slices);
  request.finish();
  return {*record.encoding->format, bytes};
}

void Checkpoint::read_into(std::string_view name, const Tensor& destination,
                           const std::vector<Slice>& slices) const {
  const io::Catalog& catalog = *state_->catalog;
  const io::Record& record = io::readable(catalog, name);
  io::refuse_quantized(catalog, record);
  const Tensor selection = io::sliced(catalog, record, io::layout_view_of(record), slices);
  if (selection.shape() != destination.shape()) {
    io::fail<std::invalid_argument>(catalog.label, "cannot read {} of tensor {} into {}",
                                    describe(selection.dtype(), selection.shape()), quote(name),
                                    describe(destination.dtype(), destination.shape()));
  }
  // Moves nothing, but refuses a destination that overlaps itself, which no one chunk may show.
  copy(destination, destination);
  const io::TensorRead job(record, destination, selection);
  io::read_tensors(catalog, {&job, 1}, io::Destinations::from_caller, destination.device(), nullptr,
                   {});
}

Weights Checkpoint::read_all(const LoadOptions& options) const {
  const io::Catalog& catalog = *state_->catalog;
  io::Request request(catalog, catalog.by_name, options);
  std::vector<Tensor> tensors;
  tensors.reserve(catalog.records.size());
  for (const io::Record& record : catalog.records) {
    io::Plan& plan = request.plan();
    tensors.push_back(plan.is_applied(record) ? Tensor() : request.add(plan.choose(record)));
  }
  request.finish();

  Weights weights;
  weights.metadata_ = catalog.metadata;
  weights.typed_metadata_ = catalog.typed_metadata;
  for (const std::uint32_t index : catalog.by_name) {
    const io::Record& record = catalog.records[index];
    Tensor& tensor = tensors[index];
    if (!tensor.defined()) continue;
    if (record.encoding->format && tensor.dtype() == DType::u8) {
      weights.quantized_.try_emplace(std::string(record.name), *record.encoding->format,
                                     std::move(tensor));
    } else if (!record.encoding->is_opaque()) {
      weights.tensors_.emplace_hint(weights.tensors_.end(), record.name, std::move(tensor));
    } else {
      weights.opaque_[std::string(record.name)] = {catalog.format, record.encoding->spelling,
                                                   record.shape, std::move(tensor),
                                                   record.encoding->column_major};
    }
  }
  return weights;
}

std::vector<std::optional<TensorStatistics>> Checkpoint::statistics(
    const ProgressCallback& progress) const {
  return io::compute_statistics(*state_->catalog, progress);
}

Weights load(const std::filesystem::path& path, const LoadOptions& options) {
  return Checkpoint(path).read_all(options);
}

Weights load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return Checkpoint(bytes).read_all(options);
}

}  // namespace tenon
