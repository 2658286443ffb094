#include "storage/source.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "errors.hpp"

namespace tenon::io {

Source::Source(const std::filesystem::path& path) : label_(label_of(path)) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  struct stat status {};
  if (!file_.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) ||
      ::fstat(file_.get(), &status) != 0) {
    fail_with_errno(label_, "open");
  }
  if (S_ISDIR(status.st_mode)) fail(label_, "is a directory; name a .safetensors file in it");
  if (!S_ISREG(status.st_mode)) fail(label_, "is a pipe or a device, not a regular file");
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

}  // namespace tenon::io
