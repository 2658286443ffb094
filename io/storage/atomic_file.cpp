#include "storage/atomic_file.hpp"

#include <chrono>
#include <thread>

#include "errors.hpp"

namespace tenon::io {
namespace {

constexpr std::uint64_t write_back_bytes = 8 << 20;

constexpr std::string_view create_action = "create a file in its folder";

platform::Folder open_folder(const std::string& label, const std::filesystem::path& path) {
  std::error_code error;
  platform::Folder folder(path, error);
  require_success(error, label, "open its folder");
  return folder;
}

}  // namespace

Directory::Directory(std::string label, const std::filesystem::path& path)
    : label_(std::move(label)),
      path_(path.empty() ? "." : path),
      folder_(open_folder(label_, path_)) {}

bool Directory::has(const std::string& name) const { return folder_.has(name); }

std::error_code Directory::remove(const std::string& name) const noexcept {
  return folder_.remove(name);
}

bool Directory::link(const std::string& name, const std::string& new_name) const noexcept {
  return !folder_.link(name, new_name);
}

void Directory::sync() const { require_success(folder_.sync(), label_, "sync its folder"); }

FolderLock::FolderLock(const Directory& folder, const std::function<void()>& while_waiting) {
  std::error_code error;
  for (int tries = 1; !lock_.try_lock(folder.folder(), error); ++tries) {
    require_success(error, folder.label(), "lock its folder");
    if (tries % 100 == 0) while_waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::optional<platform::Permissions> require_replaceable(const Directory& folder,
                                                         const std::string& name) {
  const std::filesystem::path path = folder.path() / path_of(name);
  const std::string label = label_of(path);
  std::error_code error;
  std::optional<platform::Predecessor> old = platform::inspect_predecessor(path, error);
  require_success(error, label, "write");
  if (!old) return std::nullopt;
  if (old->kind == platform::FileStatus::Kind::folder) fail(label, "is a directory");
  if (old->kind != platform::FileStatus::Kind::regular)
    fail(label, "is a pipe or a device, not a regular file");
  require_success(old->protection, label, "replace");
  return std::move(old->permissions);
}

AtomicFile::AtomicFile(const Directory& folder, const std::string& predecessor, TempFile kind)
    : folder_(folder), label_(folder.label()) {
  if (!predecessor.empty()) inherited_ = require_replaceable(folder, predecessor);
  const platform::Permissions* const permissions = inherited_ ? &*inherited_ : nullptr;
  if (kind == TempFile::unnamed) file_ = folder.folder().create_unnamed(permissions);
  if (file_) return;
  temp_name_ = platform::temporary_name();
  std::error_code error;
  file_ = folder.folder().create(temp_name_, permissions, error);
  require_success(error, label_, create_action);
}

AtomicFile::~AtomicFile() {
  file_ = {};
  if (!temp_name_.empty()) folder_.remove(temp_name_);
}

void AtomicFile::reserve(std::uint64_t bytes) const { file_.reserve(bytes); }

void AtomicFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  const std::uint64_t first_window = offset / write_back_bytes;
  while (!bytes.empty()) {
    std::error_code error;
    const std::size_t count = file_.write(offset, bytes, error);
    require_success(error, label_, "write");
    offset += count;
    bytes = bytes.subspan(count);
  }
  // Starts the disk on each finished window, so that `sync` has little left to wait for. This is
  // only a hint: a failure comes up again there.
  if (const std::uint64_t windows = offset / write_back_bytes - first_window; windows > 0) {
    file_.start_write_back(first_window * write_back_bytes, windows * write_back_bytes);
  }
}

Source AtomicFile::reopen(std::string label) const {
  std::error_code error;
  platform::File file = file_.duplicate(error);
  require_success(error, label, "open");
  return {std::move(label), std::move(file)};
}

void AtomicFile::sync() {
  if (std::exchange(is_synced_, true)) return;
  if (inherited_) platform::grant(file_, *inherited_);
  require_success(file_.sync(), label_, "write");
}

void AtomicFile::close() {
  sync();
  if (temp_name_.empty()) {
    std::string name = platform::temporary_name();
    require_success(folder_.folder().keep(file_, name), label_, create_action);
    temp_name_ = std::move(name);
  }
  file_ = {};
}

void AtomicFile::replace(const std::string& name) {
  close();  // A link cannot replace a file, so the temporary file needs a name to be renamed from.
  require_success(folder_.folder().replace(temp_name_, name), label_, "replace");
  temp_name_.clear();
}

void AtomicFile::add(const std::string& name) {
  const std::string action = "create " + quote(name);
  close();
  require_success(folder_.folder().rename(temp_name_, name), label_, action);
  temp_name_.clear();
}

}  // namespace tenon::io
