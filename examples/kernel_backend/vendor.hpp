// Stands for your compiler and your module loader: here, the system's C++ compiler and dlopen.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>

namespace vendor {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  void write(const char* name, const std::string& bytes) const {
    std::ofstream(path_ + name) << bytes;
  }
  std::string read(const char* name) const {
    std::ifstream file(path_ + name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  std::string path_ = "/tmp/kit-XXXXXX";
};

inline constexpr const char* compiler =
    "c++ -std=c++17 -O1 -w -shared -fPIC -fno-strict-aliasing -ffp-contract=off";

struct Compiled {
  std::string binary;  ///< Empty if it failed.
  std::string log;
};

inline Compiled compile(const std::string& source, const std::string& entry) {
  const TemporaryFolder folder;
  folder.write("/in.cpp", source + "\nextern \"C\" void launch(uint32_t n, void* const* p) {" +
                              "run_groups(" + entry + ", n, p); }");
  const std::string command = "cd " + folder.path() + " && " + compiler + " in.cpp -o out 2>log";
  const bool succeeded = std::system(command.c_str()) == 0;  // The text is fixed.
  return {succeeded ? folder.read("/out") : "", folder.read("/log")};
}

class Module {
 public:
  explicit Module(const std::string& binary) {
    const TemporaryFolder folder;
    folder.write("/module", binary);
    library_.reset(dlopen((folder.path() + "/module").c_str(), RTLD_NOW));
    if (library_) launch = reinterpret_cast<decltype(launch)>(dlsym(library_.get(), "launch"));
    if (launch == nullptr) throw std::runtime_error("the binary does not load");
  }

  void (*launch)(std::uint32_t groups, void* const* pointers) = nullptr;

 private:
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

}  // namespace vendor
