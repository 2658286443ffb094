#include "platform/windows/win32.hpp"

namespace tenon::platform {

std::error_code error_from(DWORD code) noexcept {
  using std::errc;
  switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return make_error_code(errc::no_such_file_or_directory);
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return make_error_code(errc::file_exists);
    case ERROR_ACCESS_DENIED: return make_error_code(errc::permission_denied);
    case ERROR_DIRECTORY: return make_error_code(errc::not_a_directory);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return make_error_code(errc::no_space_on_device);
    default: return {static_cast<int>(code), std::system_category()};
  }
}

std::wstring full_path(const std::filesystem::path& path) {
  return text_from([&](wchar_t* buffer, DWORD size) {
    return GetFullPathNameW(path.c_str(), size, buffer, nullptr);
  });
}

std::wstring long_path(const std::filesystem::path& path) {
  std::wstring full = full_path(path);
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(device_prefix)) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

Handle open_handle(const std::wstring& path, DWORD access, DWORD flags, std::error_code& error,
                   DWORD disposition, SECURITY_ATTRIBUTES* security) {
  const HANDLE handle = CreateFileW(path.c_str(), access, share_all, security, disposition,
                                    flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  error = error_unless(handle != INVALID_HANDLE_VALUE);
  return Handle(reinterpret_cast<std::intptr_t>(handle));
}

}  // namespace tenon::platform
