#include "write/side_files.hpp"

#include <algorithm>

#include "errors.hpp"
#include "formats/json.hpp"
#include "storage/atomic_file.hpp"
#include "storage/folder.hpp"
#include "transfer/batches.hpp"

namespace tenon::io {
namespace {

namespace fs = std::filesystem;

bool is_weights(const std::string& name) {
  constexpr const char* patterns[] = {"*.safetensors", "*.index*.json", "*model*.bin", "*.pt",
                                      "*.pth",         "*.ckpt",        "*.gguf",      "*.h5",
                                      "*.msgpack",     "*.onnx",        "*.onnx_data", "*.ot",
                                      "*.tflite",      "*.mlpackage"};
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return platform::matches_glob(pattern, name); });
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return fs::equivalent(one, other, absent);
}

/// Calls `visit` with each chunk and its offset, while it returns true. Returns whether all did.
bool visit_chunks(const Source& source,
                  const std::function<bool(std::uint64_t, std::span<const std::byte>)>& visit) {
  std::vector<std::byte> chunk;
  for (std::uint64_t done = 0; done < source.size(); done += chunk.size()) {
    chunk.resize(std::min<std::uint64_t>(host_chunk_bytes, source.size() - done));
    source.read(done, chunk);
    if (!visit(done, chunk)) return false;
  }
  return true;
}

bool have_same_bytes(const Source& one, const Source& other) {
  std::vector<std::byte> theirs;
  return one.size() == other.size() &&
         visit_chunks(one, [&](std::uint64_t offset, std::span<const std::byte> ours) {
           theirs.resize(ours.size());
           other.read(offset, theirs);
           return std::ranges::equal(ours, theirs);
         });
}

}  // namespace

SideFiles::SideFiles(const Catalog& input, fs::path from, fs::path to, const ConfigChange& change)
    : from_(std::move(from)), to_(std::move(to)) {
  if (!is_same_file(from_, to_)) {
    add_folder({}, 0);
  } else if (is_present(from_ / config_file)) {
    names_.emplace_back(config_file);
  }
  std::set<fs::path> converted = {input.index_path.lexically_normal()};
  for (const Source& file : input.files) converted.insert(file.path().lexically_normal());
  const auto is_converted = [&](const std::string& name) {
    return converted.contains((from_ / path_of(name)).lexically_normal());
  };
  std::erase_if(names_, is_converted);
  std::erase_if(skipped_, is_converted);
  for (const std::string& name : names_) {
    const Source readable(from_ / path_of(name));
    if (name == config_file) config_ = updated_config(readable, change);
  }
}

void SideFiles::add_folder(const fs::path& folder, int depth) {
  const fs::path path = depth == 0 ? from_ : from_ / folder;
  const std::set<std::string> names = names_in(path);
  // A folder such as 2_Dense is a further layer of a sentence-transformers model.
  const bool is_layer = platform::matches_glob("[0-9]*_*", path_text(folder));
  if (depth > max_nesting || (depth > 0 && !is_layer && std::ranges::any_of(names, is_weights))) {
    return skipped_.push_back(path_text(folder));
  }
  for (const std::string& name : names) {
    if (name.starts_with('.') || is_same_file(path / path_of(name), to_)) continue;
    std::error_code absent;
    if (fs::is_directory(fs::symlink_status(path / path_of(name), absent))) {
      add_folder(folder / path_of(name), depth + 1);
    } else {
      const bool is_copied =
          fs::is_regular_file(path / path_of(name), absent) && (is_layer || !is_weights(name));
      (is_copied ? names_ : skipped_).push_back(path_text(folder / path_of(name)));
    }
  }
}

Source SideFiles::contents_of(const std::string& name) const {
  return name == config_file ? Source(std::as_bytes(std::span(config_)))
                             : Source(from_ / path_of(name));
}

void SideFiles::refuse_loss() const {
  std::vector<std::string> losses;
  for (const std::string& name : names_) {
    std::error_code absent;
    if (!fs::exists(to_ / path_of(name), absent)) continue;
    const Source old(to_ / path_of(name));
    if (!have_same_bytes(old, contents_of(name)) &&
        (name != config_file || !have_same_settings(old, contents_of(name)))) {
      losses.push_back(quote(name));
    }
  }
  if (losses.empty()) return;
  fail(label_of(to_),
       "converting would replace {} with different contents. Nothing was changed; convert to "
       "another folder, or pass force (--force)",
       short_list(losses));
}

void SideFiles::write() const {
  for (const std::string& name : names_) {
    const fs::path path = to_ / path_of(name);
    const Source contents = contents_of(name);
    std::error_code absent;
    if (fs::is_regular_file(path, absent) && have_same_bytes(Source(path), contents)) continue;
    fs::create_directories(path.parent_path());
    const Directory folder(label_of(path), path.parent_path());
    AtomicFile file(folder, path_text(path.filename()));
    visit_chunks(contents, [&](std::uint64_t offset, std::span<const std::byte> chunk) {
      return file.write(offset, chunk), true;
    });
    file.replace(path_text(path.filename()));
    folder.sync();
  }
}

}  // namespace tenon::io
