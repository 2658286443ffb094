#include "storage/source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "errors.hpp"

namespace tenon::io {

// Without O_NONBLOCK, opening a pipe would wait for its writer.
constexpr int read_flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

Source::Source(const std::string& path) : label_(label_of(path)), path_(path) {
  adopt(::open(path.c_str(), read_flags));
}

Source::Source(std::string label, int descriptor) : label_(std::move(label)) { adopt(descriptor); }

void Source::adopt(int descriptor) {
  struct stat status {};
  if (!file_.reset(descriptor) || ::fstat(descriptor, &status) != 0)
    fail_with_errno(label_, "open");
  if (!S_ISREG(status.st_mode)) fail(label_, "is a folder, a pipe or a device, not a regular file");
  size_ = status.st_size;
  device_ = status.st_dev;
  inode_ = status.st_ino;
}

bool Source::is_same_file(const struct stat& status) const {
  return status.st_ino == inode_ && status.st_dev == device_;
}

void Source::read(std::uint64_t offset, std::span<std::byte> destination) const {
  if (file_.get() >= 0) return read_file(file_.get(), offset, destination);
  Descriptor again;
  struct stat status {};
  if (mapping_ && again.reset(::open(path_.c_str(), read_flags)) &&
      ::fstat(again.get(), &status) == 0 && is_same_file(status)) {
    return read_file(again.get(), offset, destination);
  }
  std::ranges::copy(memory_.subspan(offset, destination.size()), destination.begin());
}

void Source::read_file(int descriptor, std::uint64_t offset,
                       std::span<std::byte> destination) const {
  while (!destination.empty()) {
    const ssize_t count =
        ::pread(descriptor, destination.data(), destination.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno(label_, "read");
    if (count == 0) {
      fail(label_, "the file shrank while it was open: it had {} bytes, and byte {} is gone", size_,
           offset);
    }
    offset += count;
    destination = destination.subspan(count);
  }
}

std::shared_ptr<const std::byte> Source::map() const {
  // Catches a file that has shrunk already.
  std::byte last{};
  read(size_ - 1, {&last, 1});
  if (file_.get() < 0) return {mapping_, memory_.data()};
  const std::lock_guard lock(shared_->mutex);
  if (std::shared_ptr<const std::byte> bytes = shared_->bytes.lock()) return bytes;
  void* const address = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_.get(), 0);
  if (address == MAP_FAILED) fail_with_errno(label_, "map");  // NOLINT(performance-no-int-to-ptr)
  std::shared_ptr<const std::byte> bytes(
      static_cast<const std::byte*>(address),
      [address, size = size_](const std::byte* /*first*/) { ::munmap(address, size); });
  shared_->bytes = bytes;
  return bytes;
}

bool Source::is_current() const {
  struct stat status {};
  return ::stat(path_.c_str(), &status) == 0 && is_same_file(status);
}

void Source::close_descriptor() {
  mapping_ = map();
  memory_ = {mapping_.get(), size_};
  file_.reset(-1);
}

}  // namespace tenon::io
