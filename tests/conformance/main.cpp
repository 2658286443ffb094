// tenon-conformance: checks one device against independent references.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "conformance/device_under_test.hpp"
#include "conformance/report.hpp"
#include "support/catch.hpp"
#include "tenon/registry.hpp"

namespace tenon::test {
namespace {

constexpr int status_failed = 1;
constexpr int status_skipped = 77;

std::optional<Device> tested;
std::optional<Device> named_peer;
bool quick = false;

bool run_tests(const char* program, const std::vector<std::string>& catch_arguments) {
  std::vector<const char*> arguments{program};
  for (const std::string& argument : catch_arguments) arguments.push_back(argument.c_str());
  // The simplest cases come first, so that the first failure is the likeliest cause.
  if (std::none_of(catch_arguments.begin(), catch_arguments.end(),
                   [](const std::string& argument) { return argument.starts_with("--order"); })) {
    arguments.insert(arguments.end(), {"--order", "decl"});
  }
  return run_catch(static_cast<int>(arguments.size()), arguments.data()) == 0;
}

int run(int argc, char** argv) {
  std::string device_name;
  std::string peer_name;
  std::vector<std::string> plugins;
  std::string instruction_set;
  bool strict = false;
  CLI::App app("Checks that a device follows Tenon's rules.", "tenon-conformance");
  app.allow_windows_style_options(false);  // A path may start with a slash.
  app.add_option("--device", device_name, "The device to check")->required();
  app.add_option("--plugin", plugins, "A plugin file to load first")->allow_extra_args(false);
  app.add_option("--peer", peer_name, "A second device, to check copies and waits between the two");
  app.add_flag("--quick", quick, "Fewer trials and dtypes, and no large cases");
  app.add_flag("--strict", strict, "Fail unless every op runs on the device");
  app.add_option("--instruction-set", instruction_set,
                 "Skip, with status 77, unless the device uses this one");
  app.allow_extras()->footer(
      "Other arguments go to Catch2: --abort stops at the first failure, and a tag such as\n"
      "[memory], [transfer], [ordering] or [ops] selects cases. The families of ops are\n"
      "[elementwise], [reduce], [normalize], [generate], [index], [matmul], [attention],\n"
      "[rope], [conv], [image] and [quantized]. Only [huge] runs the cases over 1 GiB.");
  CLI11_PARSE(app, argc, argv);

  for (const std::string& plugin : plugins) DeviceRegistry::instance().load_plugin(plugin);
  const Device device = tested.emplace(tenon::device(device_name));
  if (!peer_name.empty()) named_peer = tenon::device(peer_name);
  if (named_peer == device) throw std::invalid_argument("--peer names the same device as --device");
  const DeviceProperties& properties = device.properties();
  if (!instruction_set.empty() && instruction_set != properties.instruction_set) {
    std::cerr << "skipped: " << device << " does not use " << instruction_set << '\n';
    return status_skipped;
  }
  std::cerr << device << ": " << properties.description << ' ' << properties.instruction_set
            << '\n';

  const bool passed = run_tests(argv[0], app.remaining());
  print_report(std::cout, device);
  if (passed && !anything_ran()) throw std::runtime_error("no test ran");
  if (passed && strict && any_op_fell_back()) throw std::runtime_error("an op fell back");
  return passed ? 0 : status_failed;
}

}  // namespace

Device device_under_test() {
  note_test_case();
  return *tested;
}

std::optional<Device> peer_or_skip() {
  if (!named_peer) skip("no --peer was given");
  return named_peer;
}

bool is_quick() { return quick; }

bool skips_large_case() {
  if (quick) skip("--quick leaves out large cases");
  return quick;
}

int trials(int usual) { return quick ? usual / 16 + 1 : usual; }

}  // namespace tenon::test

int main(int argc, char** argv) try {
  return tenon::test::run(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "tenon-conformance: " << error.what() << '\n';
  return tenon::test::status_failed;
}
