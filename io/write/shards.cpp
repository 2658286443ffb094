#include "write/shards.hpp"

#include <algorithm>
#include <deque>

#include "errors.hpp"
#include "formats/json.hpp"
#include "formats/shard_index.hpp"
#include "write/json_output.hpp"

namespace tenon::io {
namespace {

constexpr std::string_view extension = ".safetensors";

/// Each holds a descriptor. Further temporary files get temporary names, which a kill leaves
/// behind.
constexpr std::size_t max_unnamed_files = 256;

std::string index_name(const SaveTarget& target) { return target.name + std::string(index_suffix); }

/// The file whose permissions the new ones get: `preferred`, or else the other form's.
std::string predecessor(const SaveTarget& target, const std::string& preferred,
                        const std::string& other) {
  return target.folder.has(preferred) || target.keeps_other_form ? preferred : other;
}

/// The index that a save is about to replace, locked against other saves while this lives.
class OldIndex {
 public:
  explicit OldIndex(const SaveTarget& target) : folder_(target.folder) {
    try {
      do {
        source_.emplace(folder_.path() / index_name(target)).lock();
      } while (!source_->is_current());
      shards_ = shards_of(*source_);
    } catch (const std::runtime_error&) {
      source_.reset();  // There is none, or it cannot be read: no file is known to be its shard.
    }
  }

  bool exists() const { return source_.has_value(); }
  const std::set<std::string>& shards() const { return shards_; }

  /// Whatever an index lists, only safetensors files beside it are removed.
  void remove_shards() const {
    for (const std::string& shard : shards_) {
      if (shard.ends_with(extension) && shard.find('/') == std::string::npos) folder_.remove(shard);
    }
  }

 private:
  const Directory& folder_;
  std::optional<Source> source_;
  std::set<std::string> shards_;
};

void remove_or_fail(const Directory& folder, const std::string& name) {
  if (!folder.remove(name)) fail_with_errno(folder.label(), "remove the old " + quote(name));
  folder.sync();
}

/// As "model-00001-of-00003.safetensors", or "model-v2-00001-of-00003.safetensors" and so on if any
/// such name is taken.
std::vector<std::string> free_names(const SaveTarget& target, const OldIndex& old,
                                    std::size_t count) {
  std::string_view stem = target.name;
  if (stem.ends_with(extension)) stem.remove_suffix(extension.size());
  std::vector<std::string> names;
  for (int version = 1; names.size() < count;) {
    std::string name =
        fmt::format("{}{}-{:05}-of-{:05}{}", stem, version == 1 ? "" : fmt::format("-v{}", version),
                    names.size() + 1, count, extension);
    if (target.folder.has(name) || old.shards().contains(name)) {
      names.clear();
      ++version;
    } else {
      names.push_back(std::move(name));
    }
  }
  return names;
}

std::uint64_t write_index(const WriteJob& job, const AtomicFile& file,
                          const std::vector<std::size_t>& ends,
                          const std::vector<std::string>& names) {
  std::uint64_t data_bytes = 0;
  for (std::size_t index = 0; index < job.contents.size(); ++index) {
    data_bytes += job.contents.item(index).bytes();
  }
  JsonOutput text(job, file, 0, "index");
  text.append(fmt::format("{{\n  \"metadata\": {{\n    \"total_size\": {}\n  }},\n", data_bytes));
  text.append(R"(  "weight_map": {)");
  for (std::size_t shard = 0, index = 0; shard < ends.size(); ++shard) {
    const std::string place = ": " + json_string(job.label, names[shard], "file", names[shard]);
    for (; index < ends[shard]; ++index) {
      const std::string_view name = job.contents.item(index).name;
      text.append(index == 0 ? "\n    " : ",\n    ");
      text.append(json_string(job.label, name, "tensor", name));
      text.append(place);
    }
  }
  text.append("\n  }\n}\n");
  text.flush();
  return text.size();
}

/// Renaming the index is the one step that changes the checkpoint.
void publish(const SaveTarget& target, std::deque<AtomicFile>& shards,
             const std::vector<std::string>& names, AtomicFile& index) {
  std::size_t added = 0;
  try {
    index.sync();
    for (; added < shards.size(); ++added) shards[added].add(names[added]);
    target.folder.sync();
    index.replace(index_name(target));
  } catch (...) {
    while (added > 0) target.folder.remove(names[--added]);
    throw;
  }
  target.folder.sync();
}

}  // namespace

std::set<std::string> listed_shards(const Directory& folder, const std::string& name) {
  return OldIndex({folder, name}).shards();
}

std::vector<std::size_t> plan_shards(const IContents& contents, std::uint64_t max_bytes) {
  std::vector<std::size_t> ends;
  std::uint64_t filled = 0;
  for (std::size_t index = 0; index < contents.size(); ++index) {
    const std::uint64_t bytes = contents.item(index).bytes();
    if (filled != 0 && bytes != 0 && filled + bytes > max_bytes) {
      ends.push_back(index);
      filled = 0;
    }
    filled += bytes;
  }
  ends.push_back(contents.size());
  return ends;
}

std::uint64_t save_single(const WriteJob& job, const SaveTarget& target) {
  const Directory& folder = target.folder;
  AtomicFile file(folder, predecessor(target, target.name, index_name(target)));
  const std::uint64_t bytes = write_safetensors(job, file, 0, job.contents.size());
  job.reporter.finish();
  file.sync();

  const OldIndex old(target);
  const bool is_listed = old.shards().contains(target.name);
  // Some tools write an index for a single file. It goes first, or it would describe the new one.
  if (is_listed && old.shards().size() == 1) remove_or_fail(folder, index_name(target));
  file.replace(target.name);
  folder.sync();
  if (old.exists() && !is_listed && !target.keeps_other_form) {
    remove_or_fail(folder, index_name(target));
    old.remove_shards();
  }
  return bytes;
}

std::uint64_t save_sharded(const WriteJob& job, const SaveTarget& target,
                           const std::vector<std::size_t>& ends) {
  const Directory& folder = target.folder;
  const std::string model = predecessor(target, index_name(target), target.name);
  AtomicFile index(folder, model);
  std::deque<AtomicFile> shards;
  std::uint64_t bytes = 0;
  for (std::size_t shard = 0; shard < ends.size(); ++shard) {
    AtomicFile& file = shards.emplace_back(folder, model);
    bytes += write_safetensors(job, file, shard == 0 ? 0 : ends[shard - 1], ends[shard]);
    if (shard >= max_unnamed_files) file.close();
  }
  job.reporter.finish();
  for (AtomicFile& file : shards) file.sync();

  const OldIndex old(target);
  const std::vector<std::string> names = free_names(target, old, shards.size());
  bytes += write_index(job, index, ends, names);
  publish(target, shards, names, index);
  if (target.keeps_other_form && old.shards().contains(target.name)) return bytes;
  if (folder.has(target.name) && !target.keeps_other_form) remove_or_fail(folder, target.name);
  old.remove_shards();
  return bytes;
}

}  // namespace tenon::io
