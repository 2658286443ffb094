// What the Windows files share.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <filesystem>
#include <string>
#include <system_error>

#include "platform/file.hpp"

namespace tenon::platform {

/// As on POSIX, an open file may still be written, renamed and removed by others.
inline constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

inline HANDLE native(const Handle& handle) noexcept {
  return reinterpret_cast<HANDLE>(handle.get());
}

/// The common codes become errno's, so that callers and messages are the same on every system.
std::error_code error_from(DWORD code) noexcept;

/// For the result of a call that returns false and sets the last error.
inline std::error_code error_unless(bool succeeded) noexcept {
  return succeeded ? std::error_code() : error_from(GetLastError());
}

/// What the full path of a device, such as NUL, starts with.
inline constexpr std::wstring_view device_prefix = LR"(\\.\)";

/// Absolute, and as Windows understands it: "a." is "a", and "NUL" is a device.
std::wstring full_path(const std::filesystem::path& path);

/// The same, in the form that has no limit of 260 characters.
std::wstring long_path(const std::filesystem::path& path);

/// `CreateFileW`, for folders too.
Handle open_handle(const std::wstring& path, DWORD access, DWORD flags, std::error_code& error,
                   DWORD disposition = OPEN_EXISTING, SECURITY_ATTRIBUTES* security = nullptr);

/// The text that `fill(buffer, size)` writes. It returns the length, or at least `size` if the
/// buffer is too small.
template <class Fill>
std::wstring text_from(Fill fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

}  // namespace tenon::platform
