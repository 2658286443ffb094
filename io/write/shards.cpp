#include "write/shards.hpp"

#include "errors.hpp"
#include "formats/json.hpp"
#include "write/json_output.hpp"

namespace tenon::io {
namespace {

constexpr std::string_view extension = ".safetensors";

/// As "model-00001-of-00003.safetensors". From version 2 on, as "model-v2-00001-of-...".
std::string shard_name(const SaveTarget& target, int version, std::size_t number,
                       std::size_t count) {
  if (target.format == FileFormat::gguf) {
    return SplitName{SplitName::stem_for(target.file, version), number, count}.text();
  }
  std::string_view stem = target.file;
  if (stem.ends_with(extension)) stem.remove_suffix(extension.size());
  return fmt::format("{}{}-{:05}-of-{:05}{}", stem,
                     version == 1 ? "" : fmt::format("-v{}", version), number + 1, count,
                     extension);
}

/// Those of the first version that has none taken.
std::vector<std::string> free_names(const SaveTarget& target, const OldFiles& old,
                                    std::size_t count) {
  std::vector<std::string> names;
  for (int version = 1; names.size() < count;) {
    std::string name = shard_name(target, version, names.size(), count);
    if (target.folder.has(name) || old.listed().contains(name)) {
      names.clear();
      ++version;
    } else {
      names.push_back(std::move(name));
    }
  }
  return names;
}

/// Names the files from `first` on and then, once that is on disk, calls `commit`. If either fails,
/// the names are removed again.
void add_files(const Directory& folder, std::deque<AtomicFile>& files,
               const std::vector<std::string>& names, std::size_t first,
               const std::function<void()>& commit) {
  std::size_t added = first;
  try {
    for (; added < files.size(); ++added) files[added].add(names[added]);
    folder.sync();
    commit();
  } catch (...) {
    while (added > first) folder.remove(names[--added]);
    throw;
  }
  folder.sync();
}

std::uint64_t write_index(const WriteJob& job, const AtomicFile& file,
                          const std::vector<Shard>& shards, const std::vector<std::string>& names) {
  std::uint64_t data_bytes = 0;
  for (std::size_t index = 0; index < job.contents.size(); ++index) {
    data_bytes += job.contents.item(index).bytes();
  }
  JsonOutput text(job, file, 0, "index");
  text.append(fmt::format("{{\n  \"metadata\": {{\n    \"total_size\": {}\n  }},\n", data_bytes));
  text.append(R"(  "weight_map": {)");
  for (std::size_t shard = 0, index = 0; shard < shards.size(); ++shard) {
    const std::string place = ": " + json_string(job.label, names[shard], "file", names[shard]);
    for (; index < shards[shard].end; ++index) {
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

}  // namespace

std::vector<Shard> plan_shards(const IContents& contents, std::uint64_t max_bytes) {
  std::vector<Shard> shards(1);
  std::uint64_t filled = 0;
  for (std::size_t index = 0; index < contents.size(); ++index) {
    const std::uint64_t bytes = contents.item(index).bytes();
    if (filled != 0 && bytes != 0 && filled + bytes > max_bytes) {
      shards.push_back({index, index, shards.size()});
      filled = 0;
    }
    filled += bytes;
    ++shards.back().end;
  }
  for (Shard& shard : shards) shard.count = shards.size();
  return shards;
}

std::uint64_t publish_with_index(const WriteJob& job, const SaveTarget& target, const OldFiles& old,
                                 std::deque<AtomicFile>& files, const std::vector<Shard>& shards,
                                 AtomicFile& index) {
  const std::vector<std::string> names = free_names(target, old, files.size());
  const std::uint64_t bytes = write_index(job, index, shards, names);
  index.sync();
  add_files(target.folder, files, names, 0, [&] { index.replace(target.index()); });
  old.remove(target.index());
  return bytes;
}

std::string publish_split(const SaveTarget& target, const OldFiles& old,
                          std::deque<AtomicFile>& files) {
  const Directory& folder = target.folder;
  const std::vector<std::string> names = free_names(target, old, files.size());
  add_files(folder, files, names, 1, [&] { files.front().add(names.front()); });
  old.remove("");

  // A split has no index to say what its parts are called, so they move to the usual names once
  // those are free. They move by links, so that one whole set exists at every moment.
  const std::vector<std::string> usual = free_names(target, old, files.size());
  if (usual.front() != shard_name(target, 1, 0, files.size())) return names.front();
  for (std::size_t part = files.size(); part-- > 0;) {
    if (part == 0) folder.sync();
    if (folder.link(names[part], usual[part])) continue;
    while (++part < files.size()) folder.remove(usual[part]);
    return names.front();
  }
  folder.sync();
  remove_or_fail(folder, names.front());
  for (const std::string& name : names) folder.remove(name);
  return usual.front();
}

}  // namespace tenon::io
