#include "platform/library.hpp"

#include <dlfcn.h>

#include <stdexcept>

namespace tenon::platform {

Library Library::search(const std::string& name) {
  void* const handle = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw std::runtime_error(::dlerror());
  return {handle, name};
}

Library Library::open(const std::filesystem::path& file) { return search(file.native()); }

Library::Symbol Library::symbol(const char* name) const noexcept {
  return reinterpret_cast<Symbol>(::dlsym(handle_, name));
}

}  // namespace tenon::platform
