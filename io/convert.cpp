#include <algorithm>

#include "errors.hpp"
#include "read/open.hpp"
#include "read/reader.hpp"
#include "storage/folder.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/io/save.hpp"
#include "transfer/dtype_choice.hpp"
#include "transfer/range_check.hpp"
#include "write/output.hpp"

namespace tenon {
namespace io {
namespace {

/// A chunk of rows takes a read from every column, so the more rows it has, the fewer reads in all.
constexpr std::size_t column_major_chunk_bytes = 16 << 20;

class Conversion final : public IContents {
 public:
  Conversion(const Catalog& input, const ConvertOptions& options)
      : input_(input),
        options_(options),
        stream_(Stream::current(options.device)),
        choice_("convert", input, input.by_name, options.dtype, options.keep),
        range_(input, options.dtype, options.allow_overflow) {
    if (options.device != Device()) chunk_bytes_ = large_chunk_bytes;
    targets_.reserve(input.records.size());
    for (const Record& record : input.records) {
      if (targets_.emplace_back(choice_.target_of(record)) != record.storage_dtype()) ++converted_;
      if (record.encoding->is_transposed()) chunk_bytes_ = column_major_chunk_bytes;
    }
  }

  const DTypeChoice& choice() const { return choice_; }
  std::size_t converted() const { return converted_; }
  std::size_t size() const override { return targets_.size(); }
  const Metadata& metadata() const override { return input_.metadata; }
  ChunkPolicy chunk_policy() const override { return chunk_policy_for(input_, chunk_bytes_); }
  std::unique_ptr<Producer> producer() const override { return std::make_unique<Converter>(*this); }

  Item item(std::size_t index) const override {
    const Record& record = input_.records[index];
    Item item{record.name,
              record.shape,
              {index, record.count(), targets_[index], record.storage_dtype(), record.is_zipped()}};
    if (!record.encoding->dtype) {
      item.opaque = {input_.format, record.encoding->spelling, record.encoding->column_major};
    }
    return item;
  }

 private:
  struct Converter final : Producer {
    explicit Converter(const Conversion& conversion) : job(conversion), reader(conversion.input_) {}

    void expect(const Batch& batch) override {
      reader.read_ahead(job.input_.records[batch.chunks.front().index],
                        job.input_.records[batch.chunks.back().index]);
    }

    std::span<const std::byte> produce(const Chunk& chunk, std::span<std::byte> buffer) override {
      const Record& record = job.input_.records[chunk.index];
      const bool changes = job.targets_[chunk.index] != record.storage_dtype();
      const std::span<std::byte> bytes =
          changes ? stored.get(chunk.bytes(record.storage_dtype())) : buffer;
      if (record.encoding->is_transposed()) {
        reader.read(record, layout_view_of(record), chunk, bytes);
      } else {
        reader.read(record, chunk, bytes);
      }
      if (changes) job.convert(record, chunk, bytes, buffer);
      return buffer;
    }

    const Conversion& job;
    Reader reader;
    Scratch stored;
  };

  void convert(const Record& record, const Chunk& chunk, std::span<const std::byte> bytes,
               std::span<std::byte> buffer) const {
    const DType target = targets_[chunk.index];
    range_.check(record, bytes, record.bytes);
    const StreamScope scope(stream_);
    Tensor values = wrap(bytes.data(), {chunk.count}, record.storage_dtype());
    if (options_.device != values.device()) values = values.to(options_.device).to(target);
    copy(values, wrap(buffer.data(), {chunk.count}, target));
  }

  const Catalog& input_;
  const ConvertOptions& options_;
  Stream stream_;
  DTypeChoice choice_;
  RangeCheck range_;
  std::size_t chunk_bytes_ = host_chunk_bytes;
  std::vector<DType> targets_;
  std::size_t converted_ = 0;
};

/// A zip member is a stream, and each chunk of a column-major tensor would read all of it. So such
/// tensors are first unzipped to a file in `folder` that has no name.
void unzip_column_major(Catalog& input, const Conversion& conversion, const Directory& folder) {
  std::optional<AtomicFile> spool;
  std::uint64_t spooled = 0;
  Scratch scratch;
  for (std::size_t index = 0; index < input.records.size(); ++index) {
    Record& record = input.records[index];
    if (!record.is_zipped() || !record.encoding->is_transposed()) continue;
    if (record.count() <= conversion.item(index).transfer.chunk_elements(conversion.chunk_policy()))
      continue;
    if (!spool) spool.emplace(folder, "");
    const std::shared_ptr<ZipReader> zip = input.archive->borrow();
    for (std::uint64_t done = 0; done < record.bytes; done += host_chunk_bytes) {
      const std::span<std::byte> chunk =
          scratch.get(std::min(host_chunk_bytes, record.bytes - done));
      zip->read(record.member, record.offset + done, chunk);
      spool->write(spooled + done, chunk);
    }
    zip->verify(std::exchange(record.member, -1));
    record.file = 1;
    record.offset = std::exchange(spooled, spooled + record.bytes);
  }
  if (spool) input.files.push_back(spool->reopen(input.label));
}

std::uint64_t largest_shard_bytes(const Catalog& input) {
  std::vector<std::uint64_t> bytes(input.files.size());
  for (const Record& record : input.records) bytes[record.file] += record.bytes;
  bytes.push_back(1);  // The least size that is allowed.
  return *std::ranges::max_element(bytes);
}

}  // namespace
}  // namespace io

ConvertReport convert(const std::filesystem::path& input, const std::filesystem::path& output,
                      const ConvertOptions& options) {
  const std::unique_ptr<io::Catalog> catalog = io::open_catalog(input);
  const io::Conversion conversion(*catalog, options);
  const io::Output target(output);
  ConvertReport report;
  report.tensors = conversion.size();
  report.converted = conversion.converted();
  for (const io::Source& file : catalog->files) report.input_bytes += file.size();
  report.unmatched_keep = conversion.choice().unmatched_keep();
  report.dropped_metadata = target.format() == FileFormat::npy && !catalog->metadata.empty();

  io::WriteOptions how{options.max_shard_bytes, options.force, options.progress};
  std::optional<io::SideFiles> side_files;
  if (target.names_folder() && std::filesystem::is_directory(input)) {
    how.side_files = &side_files.emplace(*catalog, io::folder_path(input), io::folder_path(output),
                                         options.dtype);
    report.side_files = side_files->names();
    report.skipped_files = side_files->skipped();
  }
  const bool is_sharded = !catalog->index_path.empty();
  if (!how.max_shard_bytes && is_sharded && (target.names_folder() || target.names_index())) {
    how.max_shard_bytes = io::largest_shard_bytes(*catalog);
  }
  io::unzip_column_major(*catalog, conversion, target.folder());
  const io::Written written = target.write(conversion, how);
  report.written = written.path;
  report.output_bytes = written.bytes;
  report.shards = written.shards;
  return report;
}

}  // namespace tenon
