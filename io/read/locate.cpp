#include "read/locate.hpp"

#include "errors.hpp"
#include "formats/gguf.hpp"
#include "formats/shard_index.hpp"
#include "storage/folder.hpp"

namespace tenon::io {
namespace {

namespace fs = std::filesystem;

fs::path index_of(fs::path file) { return file += index_suffix; }

/// As in a shell, no pattern matches a hidden file.
bool is_named(const char* pattern, const std::string& name) {
  return !name.starts_with('.') && platform::matches_glob(pattern, name);
}

/// An index comes before a file, and the conventional name before any other.
fs::path locate_in_folder(const fs::path& folder) {
  const std::string label = label_of(folder);
  std::set<std::string> names;
  // Twice, since a save that changes between one file and shards can hide both from one search.
  for (int search = 0; search < 2; ++search) {
    for (const fs::path& usual : {index_of(folder / model_file), folder / model_file}) {
      if (is_present(usual)) return usual;
    }
    if (search == 0) names = names_in(folder);
  }
  std::string shard;  // Alone, it would load as if it were the whole model.
  std::erase_if(names, [&](const std::string& name) {
    if (const std::optional<SplitName> part = SplitName::parse(name)) {
      return part->number != 0 ||
             is_present(folder / path_of(part->stem + std::string(gguf_suffix)));
    }
    const bool is_shard = is_named("*[0-9]-of-[0-9]*.safetensors", name);
    if (is_shard) shard = name;
    return is_shard || is_named("*[0-9]-of-[0-9]*.bin", name);
  });

  const auto only = [&](const char* pattern) {
    std::string found;
    for (const std::string& name : names) {
      if (!is_named(pattern, name)) continue;
      if (!found.empty()) fail(label, "holds both {} and {}; name one", quote(found), quote(name));
      found = name;
    }
    return found;
  };
  for (const char* pattern : {"*.safetensors.index.json", "*.safetensors"}) {
    if (const std::string file = only(pattern); !file.empty()) return folder / path_of(file);
  }
  if (!shard.empty()) fail(label, "holds the shard {}, but not its index", quote(shard));
  for (const char* pattern : {"*.np[yz]", "pytorch_model.bin.index.json", "pytorch_model.bin",
                              "*.gguf", "*.bin.index.json", "*model*.bin", "*.pt", "*.pth"}) {
    if (const std::string file = only(pattern); !file.empty()) return folder / path_of(file);
  }
  fail(label, "is a folder with no safetensors, GGUF, NumPy or PyTorch checkpoint");
}

/// Where there are two splits, a save is replacing one with the other, and both are whole.
fs::path locate_split(const fs::path& file) {
  std::error_code absent;
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  for (const std::string& name : platform::list_folder(folder, absent)) {
    const std::optional<SplitName> part = SplitName::parse(name);
    if (part && part->number == 0 && part->is_split_of(path_text(file.filename()))) {
      return file.parent_path() / path_of(name);
    }
  }
  return file;
}

}  // namespace

fs::path locate(const fs::path& path) {
  std::error_code absent;
  if (fs::is_directory(path, absent)) return locate_in_folder(folder_path(path));
  if (is_present(path)) return path;
  if (is_present(index_of(path))) return index_of(path);
  return path_text(path).ends_with(gguf_suffix) ? locate_split(path) : path;
}

}  // namespace tenon::io
