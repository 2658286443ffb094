#include "write/output.hpp"

#include <algorithm>
#include <cctype>
#include <limits>

#include "errors.hpp"
#include "formats/json.hpp"
#include "formats/shard_index.hpp"
#include "storage/folder.hpp"
#include "write/shards.hpp"

namespace tenon::io {
namespace {

namespace fs = std::filesystem;

/// A safetensors file of such a name would mislead every other tool.
constexpr std::string_view foreign_extensions[] = {
    ".bin", ".ckpt",   ".h5",  ".hdf5", ".json", ".keras", ".msgpack", ".onnx",
    ".pb",  ".pickle", ".pkl", ".pt",   ".pth",  ".tar",   ".tflite"};

FileFormat format_named_by(const fs::path& file) {
  std::string extension = path_text(file.extension());
  for (char& each : extension) each = static_cast<char>(std::tolower(each & 0xFF));
  if (extension == gguf_suffix) return FileFormat::gguf;
  if (extension == ".npy") return FileFormat::npy;
  if (extension == ".npz") return FileFormat::npz;
  if (std::ranges::count(foreign_extensions, extension) == 0) return FileFormat::safetensors;
  fail<std::invalid_argument>(
      label_of(file), "Tenon writes safetensors, GGUF, .npy and .npz files, not {}", extension);
}

/// Each holds a descriptor. Further shards get temporary names, which a kill leaves behind.
std::size_t max_unnamed_files() {
  return std::min<std::uint64_t>(256, platform::max_open_files() / 4);
}

/// Refuses what the format cannot hold before any data is written. Returns the bytes of data.
std::uint64_t check_items(const std::string& label, FileFormat format, const IContents& contents) {
  constexpr std::uint64_t max_bytes = std::numeric_limits<std::int64_t>::max() - 2 * max_json_bytes;
  if (format == FileFormat::npy && contents.size() != 1) {
    fail<std::invalid_argument>(label, "an .npy file holds one tensor, and there are {}; use .npz",
                                contents.size());
  }
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < contents.size(); ++index) {
    const Item item = contents.item(index);
    if (format == FileFormat::gguf) {
      check_for_gguf(label, item);
    } else if (item.format) {
      fail<std::invalid_argument>(label,
                                  "only GGUF can hold tensor {}, which is {}; write a .gguf file, "
                                  "or dequantise it (--dequantize)",
                                  quote(item.name), name_of(*item.format));
    } else {
      (format == FileFormat::safetensors ? check_for_safetensors : check_for_numpy)(label, item);
    }
    total += item.bytes();
    if (total > max_bytes) fail<std::invalid_argument>(label, "its size does not fit in 63 bits");
  }
  return total;
}

Metadata metadata_as_text(const IContents& contents) {
  Metadata text = contents.metadata();
  for (const auto& [key, value] : contents.typed_metadata()) {
    const auto* const string = std::get_if<std::string>(&value);
    text.emplace(key, string != nullptr ? *string : to_json(value));
  }
  return text;
}

std::uint64_t write_file(FileFormat format, const WriteJob& job, const AtomicFile& file,
                         const Shard& shard) {
  if (format == FileFormat::npy) return write_npy(job, file);
  if (format == FileFormat::npz) return write_npz(job, file);
  return (format == FileFormat::gguf ? write_gguf : write_safetensors)(job, file, shard);
}

}  // namespace

Output::NewFolder::~NewFolder() {
  std::error_code not_empty;
  if (!path.empty()) fs::remove(path, not_empty);
}

Output::Output(const fs::path& path) : file_(path) {
  const std::string label = label_of(path);
  if (path.empty()) fail<std::invalid_argument>(label, "the path is empty");
  std::error_code error;
  if (path.has_filename() && !fs::is_directory(path, error)) named_ = path_text(path.filename());
  if (names_folder()) {
    file_ = folder_path(path) / model_file;
    if (fs::create_directory(path, error)) {
      new_folder_.path = path;
      Directory(label, folder_path(path) / "..").sync();
    }
    if (error) fail(label, "cannot create the folder: {}", error.message());
  } else if (named_.ends_with(index_suffix) && named_ != index_suffix) {
    file_.replace_filename(path_of(named_.substr(0, named_.size() - index_suffix.size())));
  }
  format_ = format_named_by(file_);
  folder_.emplace(label, file_.parent_path());
}

Written Output::write(const IContents& contents, const WriteOptions& options) const {
  const std::string& label = folder_->label();
  if (format_ != FileFormat::safetensors &&
      (names_index() || (options.max_shard_bytes && format_ != FileFormat::gguf))) {
    fail<std::invalid_argument>(
        label, "only safetensors has shards with an index, and only GGUF has splits");
  }
  if (options.max_shard_bytes == 0) fail<std::invalid_argument>(label, "the size of a shard is 0");
  ProgressReporter reporter(label, options.progress, check_items(label, format_, contents));
  const bool needs_text = format_ != FileFormat::gguf && !contents.typed_metadata().empty();
  const Metadata text = needs_text ? metadata_as_text(contents) : Metadata();
  const WriteJob job{label, contents, reporter, needs_text ? text : contents.metadata()};
  const std::vector<Shard> shards =
      plan_shards(contents, options.max_shard_bytes.value_or(UINT64_MAX));
  const SaveTarget target{*folder_, format_, path_text(file_.filename()), named_,
                          shards.size() > 1};
  const auto checked_old_files = [&] {
    OldFiles old(target);
    if (options.force) return old;
    old.refuse_loss(contents);
    if (options.side_files != nullptr) options.side_files->refuse_loss();
    return old;
  };
  // So that a refusal comes before the long work. It is the second check that counts.
  const std::string predecessor = [&] {
    const FolderLock lock(*folder_, [&] { reporter.repeat(); });
    return checked_old_files().predecessor();
  }();

  std::deque<AtomicFile> files;
  Written written{file_};
  for (const Shard& shard : shards) {
    AtomicFile& file = files.emplace_back(*folder_, predecessor);
    written.bytes += write_file(format_, job, file, shard);
    if (shard.number >= max_unnamed_files()) file.close();
  }
  for (AtomicFile& file : files) {
    reporter.repeat();
    file.sync();
  }
  reporter.finish();
  if (options.close_input) options.close_input();

  const FolderLock lock(*folder_, [&] { reporter.finish(); });
  const OldFiles old = checked_old_files();
  // If an old index lists the file among other shards, no rename of it replaces them all.
  const bool is_listed = old.listed().contains(target.file);
  if (files.size() > 1 && format_ == FileFormat::gguf) {
    written.path = file_.parent_path() / path_of(publish_split(target, old, files));
    written.shards = files.size();
  } else if (files.size() > 1 || names_index() || (is_listed && old.listed().size() > 1)) {
    AtomicFile index(*folder_, predecessor);
    written.bytes += publish_with_index(job, target, old, files, shards, index);
    written.path += index_suffix;
    written.shards = files.size();
  } else {
    // Some tools write an index for a single file. It goes first, or it would describe the new one.
    if (is_listed) remove_or_fail(*folder_, target.index());
    files.front().replace(target.file);
    folder_->sync();
    old.remove(target.file);
  }
  if (options.side_files != nullptr) options.side_files->write();
  return written;
}

}  // namespace tenon::io
