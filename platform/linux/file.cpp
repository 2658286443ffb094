#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "platform/folder.hpp"
#include "platform/posix/variant.hpp"

namespace tenon::platform {
namespace {

constexpr const char* acl_attribute = "system.posix_acl_access";

std::string descriptor_path(const Handle& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

}  // namespace

// Otherwise each write accounts for its blocks one by one, with the file locked.
void File::reserve(std::uint64_t bytes) const noexcept {
  ::fallocate(descriptor_of(handle_), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes));
}

void File::start_write_back(std::uint64_t offset, std::uint64_t bytes) const noexcept {
  ::sync_file_range(descriptor_of(handle_), static_cast<off_t>(offset), static_cast<off_t>(bytes),
                    SYNC_FILE_RANGE_WRITE);
}

File Folder::create_unnamed(const Permissions* permissions) const {
  Handle file(::openat(descriptor_of(handle_), ".", O_RDWR | O_TMPFILE | O_CLOEXEC,
                       creation_mode(permissions != nullptr)));
  const bool can_be_named = file && ::access(descriptor_path(file).c_str(), F_OK) == 0;
  return can_be_named ? File(std::move(file)) : File();
}

std::error_code Folder::keep(const File& unnamed, const std::string& name) const {
  const std::string path = descriptor_path(unnamed.handle());
  return error_of(
      ::linkat(AT_FDCWD, path.c_str(), descriptor_of(handle_), name.c_str(), AT_SYMLINK_FOLLOW));
}

std::string access_list_of(const std::filesystem::path& file) {
  std::string acl(std::max<ssize_t>(::getxattr(file.c_str(), acl_attribute, nullptr, 0), 0), '\0');
  if (!acl.empty()) ::getxattr(file.c_str(), acl_attribute, acl.data(), acl.size());
  return acl;
}

bool set_access_list(int descriptor, const std::string& list) noexcept {
  ::fremovexattr(descriptor, acl_attribute);
  return list.empty() || ::fsetxattr(descriptor, acl_attribute, list.data(), list.size(), 0) == 0;
}

int rename_exclusively(int folder, const char* from, const char* to) noexcept {
  return ::renameat2(folder, from, folder, to, RENAME_NOREPLACE);
}

int sync_to_disk(int descriptor) noexcept { return ::fsync(descriptor); }

}  // namespace tenon::platform
