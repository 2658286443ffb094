#include "storage/zip_reader.hpp"

#include <algorithm>
#include <array>

#include "storage/zip_callback.hpp"

namespace tenon::io {
namespace {

/// Deflate spends at least two bits on a run of 258 bytes.
constexpr std::uint64_t max_deflate_ratio = 1032;

}  // namespace

class ZipReader::Stream {
 public:
  explicit Stream(const Source& source)
      : source_(source),
        errors_(source.label()),
        archive_(errors_.open(*this, ZIP_RDONLY, "is a damaged zip archive (cut short?)")) {}

  zip_t* archive() const noexcept { return archive_.get(); }
  ZipErrors& errors() noexcept { return errors_; }

  zip_int64_t answer(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT: return report_size(data, source_.size());
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_SEEK: return errors_.seek(position_, source_.size(), data, length);
      case ZIP_SOURCE_READ:
        length = std::min(length, source_.size() - position_);
        source_.read(position_, {static_cast<std::byte*>(data), length});
        position_ += length;
        return static_cast<zip_int64_t>(length);
      default: return 0;
    }
  }

  ZipMember member(std::size_t index) {
    zip_stat_t status{};
    if (zip_stat_index(archive(), index, ZIP_FL_ENC_RAW, &status) != 0) {
      errors_.raise("is a damaged zip archive", zip_get_error(archive()));
    }
    const bool is_stored = status.comp_method == ZIP_CM_STORE;
    if (!is_stored && status.comp_method != ZIP_CM_DEFLATE) {
      fail(source_.label(), "zip entry {} is compressed by method {}; Tenon reads only deflate",
           quote(status.name), status.comp_method);
    }
    if (status.encryption_method != ZIP_EM_NONE) {
      fail(source_.label(), "zip entry {} is encrypted", quote(status.name));
    }
    if (is_stored && status.comp_size > status.size) refuse_larger(status.name, status.size);
    if (status.size / (is_stored ? 1 : max_deflate_ratio) > status.comp_size) {
      fail(source_.label(), "zip entry {} declares {} bytes, more than its {} stored ones can hold",
           quote(status.name), status.size, status.comp_size);
    }
    return {status.name, status.size, status.comp_size, !is_stored, status.crc};
  }

  void read(std::size_t index, std::uint64_t offset, std::span<std::byte> destination) {
    if (!file_ || index != index_ || offset < offset_) open(index);
    if (offset_ < offset) {
      std::array<std::byte, 16 << 10> skipped{};
      while (offset_ < offset)
        fill({skipped.data(), std::min<std::size_t>(skipped.size(), offset - offset_)});
    }
    fill(destination);
  }

  std::optional<std::uint64_t> data_offset(std::size_t index) {
    const ZipMember declared = member(index);
    if (declared.is_compressed) return std::nullopt;
    if (declared.size == 0) return 0;
    // libzip has no call for this, but it reads a stored member with no buffer in between.
    std::byte first{};
    read(index, 0, {&first, 1});
    if (declared.size - 1 > source_.size() - position_)
      fail(source_.label(), "{} (cut short?)", damaged());
    return position_ - 1;
  }

  void verify(std::size_t index) {
    const ZipMember declared = member(index);
    read(index, declared.size, {});
    // libzip compares the checksum when it meets the end.
    std::byte extra{};
    if (read_some({&extra, 1}) != 0) refuse_larger(declared.name, declared.size);
    file_.reset();
  }

 private:
  [[noreturn]] void refuse_larger(std::string_view name, std::uint64_t size) const {
    fail(source_.label(), "zip entry {} is larger than the {} bytes that it declares", quote(name),
         size);
  }

  std::string damaged() {
    return fmt::format("zip entry {} is damaged", quote(member(index_).name));
  }

  void open(std::size_t index) {
    index_ = index;
    offset_ = 0;
    file_.reset(zip_fopen_index(archive(), index, 0));
    if (!file_) errors_.raise(damaged(), zip_get_error(archive()));
  }

  std::size_t read_some(std::span<std::byte> destination) {
    const zip_int64_t count = zip_fread(file_.get(), destination.data(), destination.size());
    if (count < 0) {
      const auto failed = std::move(file_);
      errors_.raise(damaged(), zip_file_get_error(failed.get()));
    }
    offset_ += count;
    return count;
  }

  void fill(std::span<std::byte> destination) {
    while (!destination.empty()) {
      const std::size_t count = read_some(destination);
      if (count == 0) fail(source_.label(), "{}: it ends at byte {}", damaged(), offset_);
      destination = destination.subspan(count);
    }
  }

  const Source& source_;
  std::uint64_t position_ = 0;  // In the archive.
  ZipErrors errors_;
  std::unique_ptr<zip_t, ZipCloser> archive_;
  std::unique_ptr<zip_file_t, ZipCloser> file_;
  std::size_t index_ = 0;
  std::uint64_t offset_ = 0;  // In the open member.
};

ZipReader::ZipReader(const Source& source) : stream_(std::make_unique<Stream>(source)) {}
ZipReader::~ZipReader() = default;

std::size_t ZipReader::size() const { return zip_get_num_entries(stream_->archive(), 0); }

std::string_view ZipReader::comment() const {
  int length = 0;
  const char* const text = zip_get_archive_comment(stream_->archive(), &length, ZIP_FL_ENC_RAW);
  return text == nullptr ? std::string_view() : std::string_view(text, length);
}

ZipMember ZipReader::member(std::size_t index) const { return stream_->member(index); }

void ZipReader::read(std::size_t index, std::uint64_t offset, std::span<std::byte> destination) {
  stream_->read(index, offset, destination);
}

std::optional<std::uint64_t> ZipReader::data_offset(std::size_t index) {
  return stream_->data_offset(index);
}

std::string ZipReader::read_all(std::size_t index) {
  std::string bytes(member(index).size, '\0');
  read(index, 0, std::as_writable_bytes(std::span(bytes)));
  verify(index);
  return bytes;
}

void ZipReader::verify(std::size_t index) { stream_->verify(index); }

std::shared_ptr<ZipReader> ZipPool::borrow() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<ZipReader> reader;
  if (!readers_.empty()) {
    reader = std::move(readers_.back());
    readers_.pop_back();
  }
  lock.unlock();
  if (!reader) reader = std::make_shared<ZipReader>(source_);
  return {reader.get(), [this, reader](ZipReader* /*returned*/) {
            const std::scoped_lock returning(mutex_);
            try {
              readers_.push_back(reader);
            } catch (const std::bad_alloc&) {
              // The next borrower makes another.
            }
          }};
}

}  // namespace tenon::io
