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

/// With its length before it.
std::string gguf_string(const std::string& text);

/// A key, the number of a type, and the value's bytes.
std::string gguf_key(const std::string& key, std::uint32_t type, const std::string& value);

/// The value of an array.
std::string gguf_array(std::uint32_t type, std::uint64_t count, const std::string& items);

struct GgufTensor {
  std::string name;
  std::uint32_t type = 0;
  std::vector<std::uint64_t> extents;  ///< In GGUF's order: the row's length comes first.
  std::string data;
};

/// Each tensor is padded to `alignment`, which `keys` must give unless it is 32.
std::string gguf_of(const std::vector<GgufTensor>& tensors,
                    const std::vector<std::string>& keys = {}, std::size_t alignment = 32);

/// The operations of a pickle that push these values.
std::string pickled(const std::string& text);
std::string pickled(std::int64_t number);
std::string pickled_dict(const std::vector<std::pair<std::string, std::string>>& items);

/// A view of the i32 storage "0".
std::string pickled_tensor(std::int64_t offset, const std::vector<std::int64_t>& shape,
                           const std::vector<std::int64_t>& strides);

/// As torch.save writes it. `root` pushes the object.
std::string pytorch_of(const std::string& root, const std::string& storage, bool deflated = false);

}  // namespace tenon::test
