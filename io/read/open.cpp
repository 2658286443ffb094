#include "read/open.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "errors.hpp"
#include "formats/detect.hpp"
#include "formats/safetensors.hpp"
#include "formats/shard_index.hpp"
#include "storage/folder.hpp"

namespace tenon::io {
namespace {

namespace fs = std::filesystem;

/// Each further attempt needs another whole save to end during this one.
constexpr int max_attempts = 100;

fs::path index_of(fs::path file) { return file += index_suffix; }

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
    const bool is_shard = ::fnmatch("*[0-9]-of-[0-9]*.safetensors", name.c_str(), FNM_PERIOD) == 0;
    if (is_shard) shard = name;
    return is_shard;
  });

  const auto only = [&](const char* pattern) {
    std::string found;
    for (const std::string& name : names) {
      if (::fnmatch(pattern, name.c_str(), FNM_PERIOD) != 0) continue;
      if (!found.empty()) fail(label, "holds both {} and {}; name one", quote(found), quote(name));
      found = name;
    }
    return found;
  };
  if (const std::string index = only("*.safetensors.index.json"); !index.empty()) {
    return folder / index;
  }
  for (const char* pattern : {"*.safetensors", "*.np[yz]"}) {
    if (const std::string file = only(pattern); !file.empty()) return folder / file;
    if (!shard.empty()) fail(label, "holds the shard {}, but not its index", quote(shard));
  }
  const bool has_pickle =
      names.contains("pytorch_model.bin") || names.contains("pytorch_model.bin.index.json");
  fail(label, "is a folder with no safetensors, .npz or .npy file{}",
       has_pickle ? "; pytorch_model.bin is a Python pickle, which Tenon never runs" : "");
}

/// The file or the index that `path` stands for.
fs::path locate(const fs::path& path) {
  std::error_code absent;
  if (fs::is_directory(path, absent)) return locate_in_folder(folder_path(path));
  return !is_present(path) && is_present(index_of(path)) ? index_of(path) : path;
}

/// A tensor must be where the index says. A copy of it in another shard is dropped, and a tensor
/// that the index leaves out is kept.
void apply_index(const Source& index, const std::map<std::string, std::uint32_t>& files,
                 Catalog& catalog) {
  std::vector<bool> is_listed(catalog.records.size());
  std::vector<bool> is_dropped(catalog.records.size());
  parse_shard_index(index, [&](std::string_view name, const std::string& shard) {
    const auto file = files.find(shard);
    if (file == files.end()) fail(index.label(), "changed while it was read");
    bool is_found = false;
    for (const std::uint32_t copy : catalog.find(name)) {
      if (is_listed[copy]) fail(index.label(), "tensor {} is listed twice", quote(name));
      is_listed[copy] = true;
      is_dropped[copy] = catalog.records[copy].file != file->second;
      is_found = is_found || !is_dropped[copy];
    }
    if (!is_found)
      fail(index.label(), "tensor {} is not in its shard {}", quote(name), quote(shard));
  });
  std::size_t kept = 0;
  for (std::size_t at = 0; at < is_dropped.size(); ++at) {
    if (!is_dropped[at]) catalog.records[kept++] = catalog.records[at];
  }
  if (kept == catalog.records.size()) return;
  catalog.records.resize(kept);
  catalog.sort_names();
}

void list_shards(const Source& index, Catalog& catalog) {
  catalog.label = index.label();
  catalog.index_path = index.path();
  // Beside the index as it was named: in a snapshot, it is a link into a store of blobs.
  const fs::path folder = fs::path(index.path()).parent_path();
  std::map<std::string, std::uint32_t> files;
  for (const std::string& shard : shards_of(index)) {
    files.emplace(shard, files.size());
    catalog.add_file(Source(folder / shard));
    if (detect_format(catalog.files.back()) != FileFormat::safetensors) {
      fail(index.label(), "the shard {} is not a safetensors file (a PyTorch pickle?)",
           quote(shard));
    }
    list_safetensors(catalog);
  }
  catalog.sort_names();
  apply_index(index, files, catalog);
  catalog.refuse_duplicates();
}

/// Null if a save replaced the index meanwhile, since its shards may then be gone or be others.
std::unique_ptr<Catalog> try_open(Source source) {
  auto catalog = std::make_unique<Catalog>();
  const fs::path path = source.path();
  if (const std::optional<FileFormat> format = detect_format(source)) {
    list_file(*catalog, std::move(source), *format, path.stem().native());
    return catalog;
  }
  try {
    list_shards(source, *catalog);
  } catch (const std::runtime_error&) {
    if (source.is_current()) throw;
  }
  return source.is_current() ? std::move(catalog) : nullptr;
}

/// A save that changes between one file and shards removes the old form just after it has named
/// the new one, so a search can miss both. The next search does not.
Source open_located(const fs::path& path) {
  for (int attempt = 1;; ++attempt) {
    try {
      return Source(locate(path));
    } catch (const std::runtime_error&) {
      if (attempt == 5) throw;
    }
  }
}

std::unique_ptr<Catalog> with_scales(std::unique_ptr<Catalog> catalog) {
  catalog->scale_links = find_scales(*catalog);
  return catalog;
}

}  // namespace

std::unique_ptr<Catalog> open_catalog(const fs::path& path) {
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    if (auto catalog = try_open(open_located(path))) return with_scales(std::move(catalog));
  }
  fail(label_of(path), "was replaced {} times while it was being opened", max_attempts);
}

std::unique_ptr<Catalog> open_catalog(std::span<const std::byte> bytes) {
  Source source(bytes);
  const std::optional<FileFormat> format = detect_format(source);
  if (!format) fail(source.label(), "is JSON text; a shard index must be opened by its path");
  auto catalog = std::make_unique<Catalog>();
  list_file(*catalog, std::move(source), *format, "arr_0");  // As numpy.savez names it.
  return with_scales(std::move(catalog));
}

}  // namespace tenon::io
