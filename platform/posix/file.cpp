#include "platform/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "platform/posix/variant.hpp"

namespace tenon::platform {
namespace {

/// macOS refuses more than 2 GiB in one call.
constexpr std::size_t max_transfer_bytes = 1 << 30;

std::optional<FileStatus> translate(int result, const struct stat& status, std::error_code& error) {
  error = error_of(result);
  if (error) return std::nullopt;
  return FileStatus{kind_of(status), static_cast<std::uint64_t>(status.st_size),
                    FileId{static_cast<std::uint64_t>(status.st_dev), {status.st_ino}}};
}

File adopt(int descriptor, std::error_code& error) {
  error = error_of(descriptor);
  return File(Handle(descriptor));
}

template <class Call, class Byte>
std::size_t transfer(Call call, const Handle& file, std::uint64_t offset, std::span<Byte> bytes,
                     std::error_code& error) {
  ssize_t count = 0;
  do {
    count = call(descriptor_of(file), bytes.data(), std::min(bytes.size(), max_transfer_bytes),
                 static_cast<off_t>(offset));
  } while (count < 0 && errno == EINTR);
  error = error_of(count);
  return error ? 0 : count;
}

}  // namespace

void Handle::close() const noexcept { ::close(descriptor_of(*this)); }

std::optional<FileStatus> status_of(const std::filesystem::path& path, std::error_code& error) {
  struct stat status {};
  return translate(::stat(path.c_str(), &status), status, error);
}

File File::open_to_read(const std::filesystem::path& path, std::error_code& error) {
  return adopt(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), error);
}

File File::duplicate(std::error_code& error) const {
  return adopt(::fcntl(descriptor_of(handle_), F_DUPFD_CLOEXEC, 0), error);
}

std::optional<FileStatus> File::status(std::error_code& error) const {
  struct stat status {};
  return translate(::fstat(descriptor_of(handle_), &status), status, error);
}

std::size_t File::read(std::uint64_t offset, std::span<std::byte> bytes,
                       std::error_code& error) const {
  return transfer(::pread, handle_, offset, bytes, error);
}

std::size_t File::write(std::uint64_t offset, std::span<const std::byte> bytes,
                        std::error_code& error) const {
  return transfer(::pwrite, handle_, offset, bytes, error);
}

std::shared_ptr<const std::byte> File::map(std::uint64_t bytes, std::error_code& error) const {
  void* const address = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor_of(handle_), 0);
  error = error_of(address == MAP_FAILED ? -1 : 0);  // NOLINT(performance-no-int-to-ptr)
  if (error) return nullptr;
  return {static_cast<const std::byte*>(address),
          [address, bytes](const std::byte* /*first*/) { ::munmap(address, bytes); }};
}

std::error_code File::sync() const noexcept {
  return error_of(sync_to_disk(descriptor_of(handle_)));
}

std::uint64_t max_open_files() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace tenon::platform
