#include "write/output.hpp"

#include <algorithm>
#include <limits>

#include "errors.hpp"
#include "formats/json.hpp"
#include "formats/shard_index.hpp"
#include "storage/folder.hpp"
#include "write/shards.hpp"

namespace tenon::io {
namespace {

namespace fs = std::filesystem;

FileFormat format_named_by(const fs::path& file) {
  const std::string extension = file.extension();
  if (extension == ".npy") return FileFormat::npy;
  if (extension == ".npz") return FileFormat::npz;
  for (const char* other : {".gguf", ".onnx", ".pt", ".pth", ".ckpt", ".h5", ".json"}) {
    if (extension != other) continue;
    fail<std::invalid_argument>(label_of(file),
                                "Tenon writes safetensors, .npy and .npz files, not {}", other);
  }
  return FileFormat::safetensors;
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
    (format == FileFormat::safetensors ? check_for_safetensors : check_for_numpy)(label, item);
    total += item.bytes();
    if (total > max_bytes) fail<std::invalid_argument>(label, "its size does not fit in 63 bits");
  }
  return total;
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
  names_folder_ = !path.has_filename() || fs::is_directory(path, error);
  names_index_ = !names_folder_ && path.filename().native().ends_with(index_suffix) &&
                 path.filename() != index_suffix;
  if (names_folder_) {
    file_ = folder_path(path) / model_file;
    if (fs::create_directory(path, error)) {
      new_folder_.path = path;
      Directory(label, folder_path(path) / "..").sync();
    }
    if (error) fail(label, "cannot create the folder: {}", error.message());
  } else if (names_index_) {
    file_ = path.native().substr(0, path.native().size() - index_suffix.size());
  }
  if (!names_index_) format_ = format_named_by(file_);
  folder_.emplace(label, file_.parent_path());
}

Written Output::write(const IContents& contents, const WriteOptions& options) const {
  const std::string& label = folder_->label();
  if (options.max_shard_bytes && format_ != FileFormat::safetensors) {
    fail<std::invalid_argument>(label, "only safetensors can be written in shards");
  }
  if (options.max_shard_bytes == 0) fail<std::invalid_argument>(label, "the size of a shard is 0");
  ProgressReporter reporter(label, options.progress, check_items(label, format_, contents));
  if (format_ == FileFormat::safetensors) return write_safetensors(contents, options, reporter);

  AtomicFile file(*folder_, file_.filename());
  const auto write_file = format_ == FileFormat::npy ? write_npy : write_npz;
  const std::uint64_t bytes = write_file({label, contents, reporter}, file);
  reporter.finish();
  file.replace(file_.filename());
  folder_->sync();
  return {file_, bytes};
}

Written Output::write_safetensors(const IContents& contents, const WriteOptions& options,
                                  ProgressReporter& reporter) const {
  const std::vector<std::size_t> ends =
      plan_shards(contents, options.max_shard_bytes.value_or(UINT64_MAX));
  const std::set<std::string> old_shards = listed_shards(*folder_, file_.filename());
  // If the folder's single file is one shard of several, no rename of it replaces them all.
  const bool file_is_a_shard = old_shards.size() > 1 && old_shards.contains(file_.filename());
  const bool is_sharded = names_index_ || ends.size() > 1 || (names_folder_ && file_is_a_shard);
  const fs::path index = fs::path(file_) += index_suffix;

  // Merging shards into the file beside them, or the reverse, must not remove the input.
  const bool names_written_form = !names_folder_ && is_sharded == names_index_;
  const auto is_input = [&](const fs::path& name) {
    std::error_code absent;
    return fs::equivalent(options.input, folder_->path() / name, absent);
  };
  const bool other_is_input =
      is_sharded ? is_input(file_.filename())
                 : is_input(index.filename()) || std::ranges::any_of(old_shards, is_input);
  const SaveTarget target{*folder_, file_.filename(), names_written_form && other_is_input};

  const WriteJob job{folder_->label(), contents, reporter};
  if (!is_sharded) return {file_, save_single(job, target)};
  return {index, save_sharded(job, target, ends), ends.size()};
}

}  // namespace tenon::io
