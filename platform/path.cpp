#include "platform/path.hpp"

#include <cstdio>
#include <random>

namespace tenon::platform {

std::string temporary_name() {
  std::random_device random;
  char name[32];
  static_cast<void>(std::snprintf(name, sizeof name, ".tenon-%08x%08x.tmp", random(), random()));
  return name;
}

bool is_temporary_name(const std::string& name) { return matches_glob(".tenon-*.tmp", name); }

}  // namespace tenon::platform
