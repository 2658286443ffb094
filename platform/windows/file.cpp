// Files are opened for overlapped use: on any other handle, threads would read and write in turn.
#include "platform/file.hpp"

#include <algorithm>
#include <cstring>

#include "platform/windows/win32.hpp"

namespace tenon::platform {
namespace {

constexpr std::size_t max_transfer_bytes = 1 << 30;

/// For what `CreateEventW` and `CreateFileMappingW` return, which is null if they fail.
Handle adopt(HANDLE handle, std::error_code& error) {
  error = error_unless(handle != nullptr);
  return error ? Handle() : Handle(reinterpret_cast<std::intptr_t>(handle));
}

template <class Call, class Byte>
std::size_t transfer(Call call, const Handle& file, std::uint64_t offset, std::span<Byte> bytes,
                     std::error_code& error) {
  const Handle event = adopt(CreateEventW(nullptr, TRUE, FALSE, nullptr), error);
  if (error) return 0;
  OVERLAPPED request{};
  request.Offset = static_cast<DWORD>(offset);
  request.OffsetHigh = static_cast<DWORD>(offset >> 32);
  request.hEvent = native(event);
  const auto asked = static_cast<DWORD>(std::min(bytes.size(), max_transfer_bytes));
  DWORD count = 0;
  const bool has_started = call(native(file), bytes.data(), asked, nullptr, &request) ||
                           GetLastError() == ERROR_IO_PENDING;
  const bool is_done = has_started && GetOverlappedResult(native(file), &request, &count, TRUE);
  error = error_unless(is_done || GetLastError() == ERROR_HANDLE_EOF);
  return count;
}

}  // namespace

void Handle::close() const noexcept { CloseHandle(native(*this)); }

std::optional<FileStatus> status_of(const std::filesystem::path& path, std::error_code& error) {
  const File file(open_handle(long_path(path), FILE_READ_ATTRIBUTES, 0, error));
  return error ? std::nullopt : file.status(error);
}

File File::open_to_read(const std::filesystem::path& path, std::error_code& error) {
  return File(open_handle(long_path(path), GENERIC_READ, FILE_FLAG_OVERLAPPED, error));
}

File File::duplicate(std::error_code& error) const {
  HANDLE copy = nullptr;
  DuplicateHandle(GetCurrentProcess(), native(handle_), GetCurrentProcess(), &copy, 0, FALSE,
                  DUPLICATE_SAME_ACCESS);
  return File(adopt(copy, error));
}

std::optional<FileStatus> File::status(std::error_code& error) const {
  error.clear();
  FileStatus status;
  if (GetFileType(native(handle_)) != FILE_TYPE_DISK) return status;
  BY_HANDLE_FILE_INFORMATION facts{};
  error = error_unless(GetFileInformationByHandle(native(handle_), &facts));
  if (error) return std::nullopt;
  const auto join = [](std::uint64_t high, DWORD low) { return high << 32 | low; };
  const bool is_folder = (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  status.kind = is_folder ? FileStatus::Kind::folder : FileStatus::Kind::regular;
  status.size = join(facts.nFileSizeHigh, facts.nFileSizeLow);
  status.id = {facts.dwVolumeSerialNumber, {join(facts.nFileIndexHigh, facts.nFileIndexLow)}};
  // On ReFS only the longer number is unique. FAT lacks it.
  if (FILE_ID_INFO id{};
      GetFileInformationByHandleEx(native(handle_), FileIdInfo, &id, sizeof id)) {
    std::memcpy(status.id.index, &id.FileId, sizeof status.id.index);
  }
  return status;
}

std::size_t File::read(std::uint64_t offset, std::span<std::byte> bytes,
                       std::error_code& error) const {
  return transfer(ReadFile, handle_, offset, bytes, error);
}

std::size_t File::write(std::uint64_t offset, std::span<const std::byte> bytes,
                        std::error_code& error) const {
  return transfer(WriteFile, handle_, offset, bytes, error);
}

std::shared_ptr<const std::byte> File::map(std::uint64_t bytes, std::error_code& error) const {
  const Handle section =
      adopt(CreateFileMappingW(native(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr), error);
  if (error) return nullptr;
  const void* const view = MapViewOfFile(native(section), FILE_MAP_READ, 0, 0, bytes);
  error = error_unless(view != nullptr);
  if (error) return nullptr;
  return {static_cast<const std::byte*>(view), UnmapViewOfFile};
}

void File::reserve(std::uint64_t bytes) const noexcept {
  FILE_ALLOCATION_INFO allocation{};
  allocation.AllocationSize.QuadPart = static_cast<LONGLONG>(bytes);
  // Less than the file has would cut it short.
  if (LARGE_INTEGER size{};
      GetFileSizeEx(native(handle_), &size) && size.QuadPart < allocation.AllocationSize.QuadPart) {
    SetFileInformationByHandle(native(handle_), FileAllocationInfo, &allocation, sizeof allocation);
  }
}

// The cache manager starts writing by itself, within a second.
void File::start_write_back(std::uint64_t /*offset*/, std::uint64_t /*bytes*/) const noexcept {}

std::error_code File::sync() const noexcept {
  return error_unless(FlushFileBuffers(native(handle_)));
}

std::uint64_t max_open_files() noexcept { return 1 << 24; }

}  // namespace tenon::platform
