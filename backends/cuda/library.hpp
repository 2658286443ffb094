// A vendor's shared library, which is never unloaded.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace tenon::cuda {

/// Failures are `std::runtime_error`s in the system's words.
class Library {
 public:
  explicit Library(const std::string& file)
      : handle_(found(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL))) {}

  template <class Pointer>
  Pointer function(const char* name) const {
    return reinterpret_cast<Pointer>(found(dlsym(handle_, name)));
  }

 private:
  static void* found(void* result) {
    if (result == nullptr) throw std::runtime_error(dlerror());
    return result;
  }

  void* handle_;
};

}  // namespace tenon::cuda
