// Checkpoint files made byte by byte, with none of Tenon's code: the tests' reference.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "support/folder.hpp"

namespace tenon::test {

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

/// An index of (tensor, shard) pairs, each as it stands between the quotes in JSON.
std::string index_of(const std::vector<std::pair<std::string, std::string>>& places);

/// An .npy file of that version whose header is `literal`, padded as NumPy does.
std::string npy_framed(const std::string& literal, const std::string& data, int version = 1);

/// `shape` is a Python tuple.
std::string npy_of(const std::string& descr, const std::string& shape, const std::string& data,
                   bool fortran_order = false);

struct Zipped {
  std::string name;
  std::string data;
  bool deflated = false;
  std::int64_t size_error = 0;  ///< Added to the size that it declares.
};

/// With `zip64`, every size and offset is a marker, and stands in an extra field.
std::string zip_of(const std::vector<Zipped>& members, bool zip64 = false);

/// The members of an archive with no compression. Throws for a wrong checksum.
std::vector<Zipped> unzip(const std::string& archive);

}  // namespace tenon::test
