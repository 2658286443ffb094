// Running an example as its user would.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/folder.hpp"

namespace tenon::test {

using Ids = std::vector<int>;

inline std::string joined(const Ids& ids) {
  std::string text;
  for (const int id : ids) text += (text.empty() ? "" : ",") + std::to_string(id);
  return text;
}

struct Output {
  bool succeeded;
  std::string out;
  std::string err;
};

/// Runs `program` in `folder`. Its first argument is `model`.
inline Output run(const std::string& program, const Folder& folder, const std::string& arguments,
                  const std::string& model = ".") {
  const std::string line = "cd '" + folder.root() + "' && TENON_PLUGIN_PATH='" OPAQUE_FOLDER "' '" +
                           program + "' " + model + " " + arguments;
  const bool succeeded = std::system((line + " >out 2>err").c_str()) == 0;
  return {succeeded, folder.read("out"), folder.read("err")};
}

inline void check_refusal(const Output& output, const std::string& cause) {
  CHECK(!output.succeeded);
  CHECK(output.out.empty());
  CHECK_THAT(output.err, contains(cause));
}

}  // namespace tenon::test
