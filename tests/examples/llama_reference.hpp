// A small Llama with seeded weights, computed by plain loops in f64, and the files that hold it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "run.hpp"
#include "tenon/io.hpp"

namespace tenon::test {

enum class Family : std::uint8_t {
  llama3,  ///< With scaled RoPE, and an output matrix of its own.
  qwen2,   ///< With biases, and tied embeddings.
};

class LlamaReference {
 public:
  using Row = std::vector<double>;
  using Rows = std::vector<Row>;

  static constexpr int vocabulary = 101;

  explicit LlamaReference(Family family);

  /// One row for each token, with no cache.
  Rows logits(const Ids& ids) const;

  std::string config_json() const;
  /// With bf16 weights, as transformers names them.
  void save_folder(const Folder& folder) const;
  /// With f32 weights, as llama.cpp's converter names and orders them.
  Weights gguf() const;

 private:
  struct Parameter {
    std::string gguf_name;
    Shape shape;
    Row values;
  };

  Row dense(const std::string& name, const Row& x) const;
  Row norm(const std::string& name, Row x) const;
  Row rotate(Row x, int position) const;
  /// By how much RoPE's scaling divides the frequency of `pair`.
  double slowdown(int pair) const;

  Family family_;
  std::map<std::string, Parameter> parameters_;
};

}  // namespace tenon::test
