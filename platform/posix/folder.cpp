#include "platform/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <tuple>

#include "platform/posix/variant.hpp"

namespace tenon::platform {

std::optional<Predecessor> inspect_predecessor(const std::filesystem::path& path,
                                               std::error_code& error) {
  struct stat status {};
  error = error_of(::stat(path.c_str(), &status));
  if (error) {
    if (error.value() == ENOENT) error.clear();
    return std::nullopt;
  }
  Predecessor found{
      kind_of(status), {}, {status.st_mode, status.st_uid, status.st_gid, access_list_of(path)}};
  std::error_code not_a_link;
  const std::string link = std::filesystem::read_symlink(path, not_a_link);
  // /dev/stdout is a link to a descriptor, and looks regular when that is redirected to a file.
  if (link.starts_with("/proc/") || path == "/dev/stdout" || path == "/dev/stderr") {
    if (found.kind == FileStatus::Kind::regular) found.kind = FileStatus::Kind::other;
  }
  if (link.empty())
    found.protection = error_of(::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS));
  if (found.protection.value() == ENOENT) found.protection.clear();  // Another save removed it.
  return found;
}

void grant(const File& file, const Permissions& permissions) noexcept {
  const int descriptor = descriptor_of(file.handle());
  // Only a member may set the group, and only root the owner. Some file systems have no modes.
  const bool has_group = ::fchown(descriptor, static_cast<uid_t>(-1), permissions.group) == 0;
  const bool has_list = set_access_list(descriptor, permissions.access_list);
  std::uint32_t mode = permissions.mode & 0777;
  // Without either, the group's bits would apply to other people, who get no more than anyone.
  if (!has_group || !has_list) mode &= 0707 | mode << 3;
  ::fchmod(descriptor, static_cast<mode_t>(mode));
  std::ignore = ::fchown(descriptor, permissions.owner, static_cast<gid_t>(-1));
}

Folder::Folder(const std::filesystem::path& path, std::error_code& error)
    : handle_(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  error = error_of(handle_.get());
}

bool Folder::has(const std::string& name) const {
  struct stat status {};
  return ::fstatat(descriptor_of(handle_), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

File Folder::create(const std::string& name, const Permissions* permissions,
                    std::error_code& error) const {
  Handle file(::openat(descriptor_of(handle_), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                       creation_mode(permissions != nullptr)));
  error = error_of(file.get());
  return File(std::move(file));
}

std::error_code Folder::rename(const std::string& from, const std::string& to) const {
  const std::error_code error =
      error_of(rename_exclusively(descriptor_of(handle_), from.c_str(), to.c_str()));
  // This file system, NFS for one, has only the plain rename.
  if (error.value() != EINVAL && error.value() != ENOTSUP) return error;
  return has(to) ? std::make_error_code(std::errc::file_exists) : replace(from, to);
}

std::error_code Folder::replace(const std::string& from, const std::string& to) const {
  const int folder = descriptor_of(handle_);
  return error_of(::renameat(folder, from.c_str(), folder, to.c_str()));
}

std::error_code Folder::link(const std::string& from, const std::string& to) const noexcept {
  const int folder = descriptor_of(handle_);
  return error_of(::linkat(folder, from.c_str(), folder, to.c_str(), 0));
}

std::error_code Folder::remove(const std::string& name) const noexcept {
  const std::error_code error = error_of(::unlinkat(descriptor_of(handle_), name.c_str(), 0));
  return error.value() == ENOENT ? std::error_code() : error;
}

std::error_code Folder::sync() const {
  const std::error_code error = error_of(sync_to_disk(descriptor_of(handle_)));
  // EINVAL: this file system has no way to sync a folder.
  return error.value() == EINVAL ? std::error_code() : error;
}

// Closing is not enough: a child that was forked meanwhile shares the lock.
FolderLock::~FolderLock() {
  if (handle_) ::flock(descriptor_of(handle_), LOCK_UN);
}

bool FolderLock::try_lock(const Folder& folder, std::error_code& error) {
  // A descriptor of its own, since all who use one share its lock.
  if (!handle_)
    handle_ = Handle(::openat(descriptor_of(folder.handle_), ".", O_RDONLY | O_CLOEXEC));
  error = error_of(handle_.get());
  return !error &&
         (::flock(descriptor_of(handle_), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
}

}  // namespace tenon::platform
