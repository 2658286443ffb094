// A temporary folder in which to lay out plugins, and to run the probe.
#pragma once

#include <string>
#include <vector>

namespace tenon::test {

using Words = std::vector<std::string>;

class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  /// The absolute path of `name`, which is relative to the sandbox, as all names here are.
  std::string path(const std::string& name) const;

  /// These make any missing folders.
  void write(const std::string& name, const std::string& bytes) const;
  void link(const std::string& name, const std::string& target) const;
  void add_toys(const std::string& folder, const Words& toys) const;

  /// Runs the probe here, and returns its output and errors as one text. `variables` are as
  /// "NAME=VALUE", and no other TENON_ variable is set. In the text, the sandbox's path is "~" and
  /// that of Tenon's own plugins is "BUNDLED". A status other than 0 adds a last line.
  std::string probe(const Words& steps, const Words& variables = {}) const;

 private:
  std::string root_;
};

/// The bytes of a file that toys/ builds.
std::string toy_file(const std::string& name);

}  // namespace tenon::test
