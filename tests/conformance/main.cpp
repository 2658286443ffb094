// tenon-conformance: checks one device against independent references.
#include <CLI/CLI.hpp>
#include <iostream>
#include <string>
#include <vector>

#include "conformance/device_under_test.hpp"
#include "support/catch.hpp"
#include "tenon/registry.hpp"

namespace {

constexpr int status_failed = 1;
constexpr int status_skipped = 77;

std::string device_name;
bool device_was_tested = false;

int run_tests(const char* program, const std::vector<std::string>& catch_arguments) {
  std::vector<const char*> arguments{program};
  for (const std::string& argument : catch_arguments) arguments.push_back(argument.c_str());
  // Catch2 2 returns the number of failures, which could read as a skip.
  if (tenon::test::run_catch(static_cast<int>(arguments.size()), arguments.data()) != 0) {
    return status_failed;
  }
  if (!device_was_tested) throw std::runtime_error("no test ran");
  return 0;
}

}  // namespace

tenon::Device tenon::test::device_under_test() {
  static const Device tested = device(device_name);
  device_was_tested = true;
  return tested;
}

int main(int argc, char** argv) try {
  std::string plugin;
  std::string instruction_set;
  CLI::App app("Checks that a device follows Tenon's rules.", "tenon-conformance");
  app.add_option("--device", device_name, "The device to check")->required();
  app.add_option("--plugin", plugin, "A plugin file to load first");
  app.add_option("--instruction-set", instruction_set,
                 "Skip, with status 77, unless the device uses this one");
  app.allow_extras()->footer("Other arguments go to Catch2. \"[huge]\" runs the cases over 1 GiB.");
  CLI11_PARSE(app, argc, argv);

  if (!plugin.empty()) tenon::DeviceRegistry::instance().load_plugin(plugin);
  const tenon::Device device = tenon::device(device_name);
  const tenon::DeviceProperties& properties = device.properties();
  if (!instruction_set.empty() && instruction_set != properties.instruction_set) {
    std::cerr << "skipped: " << device << " does not use " << instruction_set << '\n';
    return status_skipped;
  }
  std::cerr << device << ": " << properties.description << ' ' << properties.instruction_set
            << '\n';
  return run_tests(argv[0], app.remaining());
} catch (const std::exception& error) {
  std::cerr << "tenon-conformance: " << error.what() << '\n';
  return status_failed;
}
