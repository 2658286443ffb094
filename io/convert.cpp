#include <algorithm>

#include "errors.hpp"
#include "formats/gguf_types.hpp"
#include "read/open.hpp"
#include "read/plan.hpp"
#include "read/reader.hpp"
#include "storage/folder.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/io/save.hpp"
#include "transfer/range_check.hpp"
#include "write/formats.hpp"
#include "write/output.hpp"

namespace tenon {
namespace io {
namespace {

/// A chunk of rows takes a read from every column, so the more rows it has, the fewer reads in all.
constexpr std::size_t strided_chunk_bytes = 16 << 20;

/// Whether it is a model for llama.cpp, whose norms and biases must be f32.
bool is_llama_cpp_model(const Catalog& catalog) {
  const auto architecture = catalog.metadata.find("general.architecture");
  return architecture != catalog.metadata.end() &&
         catalog.typed_metadata.contains(architecture->second + ".block_count");
}

class Conversion final : public IContents {
 public:
  Conversion(const Catalog& input, const ConvertOptions& options, FileFormat output)
      : input_(input),
        options_(options),
        stream_(Stream::current(options.device)),
        plan_("convert", input, input.by_name,
              {options.dtype, options.keep, options.dequantize, options.quantize,
               output == FileFormat::gguf && is_llama_cpp_model(input)}),
        range_(input, options.dtype, options.allow_overflow) {
    if (options.device != Device()) chunk_bytes_ = large_chunk_bytes;
    tensors_.reserve(input.records.size());
    for (const Record& record : input.records) {
      if (plan_.is_applied(record)) continue;
      const Planned& planned = tensors_.emplace_back(plan_.choose(record));
      if (planned.record != &record || planned.dtype != record.storage_dtype()) ++converted_;
      if (record.is_strided()) chunk_bytes_ = strided_chunk_bytes;
    }
  }

  const Plan& plan() const { return plan_; }
  std::size_t converted() const { return converted_; }
  std::size_t size() const override { return tensors_.size(); }
  const Metadata& metadata() const override { return input_.metadata; }
  const TypedMetadata& typed_metadata() const override { return input_.typed_metadata; }
  ChunkPolicy chunk_policy() const override { return chunk_policy_for(input_, chunk_bytes_); }
  std::unique_ptr<Producer> producer() const override { return std::make_unique<Converter>(*this); }

  Item item(std::size_t index) const override {
    const auto& [record, dtype] = tensors_[index];
    const Encoding& encoding = *record->encoding;
    Item item{record->name,
              record->shape,
              {index, record->count(), dtype, record->storage_dtype(), record->is_zipped()}};
    if (encoding.is_opaque())
      item.opaque = {input_.format, encoding.spelling, encoding.column_major};
    if (encoding.format) item.transfer.block = block_bytes_of(*encoding.format);
    item.format = encoding.format;
    return item;
  }

 private:
  struct Converter final : Producer {
    explicit Converter(const Conversion& conversion) : job(conversion), reader(conversion.input_) {}

    void expect(const Batch& batch) override {
      reader.read_ahead(*job.tensors_[batch.chunks.front().index].record,
                        *job.tensors_[batch.chunks.back().index].record);
    }

    std::span<const std::byte> produce(const Chunk& chunk, std::span<std::byte> buffer) override {
      const auto& [record, dtype] = job.tensors_[chunk.index];
      const bool changes = dtype != record->storage_dtype();
      const std::span<std::byte> bytes =
          changes ? stored.get(chunk.bytes(record->storage_dtype())) : buffer;
      reader.read_row_major(*record, chunk, bytes);
      if (changes) job.convert(chunk, bytes, buffer);
      return buffer;
    }

    const Conversion& job;
    Reader reader;
    Scratch stored;
  };

  void convert(const Chunk& chunk, std::span<const std::byte> bytes,
               std::span<std::byte> buffer) const {
    const auto& [record, dtype] = tensors_[chunk.index];
    range_.check(*record, bytes, record->bytes);
    const StreamScope scope(stream_);
    Tensor values = wrap(bytes.data(), {chunk.count}, record->storage_dtype());
    if (options_.device != values.device()) values = values.to(options_.device).to(dtype);
    copy(values, wrap(buffer.data(), {chunk.count}, dtype));
  }

  const Catalog& input_;
  const ConvertOptions& options_;
  Stream stream_;
  Plan plan_;
  RangeCheck range_;
  std::size_t chunk_bytes_ = host_chunk_bytes;
  std::vector<Planned> tensors_;
  std::size_t converted_ = 0;
};

/// A zip member is a stream, and each chunk of a transposed tensor would read all of it. So large
/// strided tensors are first unzipped to a file in `folder` that has no name.
void unzip_strided(Catalog& input, const Directory& folder) {
  std::optional<AtomicFile> spool;
  std::uint64_t spooled = 0;
  Scratch scratch;
  for (Record& record : input.records) {
    if (!record.is_zipped() || !record.is_strided() || record.bytes <= host_chunk_bytes) continue;
    if (!spool) spool.emplace(folder, "");
    const std::shared_ptr<ZipReader> zip = input.archives.at(record.file).borrow();
    const std::uint64_t bytes = record.span_bytes();
    for (std::uint64_t done = 0; done < bytes; done += host_chunk_bytes) {
      const std::span<std::byte> chunk =
          scratch.get(std::min<std::uint64_t>(host_chunk_bytes, bytes - done));
      zip->read(record.member, record.offset + done, chunk);
      spool->write(spooled + done, chunk);
    }
    zip->verify(std::exchange(record.member, -1));
    record.file = static_cast<std::uint32_t>(input.files.size());
    record.offset = std::exchange(spooled, spooled + bytes);
  }
  if (spool) input.files.push_back(spool->reopen(input.label));
}

std::uint64_t largest_shard_bytes(const Catalog& input) {
  std::vector<std::uint64_t> bytes(input.files.size());
  for (const Record& record : input.records) bytes[record.file] += record.bytes;
  bytes.push_back(1);  // The least size that is allowed.
  return *std::ranges::max_element(bytes);
}

/// Brings the keys that say how a GGUF file is stored up to date.
void describe_gguf_types(const Conversion& conversion, TypedMetadata& metadata) {
  std::map<std::uint32_t, std::uint64_t> elements;  // By tensor type.
  bool is_quantized = false;
  for (std::size_t index = 0; index < conversion.size(); ++index) {
    const Item item = conversion.item(index);
    const std::optional<std::uint32_t> type = gguf_type_number_of(item);
    if (type) elements[*type] += Shape(item.shape).numel();
    is_quantized = is_quantized || item.format;
  }
  if (is_quantized) metadata.try_emplace("general.quantization_version", std::uint32_t{2});
  const auto main_type =
      std::ranges::max_element(elements, {}, [](const auto& each) { return each.second; });
  const auto key = metadata.find("general.file_type");
  if (main_type == elements.end() || key == metadata.end()) return;
  if (auto* const value = std::get_if<std::uint32_t>(&key->second)) {
    *value = gguf_file_type_of(main_type->first).value_or(*value);
  }
}

}  // namespace
}  // namespace io

ConvertReport convert(const std::filesystem::path& input, const std::filesystem::path& output,
                      const ConvertOptions& options) {
  const std::unique_ptr<io::Catalog> catalog = io::open_catalog(input);
  const io::Output target(output);
  if (options.quantize && target.format() != FileFormat::gguf) {
    io::fail<std::invalid_argument>(io::label_of(output),
                                    "only a .gguf file can hold quantised tensors");
  }
  const io::Conversion conversion(*catalog, options, target.format());
  ConvertReport report;
  report.tensors = conversion.size();
  report.converted = conversion.converted();
  for (const io::Source& file : catalog->files) report.input_bytes += file.size();
  report.unmatched_keep = conversion.plan().unmatched_keep();
  report.quantize = conversion.plan().quantize_counts();
  report.dropped_metadata = target.format() == FileFormat::npy &&
                            !(catalog->metadata.empty() && catalog->typed_metadata.empty());
  if (target.format() == FileFormat::gguf && report.converted > 0) {
    io::describe_gguf_types(conversion, catalog->typed_metadata);
  }
  if (target.format() == FileFormat::safetensors && catalog->format == FileFormat::pytorch) {
    catalog->metadata.emplace("format", "pt");  // transformers 4 asks for it.
  }

  io::WriteOptions how{options.max_shard_bytes, options.force, options.progress};
  std::optional<io::SideFiles> side_files;
  if (target.names_folder() && std::filesystem::is_directory(input)) {
    const bool is_dequantized = conversion.plan().applies_all_scales();
    how.side_files = &side_files.emplace(*catalog, io::folder_path(input), io::folder_path(output),
                                         io::ConfigChange{options.dtype, is_dequantized});
    report.side_files = side_files->names();
    report.skipped_files = side_files->skipped();
  }
  const bool is_sharded = !catalog->index_path.empty();
  if (!how.max_shard_bytes && is_sharded && (target.names_folder() || target.names_index())) {
    how.max_shard_bytes = io::largest_shard_bytes(*catalog);
  }
  // The output may be the input, and some of Windows' file systems cannot replace an open file.
  how.close_input = [&] {
    for (io::Source& file : catalog->files) file.close();
  };
  io::unzip_strided(*catalog, target.folder());
  const io::Written written = target.write(conversion, how);
  report.written = written.path;
  report.output_bytes = written.bytes;
  report.shards = written.shards;
  return report;
}

}  // namespace tenon
