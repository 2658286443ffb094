#include "storage/zip_writer.hpp"

#include <algorithm>
#include <vector>

#include "storage/zip_callback.hpp"

namespace tenon::io {
namespace {

constexpr std::size_t max_text_bytes = 0xFFFF;  // Of a name, and of the comment.

/// The archive. libzip writes 8 KiB at a time, and goes back to patch each member's header.
class ArchiveStream {
 public:
  ArchiveStream(const AtomicFile& file, ZipErrors& errors) : file_(file), errors_(errors) {}

  ZipErrors& errors() noexcept { return errors_; }
  std::uint64_t size() const noexcept { return size_; }

  zip_int64_t answer(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return report_size(data, 0);
      case ZIP_SOURCE_TELL_WRITE: return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_SEEK_WRITE: return errors_.seek(position_, size_, data, length);
      case ZIP_SOURCE_COMMIT_WRITE: flush(); return 0;
      case ZIP_SOURCE_WRITE:
        write({static_cast<const std::byte*>(data), length});
        return static_cast<zip_int64_t>(length);
      default: return 0;
    }
  }

  void write(std::span<const std::byte> bytes) {
    if (position_ < start_ || position_ > start_ + pending_.size() ||
        pending_.size() >= flush_bytes) {
      flush();
    }
    const std::size_t at = position_ - start_;
    const std::size_t overwritten = std::min(bytes.size(), pending_.size() - at);
    std::copy_n(bytes.data(), overwritten, pending_.data() + at);
    pending_.insert(pending_.end(), bytes.data() + overwritten, bytes.data() + bytes.size());
    position_ += bytes.size();
    size_ = std::max(size_, position_);
  }

  void flush() {
    file_.write(start_, pending_);
    pending_.clear();
    start_ = position_;
  }

 private:
  static constexpr std::size_t flush_bytes = 256 << 10;

  const AtomicFile& file_;
  ZipErrors& errors_;
  std::vector<std::byte> pending_;
  std::uint64_t start_ = 0;  // Of `pending_`.
  std::uint64_t position_ = 0;
  std::uint64_t size_ = 0;
};

/// How far libzip has read in the member that it is writing.
struct Cursor {
  IZipMembers& members;
  ZipErrors& errors;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
  std::span<const std::byte> ready{};
};

struct MemberStream {
  ZipErrors& errors() const noexcept { return cursor->errors; }

  zip_int64_t answer(zip_source_cmd_t command, void* data, zip_uint64_t length) const {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT: return report_size(data, cursor->members.bytes(index));
      case ZIP_SOURCE_READ: return read({static_cast<std::byte*>(data), length});
      case ZIP_SOURCE_OPEN:
        cursor->size = cursor->members.bytes(index);
        cursor->offset = 0;
        return 0;
      default: return 0;
    }
  }

  zip_int64_t read(std::span<std::byte> destination) const {
    if (cursor->offset == cursor->size) return 0;
    if (cursor->ready.empty()) cursor->ready = cursor->members.read(index, cursor->offset);
    const std::size_t count = std::min(destination.size(), cursor->ready.size());
    std::copy_n(cursor->ready.data(), count, destination.data());
    cursor->ready = cursor->ready.subspan(count);
    cursor->offset += count;
    return static_cast<zip_int64_t>(count);
  }

  Cursor* cursor;
  std::size_t index;
};

void add_member(const std::string& label, zip_t* archive, MemberStream& stream) {
  const std::string name = stream.cursor->members.name(stream.index);
  zip_source_t* const source =
      zip_source_function(archive, ZipErrors::callback<MemberStream>, &stream);
  if (source == nullptr) throw std::bad_alloc();
  const bool fits = name.size() <= max_text_bytes && name.find('\0') == std::string::npos;
  if (!fits || zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8) < 0) {
    zip_source_free(source);
    fail<std::invalid_argument>(
        label, "a zip entry cannot be named {}: it takes printable UTF-8, under 64 KiB",
        quote(name.substr(0, 200)));
  }
  if (zip_set_file_compression(archive, stream.index, ZIP_CM_STORE, 0) != 0) {
    stream.errors().raise("cannot write", zip_get_error(archive));
  }
}

}  // namespace

std::uint64_t write_zip(const std::string& label, const AtomicFile& file, IZipMembers& members,
                        std::string_view comment) {
  if (comment.size() > max_text_bytes) {
    fail<std::invalid_argument>(label, "the metadata takes {} bytes, and a zip archive holds {}",
                                comment.size(), max_text_bytes);
  }
  const auto comment_bytes = static_cast<zip_uint16_t>(comment.size());
  ZipErrors errors(label);
  ArchiveStream output(file, errors);
  if (members.size() == 0) {
    // libzip writes no empty archive. One is the directory's end record alone.
    const char end_record[20] = {'P', 'K', 5, 6};
    output.write(std::as_bytes(std::span(end_record)));
    output.write(std::as_bytes(std::span(&comment_bytes, 1)));
    output.write(std::as_bytes(std::span(comment)));
    output.flush();
    return output.size();
  }

  Cursor cursor{members, errors};
  std::vector<MemberStream> streams;
  streams.reserve(members.size());
  auto archive = errors.open(output, ZIP_CREATE | ZIP_TRUNCATE, "cannot write");
  for (std::size_t index = 0; index < members.size(); ++index) {
    add_member(label, archive.get(), streams.emplace_back(MemberStream{&cursor, index}));
  }
  if (zip_set_archive_comment(archive.get(), comment.data(), comment_bytes) != 0 ||
      zip_close(archive.get()) != 0) {
    errors.raise("cannot write", zip_get_error(archive.get()));
  }
  std::ignore = archive.release();  // zip_close has freed it.
  return output.size();
}

}  // namespace tenon::io
