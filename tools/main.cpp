#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <exception>
#include <iostream>
#include <system_error>

#include "commands.hpp"

namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

int run(int argc, char** argv) {
  CLI::App app("Lists and measures devices, and inspects and converts checkpoints.", "tenon");
  app.set_version_flag("--version", "tenon " TENON_VERSION);
  app.require_subcommand(0, 1);

  bool as_json = false;
  CLI::App* devices = app.add_subcommand("devices", "List the devices, and the refused plugins");
  devices->add_flag("--json", as_json, "Print JSON");
  devices->callback([&] { tenon::cli::list_devices(as_json); });

  std::string file;
  CLI::App* inspect = app.add_subcommand("inspect", "List the tensors of a safetensors file");
  inspect->add_option("FILE", file, "The file to read")->required();
  inspect->add_flag("--json", as_json, "Print JSON");
  inspect->callback([&] { tenon::cli::inspect(file, as_json); });

  tenon::cli::ConvertArguments arguments;
  CLI::App* convert = app.add_subcommand("convert", "Change the dtype of a safetensors file");
  convert->add_option("IN", arguments.input, "The file to read")->required();
  convert->add_option("OUT", arguments.output, "The file to write, which may be IN")->required();
  convert
      ->add_option_function<std::string>(
          "--dtype", [&](const std::string& name) { arguments.dtype = name; },
          "The dtype for floating tensors, such as bf16")
      ->type_name("T");
  convert->add_option("--keep", arguments.keep, "Leave matching tensors alone; may be repeated")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  convert->add_option("--device", arguments.device, "Where to convert (default: cpu)")
      ->type_name("NAME");
  convert->add_flag("--allow-overflow", arguments.allow_overflow,
                    "Convert even if a finite value is too large for the dtype");
  convert->callback([&] { tenon::cli::convert(arguments); });

  std::string device = "cpu";
  CLI::App* bench = app.add_subcommand("bench", "Measure how fast a device moves tensors");
  bench->add_option("DEVICE", device, "The device to measure (default: cpu)");
  bench->callback([&] { tenon::cli::bench(device); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return exit_usage;
  }
  if (std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tenon: " << error.what() << '\n';
    return exit_failure;
  }
}
