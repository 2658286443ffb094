#include "platform/library.hpp"

#include <stdexcept>

#include "platform/system.hpp"

namespace tenon::platform {
namespace {

System system_of(const std::string& library) {
  if (library.ends_with(".dll")) return System::windows;
  return library.ends_with(".dylib") ? System::macos : System::gnu_linux;
}

}  // namespace

Library Library::find(const std::vector<std::string>& names) {
  std::string reasons;
  for (const std::string& name : names) {
    if (system_of(name) != this_system) continue;
    try {
      return search(name);
    } catch (const std::runtime_error& error) {
      reasons.append(reasons.empty() ? "" : "; ").append(error.what());
    }
  }
  throw std::runtime_error(reasons.empty() ? "the library does not exist for this system"
                                           : reasons);
}

Library::Symbol Library::required_symbol(const char* name) const {
  const Symbol found = symbol(name);
  if (found == nullptr) throw std::runtime_error(name_ + ": undefined symbol: " + name);
  return found;
}

}  // namespace tenon::platform
