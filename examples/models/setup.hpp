// What the models share: their command line, and reading a model's folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <tenon/io.hpp>
#include <tenon/tenon.hpp>
#include <vector>

using TokenIds = std::vector<std::int64_t>;

/// A folder as the transformers package publishes it, with config.json and model.safetensors.
class ModelFiles {
 public:
  ModelFiles(const std::filesystem::path& folder, tenon::Device device, tenon::DType dtype);

  tenon::Device device() const { return device_; }
  tenon::DType dtype() const { return dtype_; }

  /// In the chosen dtype, on the device.
  tenon::Tensor matrix(const std::string& name) const;

  /// In f32: biases and scales are too small to be worth narrowing.
  tenon::Tensor vector(const std::string& name) const;

  // From config.json.
  double number(const std::string& key) const;
  std::int64_t count(const std::string& key) const;

 private:
  tenon::Checkpoint checkpoint_;
  std::map<std::string, double> numbers_;
  tenon::Device device_;
  tenon::DType dtype_;
};

struct Request {
  std::vector<TokenIds> sequences;
  std::int64_t new_tokens = 32;
  int runs = 1;
};

/// It has either `run`, for token ids, or `apply`, from one .npy file to another.
struct Example {
  const char* description;
  bool generates = false;  ///< It continues one sequence. Otherwise it takes several.
  void (*run)(const ModelFiles& files, const Request& request) = nullptr;
  tenon::Tensor (*apply)(const ModelFiles& files, const tenon::Tensor& input) = nullptr;
};

/// Parses the command line, runs the example and reports errors. Returns the exit status.
int run_example(const Example& example, int argc, char** argv);
