// Safetensors files made byte by byte, with none of Tenon's code: the tests' reference.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenon::test {

/// A temporary folder. Names are relative to it.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string path(const std::string& name) const { return root_ + "/" + name; }

  /// Returns the path.
  std::string write(const std::string& name, const std::string& bytes) const;
  std::string read(const std::string& name) const;

  /// Every name in it, sorted, with spaces between.
  std::string listing() const;

 private:
  std::string root_;
};

template <class T>
std::string raw(const std::vector<T>& values) {
  const char* const first = reinterpret_cast<const char*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

/// The length field, then `header` as it is, then `data`.
std::string framed(const std::string& header, const std::string& data = "");

struct Stored {
  std::string name;  ///< As it stands between the quotes in JSON.
  std::string dtype;
  std::string shape;  ///< As "2,3".
  std::string data;
};

/// A whole file, with the data in the order given and the header padded to 8 bytes. `metadata` is
/// a JSON object, or empty.
std::string file_of(const std::vector<Stored>& tensors, const std::string& metadata = "");

}  // namespace tenon::test
