#include "write/old_files.hpp"

#include <algorithm>

#include "errors.hpp"
#include "formats/detect.hpp"
#include "formats/shard_index.hpp"
#include "storage/folder.hpp"

namespace tenon::io {
namespace {

/// Why the file may not go, or nothing. `kept` is sorted.
std::string loss_in(const std::filesystem::path& path, std::span<const std::string_view> kept) try {
  std::string loss;
  const auto visit = [&](std::string_view name) {
    if (loss.empty() && !std::ranges::binary_search(kept, name)) loss = "has tensor " + quote(name);
  };
  std::error_code absent;
  if (!std::filesystem::exists(path, absent)) return {};
  Source source(path);
  if (const std::optional<FileFormat> format = detect_format(source)) {
    Catalog catalog;
    list_file(catalog, std::move(source), *format, "");
    for (const Record& record : catalog.records) visit(record.name);
  } else {
    parse_shard_index(source, [&](std::string_view name, const std::string&) { visit(name); });
  }
  return loss;
} catch (const std::runtime_error&) {
  return "cannot be read";
}

/// Whether the target is a file that the folder's model needs under its name.
bool is_shard_of_model(const SaveTarget& target) try {
  const std::string index = fmt::format("{}{}", model_file, index_suffix);
  return target.index() != index && target.folder.has(target.file) && target.folder.has(index) &&
         shards_of(Source(target.folder.path() / path_of(index))).contains(target.file);
} catch (const std::runtime_error&) {
  return false;  // The index is damaged, so no file is known to be its shard.
}

}  // namespace

std::string SaveTarget::index() const { return file + std::string(index_suffix); }

OldFiles::OldFiles(const SaveTarget& target) : target_(target) {
  if (target.format == FileFormat::safetensors && target.folder.has(target.index())) find_index();
  if (target.format == FileFormat::gguf && target.is_sharded) find_splits();
  if (target.folder.has(target.file)) entry_points_.push_back(target.file);
}

void OldFiles::find_index() {
  entry_points_.push_back(target_.index());
  try {
    listed_ = shards_of(Source(target_.folder.path() / path_of(target_.index())));
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
  } catch (const std::runtime_error&) {
    // It is damaged, so no file is known to be its shard.
  }
  // Whatever an index lists, only safetensors files beside it are removed.
  for (const std::string& shard : listed_) {
    if (shard.ends_with(".safetensors") && shard.find('/') == std::string::npos &&
        shard != target_.file && target_.folder.has(shard)) {
      shards_.push_back(shard);
    }
  }
}

void OldFiles::find_splits() {
  for (const std::string& name : names_in(target_.folder.path())) {
    const std::optional<SplitName> part = SplitName::parse(name);
    if (part && part->is_split_of(target_.file))
      (part->number == 0 ? entry_points_ : shards_).push_back(name);
  }
}

void OldFiles::refuse_loss(const IContents& contents) const {
  const bool is_shard = is_shard_of_model(target_);
  if (is_shard && (target_.is_sharded || target_.named == target_.index())) {
    fail(target_.folder.label(),
         "saving in shards would remove {}, which is a shard of the folder's model. Nothing was "
         "changed; convert the whole folder, or pass force (--force)",
         quote(target_.file));
  }
  std::vector<std::string_view> kept;
  std::vector<std::string> losses;
  for (const std::vector<std::string>* names : {&entry_points_, &shards_}) {
    for (const std::string& name : *names) {
      // The path names this file, but not the model that would no longer load without its tensors.
      if (name == target_.named && !is_shard) continue;
      require_replaceable(target_.folder, name);
      if (kept.empty()) {
        for (std::size_t at = 0; at < contents.size(); ++at) kept.push_back(contents.item(at).name);
        std::ranges::sort(kept);
      }
      const std::string loss = loss_in(target_.folder.path() / path_of(name), kept);
      if (!loss.empty()) losses.push_back(fmt::format("{} ({})", quote(name), loss));
    }
  }
  if (losses.empty()) return;
  fail(target_.folder.label(),
       "saving would destroy tensors that the new checkpoint lacks, in {}. Nothing was changed; "
       "save to another path, or pass force (--force) to replace them",
       short_list(losses));
}

void OldFiles::remove(const std::string& replaced) const {
  for (const std::string& name : entry_points_) {
    if (name != replaced) remove_or_fail(target_.folder, name);
  }
  // Where case does not count, an old index may spell the new file's name in another way.
  const auto id_of = [&](const std::string& name) {
    std::error_code absent;
    const auto status = platform::status_of(target_.folder.path() / path_of(name), absent);
    return status ? std::optional(status->id) : std::nullopt;
  };
  const auto new_file = replaced.empty() || shards_.empty() ? std::nullopt : id_of(replaced);
  for (const std::string& shard : shards_) {
    if (!new_file || id_of(shard) != new_file) target_.folder.remove(shard);
  }
}

void remove_or_fail(const Directory& folder, const std::string& name) {
  const std::string action = "remove the old " + quote(name);
  require_success(folder.remove(name), folder.label(), action);
  folder.sync();
}

}  // namespace tenon::io
