#include "io/files.hpp"

#include <array>
#include <cstring>
#include <stdexcept>

namespace tenon::test {
namespace {

std::string little(std::uint64_t value, int bytes) {
  return raw<std::uint64_t>({value}).substr(0, bytes);
}

std::uint32_t crc32(const std::string& data) {
  static const auto table = [] {
    std::array<std::uint32_t, 256> rows{};
    for (std::uint32_t byte = 0; byte < rows.size(); ++byte) {
      std::uint32_t& row = rows[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) row = (row >> 1) ^ ((row & 1) * 0xEDB88320);
    }
    return rows;
  }();
  std::uint32_t crc = ~0U;
  for (const char byte : data) crc = (crc >> 8) ^ table[(crc ^ byte) & 0xFF];
  return ~crc;
}

/// A valid deflate stream, all of whose blocks are stored.
std::string deflate(const std::string& data) {
  std::string stream;
  for (std::size_t at = 0; at < data.size(); at += 60000) {
    const std::string block = data.substr(at, 60000);
    stream += '\0' + little(block.size(), 2) + little(~block.size(), 2) + block;
  }
  return stream + '\1' + little(0xFFFF0000, 4);
}

}  // namespace

std::string framed(const std::string& header, const std::string& data) {
  return raw<std::uint64_t>({header.size()}) + header + data;
}

std::string file_of(const std::vector<Stored>& tensors, const std::string& metadata) {
  std::string members = metadata.empty() ? "" : R"("__metadata__":)" + metadata;
  std::string data;
  for (const Stored& tensor : tensors) {
    if (!members.empty()) members += ',';
    members += '"' + tensor.name + R"(":{"dtype":")" + tensor.dtype + R"(","shape":[)" +
               tensor.shape + R"(],"data_offsets":[)" + std::to_string(data.size()) + ',' +
               std::to_string(data.size() + tensor.data.size()) + "]}";
    data += tensor.data;
  }
  std::string header = '{' + members + '}';
  while (header.size() % 8 != 0) header += ' ';
  return framed(header, data);
}

std::string index_of(const std::vector<std::pair<std::string, std::string>>& places) {
  std::string members;
  for (const auto& [tensor, shard] : places) {
    members.append(members.empty() ? "\"" : ",\"").append(tensor).append("\":\"").append(shard) +=
        '"';
  }
  return R"({"metadata":{"total_size":0},"weight_map":{)" + members + "}}";
}

std::string npy_framed(const std::string& literal, const std::string& data, int version) {
  const int field = version == 1 ? 2 : 4;
  std::string header = literal;
  while ((8 + field + header.size() + 1) % 64 != 0) header += ' ';
  return "\x93NUMPY" + little(version, 2) + little(header.size() + 1, field) + header + '\n' + data;
}

std::string npy_of(const std::string& descr, const std::string& shape, const std::string& data,
                   bool fortran_order) {
  return npy_framed("{'descr': '" + descr + "', 'fortran_order': " +
                        (fortran_order ? "True" : "False") + ", 'shape': " + shape + ", }",
                    data);
}

std::string zip_of(const std::vector<Zipped>& members, bool zip64) {
  const auto field = [&](std::uint64_t value, int bytes) {
    return little(zip64 ? ~0ULL : value, bytes);
  };
  std::string body;
  std::string directory;
  for (const Zipped& member : members) {
    const std::string stored = member.deflated ? deflate(member.data) : member.data;
    const std::uint64_t size = member.data.size() + member.size_error;
    const std::string common = little(45, 4) + little(member.deflated ? 8 : 0, 2) +
                               little(0x210000, 4) + little(crc32(member.data), 4) +
                               field(stored.size(), 4) + field(size, 4) +
                               little(member.name.size(), 2);
    const std::string sizes = little(size, 8) + little(stored.size(), 8);
    const std::string local = zip64 ? little(0x100001, 4) + sizes : "";
    const std::string central = zip64 ? little(0x180001, 4) + sizes + little(body.size(), 8) : "";
    directory.append("PK\1\2" + little(45, 2)).append(common).append(little(central.size(), 2));
    directory.append(10, '\0').append(field(body.size(), 4)).append(member.name).append(central);
    body.append("PK\3\4").append(common).append(little(local.size(), 2));
    body.append(member.name).append(local).append(stored);
  }
  std::string end;
  if (zip64) {
    end = "PK\6\6" + little(44, 8) + little(0x2D002D, 4) + little(0, 8) +
          little(members.size(), 8) + little(members.size(), 8) + little(directory.size(), 8) +
          little(body.size(), 8) + "PK\6\7" + little(0, 4) +
          little(body.size() + directory.size(), 8) + little(1, 4);
  }
  return body + directory + end + "PK\5\6" + little(0, 4) + field(members.size(), 2) +
         field(members.size(), 2) + field(directory.size(), 4) + field(body.size(), 4) +
         little(0, 2);
}

std::vector<Zipped> unzip(const std::string& archive) {
  std::vector<Zipped> members;
  for (std::size_t at = 0; archive.compare(at, 4, "PK\3\4") == 0;) {
    const auto number = [&](std::size_t offset, std::size_t bytes) {
      std::size_t value = 0;
      std::memcpy(&value, &archive.at(at + offset), bytes);
      return value;
    };
    const std::size_t start = at + 30 + number(26, 2) + number(28, 2);
    members.push_back(
        {archive.substr(at + 30, number(26, 2)), archive.substr(start, number(18, 4))});
    if (crc32(members.back().data) != number(14, 4)) throw std::runtime_error("wrong checksum");
    at = start + members.back().data.size();
  }
  return members;
}

std::string gguf_string(const std::string& text) { return little(text.size(), 8) + text; }

std::string gguf_key(const std::string& key, std::uint32_t type, const std::string& value) {
  return gguf_string(key) + little(type, 4) + value;
}

std::string gguf_array(std::uint32_t type, std::uint64_t count, const std::string& items) {
  return little(type, 4) + little(count, 8) + items;
}

std::string gguf_of(const std::vector<GgufTensor>& tensors, const std::vector<std::string>& keys,
                    std::size_t alignment) {
  const auto pad = [&](std::string& bytes) {
    bytes.append((alignment - bytes.size() % alignment) % alignment, '\0');
  };
  std::string header = "GGUF" + little(3, 4) + little(tensors.size(), 8) + little(keys.size(), 8);
  for (const std::string& key : keys) header += key;
  std::string data;
  for (const GgufTensor& tensor : tensors) {
    header += gguf_string(tensor.name) + little(tensor.extents.size(), 4) + raw(tensor.extents) +
              little(tensor.type, 4) + little(data.size(), 8);
    pad(data += tensor.data);
  }
  pad(header);
  return header + data;
}

std::string pickled(const std::string& text) { return 'X' + little(text.size(), 4) + text; }
std::string pickled(std::int64_t number) { return "\x8A\x08" + little(number, 8); }

std::string pickled_dict(const std::vector<std::pair<std::string, std::string>>& items) {
  std::string operations = "ccollections\nOrderedDict\n)R(";
  for (const auto& [key, value] : items) operations += pickled(key) + value;
  return operations + 'u';
}

std::string pickled_tensor(std::int64_t offset, const std::vector<std::int64_t>& shape,
                           const std::vector<std::int64_t>& strides) {
  const auto tuple = [](const std::vector<std::int64_t>& numbers) {
    std::string operations = "(";
    for (const std::int64_t number : numbers) operations += pickled(number);
    return operations + 't';
  };
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + pickled("storage") + "ctorch\nIntStorage\n" +
         pickled("0") + pickled("cpu") + pickled(6) + "tQ" + pickled(offset) + tuple(shape) +
         tuple(strides) + "\x89}tR";
}

std::string pytorch_of(const std::string& root, const std::string& storage, bool deflated) {
  return zip_of(
      {{"model/data.pkl", "\x80\x02" + root + '.', deflated}, {"model/data/0", storage, deflated}});
}

}  // namespace tenon::test
