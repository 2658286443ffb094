#include "setup.hpp"

#include <CLI/CLI.hpp>
#include <charconv>
#include <fstream>
#include <iostream>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace {

TokenIds parse_ids(const std::string& text) {
  TokenIds ids;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    const auto [rest, error] = std::from_chars(at, end, ids.emplace_back());
    if (error != std::errc() || (rest != end && *rest != ',')) {
      throw std::invalid_argument(tenon::quote(text) + " is not a list of token ids, as 464,2068");
    }
    if (rest == end) return ids;
    at = rest;
  }
}

}  // namespace

ModelFiles::ModelFiles(const std::filesystem::path& folder, tenon::Device device,
                       tenon::DType dtype)
    : checkpoint_(folder), device_(device), dtype_(dtype) {
  const auto config = nlohmann::json::parse(std::ifstream(folder / "config.json"), nullptr, false);
  if (!config.is_object()) {
    throw std::runtime_error(tenon::quote(folder.string()) + " has no readable config.json");
  }
  for (const auto& item : config.items()) {
    if (item.value().is_number()) numbers_[item.key()] = item.value();
  }
}

tenon::Tensor ModelFiles::matrix(const std::string& name) const {
  return checkpoint_.read(name, {.device = device_, .dtype = dtype_});
}

tenon::Tensor ModelFiles::vector(const std::string& name) const {
  return checkpoint_.read(name, {.device = device_, .dtype = tenon::DType::f32});
}

double ModelFiles::number(const std::string& key) const {
  if (!numbers_.contains(key)) throw std::runtime_error("config.json has no number " + key);
  return numbers_.at(key);
}

std::int64_t ModelFiles::count(const std::string& key) const {
  const double value = number(key);
  if (value < 1 || value > 1e9) throw std::runtime_error("in config.json, " + key + " is no count");
  return static_cast<std::int64_t>(value);
}

int run_example(const Example& example, int argc, char** argv) try {
  std::string folder;
  std::vector<std::string> sequences;
  std::string input;
  std::string output;
  std::string device_name = "cpu";
  std::string dtype_name = "f32";
  bool is_strict = false;
  Request request;
  const CLI::Range positive(1, std::numeric_limits<int>::max());
  CLI::App app(example.description);
  app.allow_windows_style_options(false);  // A path may start with a slash.
  app.option_defaults()->always_capture_default();
  app.add_option("FOLDER", folder, "With config.json and model.safetensors")->required();
  if (example.apply != nullptr) {
    app.add_option("INPUT", input, "An .npy file")->required();
    app.add_option("OUTPUT", output, "The .npy file to write")->required();
  } else {
    app.add_option("IDS", sequences, "A sequence of token ids, as 464,2068")
        ->required()
        ->default_str("")
        ->expected(1, example.generates ? 1 : -1);
  }
  app.add_option("--device", device_name, "Where it runs");
  app.add_option("--dtype", dtype_name, "Of the weight matrices. Activations are f32");
  app.add_flag("--strict", is_strict, "Fail rather than fall back to the host");
  if (example.generates) {
    app.add_option("--tokens", request.new_tokens, "How many to generate")->check(positive);
    app.add_option("--runs", request.runs, "The first one also compiles kernels")->check(positive);
  }
  CLI11_PARSE(app, argc, argv);

  for (const std::string& text : sequences) request.sequences.push_back(parse_ids(text));
  const tenon::Device device = tenon::device(device_name);
  device.set_strict(is_strict);
  const ModelFiles files(folder, device, tenon::parse_dtype(dtype_name));
  if (example.apply == nullptr) {
    example.run(files, request);
    return 0;
  }
  const tenon::Weights given = tenon::load(input, {.device = device, .dtype = tenon::DType::f32});
  if (given.size() != 1) throw std::invalid_argument(tenon::quote(input) + " must hold one tensor");
  tenon::save(output, {{"output", example.apply(files, given.begin()->second)}});
  return 0;
} catch (const std::exception& error) {
  std::cerr << std::filesystem::path(argv[0]).filename().string() << ": " << error.what() << '\n';
  return 1;
}
