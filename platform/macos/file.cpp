#include <fcntl.h>
#include <sys/acl.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "platform/folder.hpp"
#include "platform/posix/variant.hpp"

namespace tenon::platform {
namespace {

using AccessList = std::unique_ptr<std::remove_pointer_t<acl_t>, int (*)(void*)>;

}  // namespace

// APFS allocates late, and has no call that only starts the writing.
void File::reserve(std::uint64_t /*bytes*/) const noexcept {}
void File::start_write_back(std::uint64_t /*offset*/, std::uint64_t /*bytes*/) const noexcept {}

// A file that has lost its name cannot be given another.
File Folder::create_unnamed(const Permissions* /*permissions*/) const { return {}; }
std::error_code Folder::keep(const File& /*unnamed*/, const std::string& /*name*/) const {
  return std::make_error_code(std::errc::not_supported);
}

std::string access_list_of(const std::filesystem::path& file) {
  const AccessList list(::acl_get_file(file.c_str(), ACL_TYPE_EXTENDED), ::acl_free);
  const ssize_t size = list ? ::acl_size(list.get()) : 0;
  if (size <= 0) return {};
  std::string bytes(size, '\0');
  return ::acl_copy_ext(bytes.data(), list.get(), size) > 0 ? bytes : std::string();
}

bool set_access_list(int descriptor, const std::string& list) noexcept {
  const AccessList parsed(list.empty() ? ::acl_init(0) : ::acl_copy_int(list.data()), ::acl_free);
  const bool is_set = parsed && ::acl_set_fd_np(descriptor, parsed.get(), ACL_TYPE_EXTENDED) == 0;
  return is_set || list.empty();
}

int rename_exclusively(int folder, const char* from, const char* to) noexcept {
  return ::renameatx_np(folder, from, folder, to, RENAME_EXCL);
}

// Here `fsync` leaves the data in the disk's cache. It is all that some file systems have.
int sync_to_disk(int descriptor) noexcept {
  if (::fcntl(descriptor, F_FULLFSYNC) == 0) return 0;
  // A failed write is reported once, so a second call might succeed with the data lost.
  return errno == EIO || errno == ENOSPC || errno == EDQUOT ? -1 : ::fsync(descriptor);
}

}  // namespace tenon::platform
