#include "storage/source.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "errors.hpp"

namespace tenon::io {

Source::Source(const std::string& path) : label_(label_of(path)), path_(path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  adopt(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

Source::Source(std::string label, int descriptor) : label_(std::move(label)) { adopt(descriptor); }

void Source::adopt(int descriptor) {
  struct stat status {};
  if (!file_.reset(descriptor) || ::fstat(descriptor, &status) != 0)
    fail_with_errno(label_, "open");
  if (!S_ISREG(status.st_mode)) fail(label_, "is a folder, a pipe or a device, not a regular file");
  size_ = status.st_size;
}

void Source::read(std::uint64_t offset, std::span<std::byte> destination) const {
  if (file_.get() < 0) {
    std::ranges::copy(memory_.subspan(offset, destination.size()), destination.begin());
    return;
  }
  while (!destination.empty()) {
    const ssize_t count =
        ::pread(file_.get(), destination.data(), destination.size(), static_cast<off_t>(offset));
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
  if (file_.get() < 0) return {std::shared_ptr<void>(), memory_.data()};
  // Catches a file that has shrunk already.
  std::byte last{};
  read(size_ - 1, {&last, 1});
  void* const address = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_.get(), 0);
  if (address == MAP_FAILED) fail_with_errno(label_, "map");  // NOLINT(performance-no-int-to-ptr)
  return {static_cast<const std::byte*>(address),
          [address, size = size_](const std::byte* /*first*/) { ::munmap(address, size); }};
}

bool Source::is_current() const {
  struct stat opened {};
  struct stat named {};
  return ::fstat(file_.get(), &opened) == 0 && ::stat(path_.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

void Source::lock() const {
  while (::flock(file_.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
}

}  // namespace tenon::io
