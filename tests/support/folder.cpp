#include "support/folder.hpp"

#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <sstream>

namespace tenon::test {

namespace fs = std::filesystem;

Folder::Folder() {
  const fs::path parent = fs::canonical(fs::temp_directory_path());
  std::random_device random;
  do {
    root_ = (parent / ("tenon-test-" + std::to_string(random()))).generic_string();
  } while (!fs::create_directory(root_));
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& bytes) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  std::ofstream file(path(name), std::ios::binary);
  if (!(file << bytes).flush()) throw std::runtime_error("cannot write " + name);
  return path(name);
}

void Folder::link(const std::string& name, const std::string& target) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  fs::create_symlink(path(target), path(name));
}

std::string Folder::read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

std::string Folder::listing(const std::string& name) const {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(path(name)))
    names.insert(entry.path().filename().string());
  std::string text;
  for (const std::string& each : names) text += (text.empty() ? "" : " ") + each;
  return text;
}

}  // namespace tenon::test
