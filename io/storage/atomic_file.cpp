#include "storage/atomic_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include <chrono>
#include <cstdio>
#include <random>
#include <thread>
#include <tuple>

#include "errors.hpp"

namespace tenon::io {
namespace {

constexpr std::uint64_t write_back_bytes = 8 << 20;

constexpr const char* acl_attribute = "system.posix_acl_access";

std::string random_name() {
  std::random_device random;
  return fmt::format(".tenon-{:08x}{:08x}.tmp", random(), random());
}

/// Empty if the file has none.
std::string acl_of(const std::filesystem::path& file) {
  std::string acl(std::max<ssize_t>(::getxattr(file.c_str(), acl_attribute, nullptr, 0), 0), '\0');
  if (!acl.empty()) ::getxattr(file.c_str(), acl_attribute, acl.data(), acl.size());
  return acl;
}

}  // namespace

Directory::Directory(std::string label, const std::filesystem::path& path)
    : label_(std::move(label)), path_(path.empty() ? "." : path) {
  if (!descriptor_.reset(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))) {
    fail_with_errno(label_, "open its folder");
  }
}

bool Directory::has(const std::string& name) const {
  struct stat status {};
  return ::fstatat(descriptor(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool Directory::remove(const std::string& name) const noexcept {
  return ::unlinkat(descriptor(), name.c_str(), 0) == 0 || errno == ENOENT;
}

bool Directory::link(const std::string& name, const std::string& new_name) const noexcept {
  return ::linkat(descriptor(), name.c_str(), descriptor(), new_name.c_str(), 0) == 0;
}

void Directory::sync() const {
  // EINVAL: this file system has no way to sync a folder.
  if (::fsync(descriptor()) != 0 && errno != EINVAL) fail_with_errno(label_, "sync its folder");
}

FolderLock::FolderLock(const Directory& folder, const std::function<void()>& while_waiting) {
  if (!descriptor_.reset(::openat(folder.descriptor(), ".", O_RDONLY | O_CLOEXEC))) {
    fail_with_errno(folder.label(), "open its folder");
  }
  for (int tries = 1; ::flock(descriptor_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++tries) {
    if (tries % 100 == 0) while_waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// Closing is not enough: a child that was forked meanwhile shares the lock.
FolderLock::~FolderLock() { ::flock(descriptor_.get(), LOCK_UN); }

std::optional<struct stat> require_replaceable(const Directory& folder, const std::string& name) {
  const std::filesystem::path path = folder.path() / name;
  const std::string label = label_of(path);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_with_errno(label, "write");
    return std::nullopt;
  }
  if (S_ISDIR(status.st_mode)) fail(label, "is a directory");
  std::error_code not_a_link;
  const std::string link = std::filesystem::read_symlink(path, not_a_link);
  // /dev/stdout is a link into /proc, and looks regular when the output is redirected to a file.
  if (!S_ISREG(status.st_mode) || link.starts_with("/proc/")) {
    fail(label, "is a pipe or a device, not a regular file");
  }
  // A rename would get round the protection. ENOENT: another save has just removed it.
  if (link.empty() && ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 &&
      errno != ENOENT) {
    fail_with_errno(label, "replace");
  }
  return status;
}

AtomicFile::AtomicFile(const Directory& folder, const std::string& predecessor, TempFile kind)
    : folder_(folder), label_(folder.label()) {
  if (!predecessor.empty()) replaced_ = require_replaceable(folder, predecessor);
  if (replaced_) replaced_acl_ = acl_of(folder.path() / predecessor);
  // The kernel applies the umask to a new file. A replacement is private until it is complete.
  const mode_t mode = replaced_ ? 0600 : 0666;
  if (kind == TempFile::unnamed && open_unnamed(mode)) return;
  temp_name_ = random_name();
  if (!file_.reset(::openat(folder_.descriptor(), temp_name_.c_str(),
                            O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode))) {
    fail_with_errno(label_, "create a file in its folder");
  }
}

AtomicFile::~AtomicFile() {
  if (!temp_name_.empty()) folder_.remove(temp_name_);
}

bool AtomicFile::open_unnamed(mode_t mode) {
  return file_.reset(::openat(folder_.descriptor(), ".", O_RDWR | O_TMPFILE | O_CLOEXEC, mode)) &&
         ::access(descriptor_path().c_str(), F_OK) == 0;
}

std::string AtomicFile::descriptor_path() const {
  return fmt::format("/proc/self/fd/{}", file_.get());
}

void AtomicFile::reserve(std::uint64_t bytes) const {
  // Otherwise each write accounts for its blocks one by one, with the file locked.
  ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes));
}

void AtomicFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  const std::uint64_t first_window = offset / write_back_bytes;
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno(label_, "write");
    offset += count;
    bytes = bytes.subspan(count);
  }
  // Starts the disk on each finished window, so that `sync` has little left to wait for. This is
  // only a hint: a failure comes up again in fsync.
  if (const std::uint64_t windows = offset / write_back_bytes - first_window; windows > 0) {
    ::sync_file_range(file_.get(), static_cast<off_t>(first_window * write_back_bytes),
                      static_cast<off_t>(windows * write_back_bytes), SYNC_FILE_RANGE_WRITE);
  }
}

void AtomicFile::inherit_permissions() const {
  if (!replaced_) return;
  // Only a member may set the group, and only root the owner. Some file systems have no modes.
  const bool has_group = ::fchown(file_.get(), static_cast<uid_t>(-1), replaced_->st_gid) == 0;
  ::fremovexattr(file_.get(), acl_attribute);  // The folder's default one.
  const bool has_acl =
      replaced_acl_.empty() ||
      ::fsetxattr(file_.get(), acl_attribute, replaced_acl_.data(), replaced_acl_.size(), 0) == 0;
  mode_t mode = replaced_->st_mode & 0777;
  // Without either, the group's bits would apply to other people, who get no more than anyone.
  if (!has_group || !has_acl) mode &= 0707 | mode << 3;
  ::fchmod(file_.get(), mode);
  std::ignore = ::fchown(file_.get(), replaced_->st_uid, static_cast<gid_t>(-1));
}

Source AtomicFile::reopen(std::string label) const {
  return Source(std::move(label), ::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
}

void AtomicFile::sync() {
  if (std::exchange(is_synced_, true)) return;
  inherit_permissions();
  if (::fsync(file_.get()) != 0) fail_with_errno(label_, "write");
}

void AtomicFile::close() {
  sync();
  if (temp_name_.empty()) {
    std::string name = random_name();
    if (::linkat(AT_FDCWD, descriptor_path().c_str(), folder_.descriptor(), name.c_str(),
                 AT_SYMLINK_FOLLOW) != 0) {
      fail_with_errno(label_, "create a file in its folder");
    }
    temp_name_ = std::move(name);
  }
  file_.reset(-1);
}

void AtomicFile::replace(const std::string& name) {
  close();  // A link cannot replace a file, so the temporary file needs a name to be renamed from.
  const int folder = folder_.descriptor();
  if (::renameat(folder, temp_name_.c_str(), folder, name.c_str()) != 0) {
    fail_with_errno(label_, "replace");
  }
  temp_name_.clear();
}

void AtomicFile::add(const std::string& name) {
  close();
  const int folder = folder_.descriptor();
  if (::renameat2(folder, temp_name_.c_str(), folder, name.c_str(), RENAME_NOREPLACE) == 0) {
    return temp_name_.clear();
  }
  // EINVAL: this file system, NFS for one, has only the plain rename.
  if (errno != EINVAL || folder_.has(name)) fail_with_errno(label_, "create " + quote(name));
  replace(name);
}

}  // namespace tenon::io
