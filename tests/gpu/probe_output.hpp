// For tests that read what the probe prints.
#pragma once

#include <string>

#include "plugins/sandbox.hpp"
#include "support/catch.hpp"

namespace tenon::test {

inline const std::string right = "right, 0 fallbacks\n";

inline void expect_part(const std::string& output, const std::string& part) {
  CHECK_THAT(output, contains(part));
}

}  // namespace tenon::test
