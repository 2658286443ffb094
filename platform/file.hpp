// Open files. A call that fails sets or returns an error code, and the caller words the message.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <system_error>
#include <utility>

namespace tenon::platform {

/// Owns a file descriptor or a Windows handle. Programs that this one starts do not inherit it.
class Handle {
 public:
  Handle() = default;
  /// Takes the result of a call that opens something, failed (-1) or not.
  explicit Handle(std::intptr_t value) noexcept : value_(value) {}
  Handle(Handle&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Handle& operator=(Handle&& other) noexcept {
    Handle taken(std::move(other));
    std::swap(value_, taken.value_);
    return *this;
  }
  ~Handle() {
    if (*this) close();
  }

  explicit operator bool() const noexcept { return value_ != -1; }
  std::intptr_t get() const noexcept { return value_; }

 private:
  void close() const noexcept;

  std::intptr_t value_ = -1;
};

/// Equal for all the names of one file.
struct FileId {
  std::uint64_t volume = 0;
  std::uint64_t index[2] = {};

  bool operator==(const FileId&) const = default;
};

struct FileStatus {
  enum class Kind { regular, folder, other };

  Kind kind = Kind::other;
  std::uint64_t size = 0;
  FileId id;
};

/// Of what `path` leads to, through any links.
std::optional<FileStatus> status_of(const std::filesystem::path& path, std::error_code& error);

/// While it is open, others may still write, rename or remove the file. Any number of threads may
/// read and write at once.
class File {
 public:
  File() = default;
  explicit File(Handle handle) noexcept : handle_(std::move(handle)) {}

  /// Does not wait for the writer of a pipe.
  static File open_to_read(const std::filesystem::path& path, std::error_code& error);
  File duplicate(std::error_code& error) const;

  explicit operator bool() const noexcept { return static_cast<bool>(handle_); }
  const Handle& handle() const noexcept { return handle_; }

  std::optional<FileStatus> status(std::error_code& error) const;

  /// Both return the number of bytes, which may be fewer than asked. A read gives 0 at the end.
  std::size_t read(std::uint64_t offset, std::span<std::byte> bytes, std::error_code& error) const;
  std::size_t write(std::uint64_t offset, std::span<const std::byte> bytes,
                    std::error_code& error) const;

  /// The first `bytes`, read-only. They outlive this.
  std::shared_ptr<const std::byte> map(std::uint64_t bytes, std::error_code& error) const;

  /// Two hints: the size that it will have, and a range that is ready for the disk.
  void reserve(std::uint64_t bytes) const noexcept;
  void start_write_back(std::uint64_t offset, std::uint64_t bytes) const noexcept;

  /// Returns once the data is on disk.
  [[nodiscard]] std::error_code sync() const noexcept;

 private:
  Handle handle_;
};

/// How many files the process may have open.
std::uint64_t max_open_files() noexcept;

}  // namespace tenon::platform
