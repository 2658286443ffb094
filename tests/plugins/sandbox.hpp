// A temporary folder in which to lay out plugins, and to run the probe.
#pragma once

#include <string>
#include <vector>

#include "support/folder.hpp"

namespace tenon::test {

using Words = std::vector<std::string>;

class Sandbox : public Folder {
 public:
  void add_toys(const std::string& folder, const Words& toys) const;

  /// Runs the probe here, and returns its output and errors as one text. `variables` are as
  /// "NAME=VALUE", and no other TENON_ variable is set. In the text, the sandbox's path is "~" and
  /// that of Tenon's own plugins is "BUNDLED". A status other than 0 adds a last line.
  std::string probe(const Words& steps, const Words& variables = {}) const;
};

/// The bytes of a file that toys/ builds.
std::string toy_file(const std::string& name);

}  // namespace tenon::test
