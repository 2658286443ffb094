#include "read/open.hpp"

#include <algorithm>
#include <map>

#include "errors.hpp"
#include "formats/detect.hpp"
#include "formats/shard_index.hpp"
#include "read/locate.hpp"

namespace tenon::io {
namespace {

namespace fs = std::filesystem;

/// Each further attempt needs another whole save to end during this one.
constexpr int max_attempts = 100;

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
  const fs::path folder = index.path().parent_path();
  std::map<std::string, std::uint32_t> files;
  for (const std::string& shard : shards_of(index)) {
    files.emplace(shard, files.size());
    Source source(folder / path_of(shard));
    const std::optional<FileFormat> format = detect_format(source);
    const bool may_be_shard = format == FileFormat::safetensors || format == FileFormat::npz;
    if (may_be_shard) add_listing(catalog, std::move(source), *format, "");
    if (!may_be_shard || catalog.format == FileFormat::npz) {
      fail(index.label(), "the shard {} is not a safetensors file, nor PyTorch's", quote(shard));
    }
  }
  catalog.sort_names();
  apply_index(index, files, catalog);
  catalog.refuse_duplicates();
}

/// Adds the other parts to a catalog that has listed the first.
void list_split(Catalog& catalog, const GgufPart& first, const SplitName& name) {
  const fs::path folder = catalog.files.front().path().parent_path();
  for (std::uint64_t number = 1; number < first.count; ++number) {
    Source source(folder / path_of(SplitName{name.stem, number, name.count}.text()));
    const std::string label = source.label();
    if (detect_format(source) != FileFormat::gguf ||
        add_listing(catalog, std::move(source), FileFormat::gguf, "").number != number) {
      fail(label, "is not part {} of the split {}", number + 1, catalog.label);
    }
  }
  if (first.total_tensors.value_or(catalog.records.size()) != catalog.records.size()) {
    fail(catalog.label, "its split should have {} tensors, but has {}",
         first.total_tensors.value_or(0), catalog.records.size());
  }
  catalog.sort_names();
  catalog.refuse_duplicates();
}

/// Calls `list`, which reads the files that `first` leads to. False if a save replaced `first`
/// meanwhile, since those may then be gone or be others.
bool try_list(const Source& first, const std::function<void()>& list) {
  try {
    list();
  } catch (const std::runtime_error&) {
    if (first.is_current()) throw;
  }
  return first.is_current();
}

/// Null if it is to be tried again.
std::unique_ptr<Catalog> try_open(Source source) {
  auto catalog = std::make_unique<Catalog>();
  const fs::path path = source.path();
  const std::optional<FileFormat> format = detect_format(source);
  if (!format)
    return try_list(source, [&] { list_shards(source, *catalog); }) ? std::move(catalog) : nullptr;
  const GgufPart part = list_file(*catalog, std::move(source), *format, path_text(path.stem()));
  if (part.count == 1) return catalog;

  const std::optional<SplitName> name = SplitName::parse(path_text(path.filename()));
  if (!name || name->number != part.number || name->count != part.count) {
    fail(catalog->label, "is one part of a split, so it must be named as {}",
         SplitName{"NAME", part.number, part.count}.text());
  }
  if (part.number != 0) {
    return try_open(
        Source(path.parent_path() / path_of(SplitName{name->stem, 0, name->count}.text())));
  }
  const auto list = [&] { list_split(*catalog, part, *name); };
  return try_list(catalog->files.front(), list) ? std::move(catalog) : nullptr;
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
  // The name is the one that numpy.savez gives.
  if (list_file(*catalog, std::move(source), *format, "arr_0").count > 1) {
    fail(catalog->label, "is one part of a split, which must be opened by its path");
  }
  return with_scales(std::move(catalog));
}

}  // namespace tenon::io
