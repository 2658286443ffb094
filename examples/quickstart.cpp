// Picks a device by name, loads a checkpoint onto it as bf16, and saves it again.
//
//   quickstart [--device NAME] [CHECKPOINT]

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <random>
#include <string>
#include <tenon/io.hpp>
#include <tenon/tenon.hpp>

namespace fs = std::filesystem;

namespace {

void make_checkpoint(const fs::path& path) {
  const tenon::Tensor weight =
      tenon::from_values<float>({0.1F, 0.2F, 0.3F, 1, 2, 3.14159F}, {2, 3});
  tenon::save(path, {{"layer.weight", weight}, {"layer.bias", tenon::full({2}, 0.5F)}});
}

void convert_to_bf16(const std::string& device_name, const fs::path& input,
                     const fs::path& output) {
  // Backends are plugins, so the device is just a string: "cpu", "cuda:1", "auto"...
  const tenon::Device device = tenon::device(device_name);
  std::cout << "device: " << device << " (" << device.properties().description << ")\n";

  const tenon::Weights weights =
      tenon::load(input, {.device = device, .dtype = tenon::DType::bf16});
  std::cout << "loaded " << weights.size() << " tensors from " << input << "\n";

  int shown = 0;
  for (const auto& [name, tensor] : weights) {
    if (++shown > 3) break;
    // Views copy nothing. Printing fetches these few values from the device.
    const tenon::Tensor first = tensor.view({tensor.numel()}).slice(0, 0, 6);
    std::cout << "  " << tenon::quote(name) << " " << tensor.shape() << " starts " << first << "\n";
  }

  tenon::save(output, weights);
  std::cout << "saved as bf16: " << tenon::format_bytes(fs::file_size(input)) << " -> "
            << tenon::format_bytes(fs::file_size(output)) << "\n";
}

/// Removed, with what it holds, at the end of its scope.
struct TemporaryFolder {
  TemporaryFolder() {
    std::random_device random;
    do {
      path = fs::temp_directory_path() / ("tenon-quickstart-" + std::to_string(random()));
    } while (!fs::create_directory(path));
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

}  // namespace

int main(int argc, char** argv) try {
  std::string device_name = "cpu";
  fs::path checkpoint;
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    if (argument == "--device" && i + 1 < argc) {
      device_name = argv[++i];
    } else if (!argument.starts_with('-') && checkpoint.empty()) {
      checkpoint = argument;
    } else {
      std::cerr << "usage: quickstart [--device NAME] [CHECKPOINT]\n";
      return argument == "--help" ? 0 : 2;
    }
  }

  const TemporaryFolder folder;
  if (checkpoint.empty()) {
    checkpoint = folder.path / "tiny.safetensors";
    make_checkpoint(checkpoint);
  }
  convert_to_bf16(device_name, checkpoint, folder.path / "bf16.safetensors");
  return 0;
} catch (const std::exception& error) {
  std::cerr << "quickstart: " << error.what() << "\n";
  return 1;
}
