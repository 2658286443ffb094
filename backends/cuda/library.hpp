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

/// Returns what `load` makes of the newest major release for which it throws no
/// `std::runtime_error`. A driver runs the code of its own major release and of older ones.
template <class Load>
auto newest_for_driver(int driver_major, Load load) {
  constexpr int oldest_major = 12;
  std::string reasons;
  for (int major = driver_major; major >= oldest_major; --major) {
    try {
      return load(major);
    } catch (const std::runtime_error& error) {
      reasons.append(reasons.empty() ? "" : "; ").append(error.what());
    }
  }
  throw std::runtime_error(reasons);
}

}  // namespace tenon::cuda
