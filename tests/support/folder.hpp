#pragma once

#include <string>

namespace tenon::test {

/// A temporary folder. Names are relative to it.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  /// Absolute, with no symbolic link in it.
  const std::string& root() const { return root_; }
  std::string path(const std::string& name) const { return root_ + "/" + name; }

  /// These two make any missing folders. `write` returns the path.
  std::string write(const std::string& name, const std::string& bytes) const;
  void link(const std::string& name, const std::string& target) const;

  std::string read(const std::string& name) const { return read_file(path(name)); }

  /// Every name in it, or in a folder of it, sorted, with spaces between.
  std::string listing(const std::string& name = "") const;

  static std::string read_file(const std::string& path);

 private:
  std::string root_;
};

}  // namespace tenon::test
