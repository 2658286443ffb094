// plugin_probe STEP[=ARGUMENT]...
//
// Takes each step in turn, and prints what it finds. An error that Tenon reports is printed too,
// with its type, and the next step follows.
#include <sched.h>
#include <unistd.h>

#include <iostream>

#include "probe/scenarios.hpp"
#include "tenon/tenon.hpp"

namespace {

using namespace tenon;

/// Moves 1, 2, 3 through devices separated by '>'.
void relay(std::string_view route) {
  Tensor tensor = from_values<int>({1, 2, 3});
  while (true) {
    const std::size_t end = route.find('>');
    tensor = tensor.to(device(route.substr(0, end)));
    std::cout << tensor.device() << ' ';
    if (end == std::string_view::npos) break;
    route.remove_prefix(end + 1);
  }
  std::cout << "holds";
  for (const int value : tensor.to_vector<int>()) std::cout << ' ' << value;
  std::cout << '\n';
}

void print_plugins() {
  for (const PluginStatus& plugin : DeviceRegistry::instance().plugins()) {
    std::cout << plugin.name << '|' << plugin.path << '|' << plugin.problem << '\n';
  }
}

void print_devices() {
  for (const Device found : devices()) std::cout << found << '\n';
}

void print_counts(const std::string& backend) {
  std::cout << device_count(backend) << " of them, and "
            << DeviceRegistry::instance().open_devices().size() << " open in all\n";
}

void pin_to_this_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) throw std::logic_error("cannot pin");
}

void print_threads() {
  test::large_cast();
  std::cout << "threads: " << Device().properties().compute_units << " planned, "
            << test::live_threads() << " live\n";
}

void take_step(std::string_view step, const std::string& argument) {
  if (step == "add-folder") return DeviceRegistry::instance().add_plugin_folder(argument);
  if (step == "load") return DeviceRegistry::instance().load_plugin(argument);
  if (step == "link") return test::register_linked();
  if (step == "plugins") return print_plugins();
  if (step == "devices") return print_devices();
  if (step == "count") return print_counts(argument);
  if (step == "use") return relay(argument);
  if (step == "pin") return pin_to_this_core();
  if (step == "threads") return print_threads();
  if (step == "cast") return test::large_cast();
  if (step == "outlive-main") return test::outlive_main();
  if (step == "fork-after-cast") return test::fork_after_cast();
  if (step == "fork-while-busy") return test::fork_while_busy();
  if (step == "race") return test::race_for_registry();
  throw std::logic_error("unknown step");
}

}  // namespace

int main(int argc, char** argv) {
  alarm(120);  // A hang fails its own case.
  std::cout << std::unitbuf;
  for (const std::string_view word : std::span(argv + 1, argv + argc)) {
    const std::size_t equals = word.find('=');
    try {
      take_step(word.substr(0, equals), std::string(word.substr(equals + 1)));
    } catch (const std::invalid_argument& error) {
      std::cout << "invalid_argument: " << error.what() << '\n';
    } catch (const std::runtime_error& error) {
      std::cout << "runtime_error: " << error.what() << '\n';
    }
  }
}
