// Shared libraries that are loaded at run time.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tenon::platform {

/// A library that is never unloaded, so copies and function pointers stay valid. Failures are
/// `std::runtime_error`s in the system's words.
class Library {
 public:
  /// Loads the first of `names` that loads, and otherwise throws the reason for each. List the
  /// names for every system together: one that ends in ".dll" is tried only on Windows, one that
  /// ends in
  /// ".dylib" only on macOS, and any other only on Linux. A name is an absolute path, or is looked
  /// up where the system keeps libraries. On Windows that excludes the working directory.
  static Library find(const std::vector<std::string>& names);

  /// Loads exactly `file`, which is an absolute path.
  static Library open(const std::filesystem::path& file);

  /// Null if the library lacks it.
  template <class Pointer>
  [[nodiscard]] Pointer optional_function(const char* name) const noexcept {
    return reinterpret_cast<Pointer>(symbol(name));
  }

  template <class Pointer>
  [[nodiscard]] Pointer function(const char* name) const {
    return reinterpret_cast<Pointer>(required_symbol(name));
  }

 private:
  /// Compilers let this type be cast to any function's.
  using Symbol = void (*)();

  Library(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}

  static Library search(const std::string& name);
  [[nodiscard]] Symbol symbol(const char* name) const noexcept;
  [[nodiscard]] Symbol required_symbol(const char* name) const;

  void* handle_;
  std::string name_;
};

}  // namespace tenon::platform
