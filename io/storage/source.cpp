#include "storage/source.hpp"

#include <algorithm>

#include "errors.hpp"

namespace tenon::io {

Source::Source(const std::filesystem::path& path) : label_(label_of(path)), path_(path) {
  std::error_code error;
  file_ = platform::File::open_to_read(path, error);
  require_success(error, label_, "open");
  inspect();
}

Source::Source(std::string label, platform::File file)
    : label_(std::move(label)), file_(std::move(file)) {
  inspect();
}

void Source::inspect() {
  std::error_code error;
  const platform::FileStatus status = file_.status(error).value_or(platform::FileStatus());
  require_success(error, label_, "open");
  if (status.kind != platform::FileStatus::Kind::regular) {
    fail(label_, "is a folder, a pipe or a device, not a regular file");
  }
  size_ = status.size;
  id_ = status.id;
}

bool Source::is_same_file(const std::optional<platform::FileStatus>& status) const {
  return status && status->id == id_;
}

void Source::read(std::uint64_t offset, std::span<std::byte> destination) const {
  if (file_) return read_file(file_, offset, destination);
  if (mapping_) {
    std::error_code gone;
    const platform::File again = platform::File::open_to_read(path_, gone);
    if (again && is_same_file(again.status(gone))) return read_file(again, offset, destination);
  }
  std::ranges::copy(memory_.subspan(offset, destination.size()), destination.begin());
}

void Source::read_file(const platform::File& file, std::uint64_t offset,
                       std::span<std::byte> destination) const {
  while (!destination.empty()) {
    std::error_code error;
    const std::size_t count = file.read(offset, destination, error);
    require_success(error, label_, "read");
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
  if (!file_) return {mapping_, memory_.data()};
  const std::lock_guard lock(shared_->mutex);
  if (std::shared_ptr<const std::byte> bytes = shared_->bytes.lock()) return bytes;
  std::error_code error;
  std::shared_ptr<const std::byte> bytes = file_.map(size_, error);
  require_success(error, label_, "map");
  shared_->bytes = bytes;
  return bytes;
}

bool Source::is_current() const {
  std::error_code gone;
  return is_same_file(platform::status_of(path_, gone));
}

void Source::close_descriptor() {
  mapping_ = map();
  memory_ = {mapping_.get(), size_};
  file_ = {};
}

void Source::close() noexcept {
  file_ = {};
  memory_ = {};
  mapping_.reset();
}

}  // namespace tenon::io
