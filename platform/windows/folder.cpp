#include "platform/folder.hpp"

#include <cstring>
#include <new>
#include <vector>

#include "platform/path.hpp"
#include "platform/windows/win32.hpp"

namespace tenon::platform {
namespace {

// Windows 10's rename that replaces a file which is open. Not every SDK names these.
constexpr auto rename_with_flags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
constexpr DWORD replace_as_posix_does = 0x1 | 0x2;

std::wstring path_in(const std::filesystem::path& folder, const std::string& name) {
  return long_path(folder / path_of(name));
}

bool is_in_use(std::error_code error) {
  return error == std::errc::permission_denied || error == error_from(ERROR_SHARING_VIOLATION);
}

/// Virus scanners and indexers open new files, and hold them for a moment. This waits a second.
template <class Attempt>
std::error_code with_retries(Attempt attempt) {
  std::error_code error = attempt();
  for (DWORD pause = 1; is_in_use(error) && pause < 1000; pause *= 2) {
    Sleep(pause);
    error = attempt();
  }
  return error;
}

/// Adds the usual cause to Windows' "access is denied".
class InUseCategory final : public std::error_category {
  const char* name() const noexcept override { return "file in use"; }
  std::string message(int /*code*/) const override {
    return "it is protected or in use; close it in every program, or save to another path";
  }
  std::error_condition default_error_condition(int /*code*/) const noexcept override {
    return std::errc::permission_denied;
  }
};

std::error_code rename_handle(const Handle& file, const std::wstring& to, bool replaces) {
  const std::size_t name_bytes = to.size() * sizeof(wchar_t);
  std::vector<std::byte> buffer(sizeof(FILE_RENAME_INFO) + name_bytes);
  auto* const request = new (buffer.data()) FILE_RENAME_INFO{};
  request->FileNameLength = static_cast<DWORD>(name_bytes);
  std::memcpy(buffer.data() + offsetof(FILE_RENAME_INFO, FileName), to.data(), name_bytes);
  const auto call = [&](FILE_INFO_BY_HANDLE_CLASS kind, DWORD flags) {
    std::memcpy(buffer.data(), &flags, sizeof flags);  // In the older kind, `ReplaceIfExists`.
    return SetFileInformationByHandle(native(file), kind, request,
                                      static_cast<DWORD>(buffer.size()));
  };
  // FAT and most file servers have only the older kind, which refuses to replace an open file.
  return error_unless((replaces && call(rename_with_flags, replace_as_posix_does)) ||
                      call(FileRenameInfo, replaces ? 1 : 0));
}

std::error_code rename_path(const std::wstring& from, const std::wstring& to, bool replaces) {
  return with_retries([&] {
    std::error_code error;
    const Handle file = open_handle(from, DELETE, FILE_FLAG_OPEN_REPARSE_POINT, error);
    return error ? error : rename_handle(file, to, replaces);
  });
}

std::error_code delete_on_close(const Handle& file, bool deletes) {
  FILE_DISPOSITION_INFO disposition{static_cast<BOOLEAN>(deletes)};
  return error_unless(SetFileInformationByHandle(native(file), FileDispositionInfo, &disposition,
                                                 sizeof disposition));
}

bool has_attribute(const std::wstring& path, DWORD attribute) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

/// A security descriptor that holds the file's access list alone.
std::string access_list_of(const std::wstring& path) {
  DWORD size = 0;
  GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::string list(size, '\0');
  const bool is_read = size != 0 && GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION,
                                                     list.data(), size, &size);
  return is_read ? list : std::string();
}

}  // namespace

std::optional<Predecessor> inspect_predecessor(const std::filesystem::path& path,
                                               std::error_code& error) {
  const std::optional<FileStatus> status = status_of(path, error);
  if (error == std::errc::no_such_file_or_directory) error.clear();
  if (!status) return std::nullopt;
  Predecessor found;
  found.kind = status->kind;
  if (found.kind != FileStatus::Kind::regular) return found;
  const std::wstring name = long_path(path);
  found.permissions.access_list = access_list_of(name);
  // A link itself is opened, and not what it leads to.
  open_handle(name, FILE_WRITE_DATA, FILE_FLAG_OPEN_REPARSE_POINT, found.protection);
  if (found.protection.value() != EACCES) found.protection.clear();
  return found;
}

// The file has had its access list since it was created.
void grant(const File& /*file*/, const Permissions& /*permissions*/) noexcept {}

Folder::Folder(const std::filesystem::path& path, std::error_code& error) : path_(full_path(path)) {
  const std::optional<FileStatus> status = status_of(path_, error);
  if (status && status->kind != FileStatus::Kind::folder) error = error_from(ERROR_DIRECTORY);
}

bool Folder::has(const std::string& name) const {
  const std::wstring path = path_in(path_, name);
  // A name is also taken if it is a device's, or if its file is being deleted.
  return path.starts_with(device_prefix) ||
         GetFileAttributesW(path.c_str()) != INVALID_FILE_ATTRIBUTES ||
         GetLastError() == ERROR_ACCESS_DENIED;
}

File Folder::create(const std::string& name, const Permissions* permissions,
                    std::error_code& error) const {
  std::string list = permissions != nullptr ? permissions->access_list : std::string();
  SECURITY_ATTRIBUTES security{sizeof security, list.empty() ? nullptr : list.data(), FALSE};
  return File(open_handle(path_in(path_, name), GENERIC_READ | GENERIC_WRITE | DELETE,
                          FILE_FLAG_OVERLAPPED, error, CREATE_NEW, &security));
}

// It has a name, and a mark that removes it with its last handle. A server refuses writes to such.
File Folder::create_unnamed(const Permissions* permissions) const {
  const std::wstring volume = text_from([&](wchar_t* buffer, DWORD size) {
    return GetVolumePathNameW(path_.c_str(), buffer, size) ? lstrlenW(buffer) : 0;
  });
  if (GetDriveTypeW(volume.c_str()) != DRIVE_FIXED) return {};
  const std::string name = temporary_name();
  std::error_code error;
  File file = create(name, permissions, error);
  if (error || !delete_on_close(file.handle(), true)) return file;
  file = {};
  DeleteFileW(path_in(path_, name).c_str());
  return file;
}

std::error_code Folder::keep(const File& unnamed, const std::string& name) const {
  const std::wstring path = path_in(path_, name);
  std::error_code error = delete_on_close(unnamed.handle(), false);
  if (!error) error = rename_handle(unnamed.handle(), path, false);
  if (error) delete_on_close(unnamed.handle(), true);
  return error;
}

std::error_code Folder::rename(const std::string& from, const std::string& to) const {
  return rename_path(path_in(path_, from), path_in(path_, to), false);
}

std::error_code Folder::replace(const std::string& from, const std::string& to) const {
  static const InUseCategory in_use;
  const std::error_code error = rename_path(path_in(path_, from), path_in(path_, to), true);
  return is_in_use(error) ? std::error_code(EACCES, in_use) : error;
}

std::error_code Folder::link(const std::string& from, const std::string& to) const noexcept try {
  return error_unless(
      CreateHardLinkW(path_in(path_, to).c_str(), path_in(path_, from).c_str(), nullptr));
} catch (const std::bad_alloc&) {
  return make_error_code(std::errc::not_enough_memory);
}

// An open file may keep its name until it is closed, and a mapped one cannot be deleted. Both can
// be renamed, which frees the name at once.
std::error_code Folder::remove(const std::string& name) const noexcept try {
  const std::wstring path = path_in(path_, name);
  const std::wstring aside = path_in(path_, temporary_name());
  if (has_attribute(path, FILE_ATTRIBUTE_DIRECTORY))
    return make_error_code(std::errc::is_a_directory);
  std::error_code error = rename_path(path, aside, false);
  if (error) return error == std::errc::no_such_file_or_directory ? std::error_code() : error;
  if (has_attribute(aside, FILE_ATTRIBUTE_READONLY)) {
    SetFileAttributesW(aside.c_str(), FILE_ATTRIBUTE_NORMAL);
  }
  open_handle(aside, DELETE, FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_DELETE_ON_CLOSE, error);
  return {};
} catch (const std::exception&) {
  return make_error_code(std::errc::not_enough_memory);
}

// Only some file systems can flush a folder.
std::error_code Folder::sync() const {
  std::error_code refusal;
  const Handle folder = open_handle(long_path(path_), FILE_ADD_FILE, 0, refusal);
  if (refusal || FlushFileBuffers(native(folder))) return {};
  const DWORD code = GetLastError();
  const bool cannot = code == ERROR_INVALID_FUNCTION || code == ERROR_INVALID_PARAMETER ||
                      code == ERROR_NOT_SUPPORTED || code == ERROR_ACCESS_DENIED;
  return cannot ? std::error_code() : error_from(code);
}

FolderLock::~FolderLock() = default;

// A folder cannot be locked, so the lock is a file that nobody else may open, and that goes with
// its handle. While it is going, opening it is denied as it is in a read-only folder.
bool FolderLock::try_lock(const Folder& folder, std::error_code& error) {
  const std::wstring path = path_in(folder.path_, ".tenon-lock");
  error = with_retries([&] {
    const HANDLE file = CreateFileW(path.c_str(), DELETE, 0, nullptr, OPEN_ALWAYS,
                                    FILE_ATTRIBUTE_HIDDEN | FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    const DWORD code = GetLastError();
    handle_ = Handle(reinterpret_cast<std::intptr_t>(file));
    const bool is_held = code == ERROR_SHARING_VIOLATION || code == ERROR_DELETE_PENDING;
    return handle_ || is_held ? std::error_code() : error_from(code);
  });
  return static_cast<bool>(handle_);
}

}  // namespace tenon::platform
