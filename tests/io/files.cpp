#include "io/files.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

namespace tenon::test {

namespace fs = std::filesystem;

Folder::Folder() : root_(fs::temp_directory_path() / "tenon-io-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& bytes) const {
  std::ofstream file(path(name), std::ios::binary);
  if (!(file << bytes).flush()) throw std::runtime_error("cannot write " + name);
  return path(name);
}

std::string Folder::read(const std::string& name) const {
  const std::ifstream file(path(name), std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + name);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

std::string Folder::listing() const {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(root_)) names.insert(entry.path().filename());
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + name;
  return text;
}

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

}  // namespace tenon::test
