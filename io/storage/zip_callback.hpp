// What the zip reader and writer share: C++ code behind libzip's C callbacks.
#pragma once

#include <zip.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "errors.hpp"

namespace tenon::io {

struct ZipCloser {
  void operator()(zip_t* archive) const noexcept { zip_discard(archive); }
  void operator()(zip_file_t* file) const noexcept { zip_fclose(file); }
};

/// Carries an exception from a callback, past libzip, to the code that called libzip.
class ZipErrors {
 public:
  explicit ZipErrors(const std::string& label) : label_(label) { zip_error_init(&error_); }
  ZipErrors(const ZipErrors&) = delete;
  ZipErrors& operator=(const ZipErrors&) = delete;
  ~ZipErrors() { zip_error_fini(&error_); }

  /// Where libzip's helpers put their errors.
  zip_error_t* get() noexcept { return &error_; }

  /// Throws what a callback threw, or else libzip's `error` after `context`.
  [[noreturn]] void raise(std::string_view context, zip_error_t* error) {
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    fail(label_, "{}: {}", context, zip_error_strerror(error));
  }

  /// The callback for a `Stream` that has `answer(command, data, length)` and `errors()`.
  template <class Stream>
  static zip_int64_t callback(void* stream, void* data, zip_uint64_t length,
                              zip_source_cmd_t command) noexcept {
    ZipErrors& errors = static_cast<Stream*>(stream)->errors();
    if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(errors.get(), data, length);
    try {
      return static_cast<Stream*>(stream)->answer(command, data, length);
    } catch (...) {
      if (!errors.thrown_) errors.thrown_ = std::current_exception();
      zip_error_set(errors.get(), ZIP_ER_INTERNAL, 0);
      return -1;
    }
  }

  /// `stream` must outlive the archive.
  template <class Stream>
  std::unique_ptr<zip_t, ZipCloser> open(Stream& stream, int flags, std::string_view context) {
    zip_source_t* const source = zip_source_function_create(callback<Stream>, &stream, get());
    if (source == nullptr) raise(context, get());
    std::unique_ptr<zip_t, ZipCloser> archive(zip_open_from_source(source, flags, get()));
    if (archive) return archive;
    zip_source_free(source);
    raise(context, get());
  }

  /// Answers a command to seek. Returns its status.
  zip_int64_t seek(std::uint64_t& position, std::uint64_t size, void* data, zip_uint64_t length) {
    const zip_int64_t target = zip_source_seek_compute_offset(position, size, data, length, get());
    if (target < 0) return -1;
    position = target;
    return 0;
  }

 private:
  const std::string& label_;
  zip_error_t error_{};
  std::exception_ptr thrown_;
};

/// Answers a command to stat.
inline zip_int64_t report_size(void* data, std::uint64_t size) {
  zip_stat_t& status = *static_cast<zip_stat_t*>(data);
  zip_stat_init(&status);
  status.size = size;
  status.mtime = 315'662'400;  // In 1980, zip's first year: the same tensors give the same file.
  status.valid = ZIP_STAT_SIZE | ZIP_STAT_MTIME;
  return sizeof status;
}

}  // namespace tenon::io
