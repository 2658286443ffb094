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

constexpr const char* checkpoint_help =
    "A safetensors, GGUF, PyTorch or NumPy file, a shard index, or a model's folder";

int run(int argc, char** argv) {
  CLI::App app("Lists and measures devices, and inspects and converts checkpoints.", "tenon");
  app.allow_windows_style_options(false);  // A path may start with a slash.
  app.set_version_flag("--version", "tenon " TENON_VERSION);
  app.require_subcommand(0, 1);

  bool as_json = false;
  CLI::App* devices = app.add_subcommand("devices", "List the devices, and the refused plugins");
  devices->add_flag("--json", as_json, "Print JSON");
  devices->callback([&] { tenon::cli::list_devices(as_json); });

  std::string file;
  bool with_statistics = false;
  CLI::App* inspect = app.add_subcommand("inspect", "List the tensors of a checkpoint");
  inspect->add_option("FILE", file, checkpoint_help)->required();
  inspect->add_flag("--json", as_json, "Print JSON");
  inspect->add_flag("--stats", with_statistics, "Read the data, for each range and NaN count");
  inspect->callback([&] { tenon::cli::inspect(file, as_json, with_statistics); });

  tenon::cli::ConvertArguments arguments;
  CLI::App* convert = app.add_subcommand("convert", "Change a checkpoint's dtype or format");
  convert->add_option("IN", arguments.input, checkpoint_help)->required();
  convert
      ->add_option("OUT", arguments.output,
                   "A .safetensors, .gguf, .npz or .npy file, or a folder; may be IN")
      ->required();
  convert
      ->add_option_function<std::string>(
          "--dtype", [&](const std::string& name) { arguments.dtype = name; },
          "The dtype for floating tensors, such as bf16")
      ->type_name("T");
  convert
      ->add_option_function<std::string>(
          "--quantize", [&](const std::string& name) { arguments.quantize = name; },
          "The block format for the matrices of a .gguf output, such as q4_k")
      ->type_name("FORMAT");
  convert->add_flag("--dequantize", arguments.dequantize,
                    "Turn GGUF's block formats and scaled FP8 weights into floats");
  convert->add_option("--keep", arguments.keep, "Leave matching tensors alone; may be repeated")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  convert->add_option("--device", arguments.device, "Where to convert (default: cpu)")
      ->type_name("NAME");
  convert->add_flag("--allow-overflow", arguments.allow_overflow,
                    "Convert even if a finite value is too large for the dtype");
  convert
      ->add_option_function<std::uint64_t>(
          "--max-shard-size", [&](std::uint64_t bytes) { arguments.max_shard_bytes = bytes; },
          "Write shards and an index if the data is larger, as in 5GB or 512MiB")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
  convert->add_flag("--force", arguments.force,
                    "Replace the files at OUT even if tensors are lost with them");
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
