#include "write/shards.hpp"

#include "errors.hpp"
#include "formats/json.hpp"
#include "write/json_output.hpp"

namespace tenon::io {
namespace {

constexpr std::string_view extension = ".safetensors";

/// As "model-00001-of-00003.safetensors", or "model-v2-00001-of-00003.safetensors" and so on if any
/// such name is taken.
std::vector<std::string> free_names(const SaveTarget& target, const OldFiles& old,
                                    std::size_t count) {
  std::string_view stem = target.file;
  if (stem.ends_with(extension)) stem.remove_suffix(extension.size());
  std::vector<std::string> names;
  for (int version = 1; names.size() < count;) {
    std::string name =
        fmt::format("{}{}-{:05}-of-{:05}{}", stem, version == 1 ? "" : fmt::format("-v{}", version),
                    names.size() + 1, count, extension);
    if (target.folder.has(name) || old.listed().contains(name)) {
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

}  // namespace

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

std::uint64_t publish_with_index(const WriteJob& job, const SaveTarget& target, const OldFiles& old,
                                 std::deque<AtomicFile>& shards,
                                 const std::vector<std::size_t>& ends, AtomicFile& index) {
  const std::vector<std::string> names = free_names(target, old, shards.size());
  const std::uint64_t bytes = write_index(job, index, ends, names);
  std::size_t added = 0;
  try {
    index.sync();
    for (; added < shards.size(); ++added) shards[added].add(names[added]);
    target.folder.sync();
    index.replace(target.index());
  } catch (...) {
    while (added > 0) target.folder.remove(names[--added]);
    throw;
  }
  target.folder.sync();
  return bytes;
}

}  // namespace tenon::io
