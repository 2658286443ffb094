// A GGUF file and a Hugging Face folder, behind one interface.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <tenon/io.hpp>
#include <tenon/tenon.hpp>
#include <variant>
#include <vector>

#include "team.hpp"

namespace llama {

struct Config {
  std::int64_t layers = 0;
  std::int64_t width = 0;
  std::int64_t mlp_width = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 0;
  std::int64_t vocabulary_size = 0;
  std::int64_t max_positions = 0;
  double norm_eps = 0;
  bool tied_embeddings = false;
  bool interleaved_rope = false;
  std::vector<float> rope_frequencies{};
};

/// What GGUF and Hugging Face call one part of a model, without ".weight" or ".bias".
struct Name {
  std::string gguf;
  std::string hugging_face;

  Name operator+(const Name& rest) const {
    return {gguf + rest.gguf, hugging_face + rest.hugging_face};
  }
};

inline const Name embeddings_name{"token_embd", "model.embed_tokens"};
inline const Name output_name{"output", "lm_head"};

using Matrix = std::variant<tenon::Tensor, tenon::QuantizedTensor>;

class ModelFiles {
 public:
  /// With `quantize`, each float matrix whose rows are whole blocks is quantised as it is read.
  ModelFiles(const std::filesystem::path& path, tenon::Device device,
             std::optional<tenon::QuantFormat> quantize = {}, Team team = {});

  const Config& config() const { return config_; }
  tenon::Device device() const { return device_; }
  const Team& team() const { return team_; }
  const tenon::Checkpoint& checkpoint() const { return checkpoint_; }
  bool is_gguf() const { return checkpoint_.format() == tenon::FileFormat::gguf; }

  // These check the shape, and give a tensor on the device. Vectors are f32. Of a matrix and its
  // bias, only the team's share of `out` is read, in whole `unit`s.
  Matrix matrix(const Name& name, std::int64_t out, std::int64_t in, std::int64_t unit = 1);
  tenon::Tensor scale(const Name& name, std::int64_t size) const;
  /// Undefined if the model has none.
  tenon::Tensor bias(const Name& name, std::int64_t out, std::int64_t unit = 1) const;

  /// Of the matrices read so far, how many `quantize` had to leave as they are.
  int not_quantized() const { return not_quantized_; }

 private:
  Config read_gguf_config() const;
  Config read_config_json(const std::filesystem::path& file) const;
  std::string full_name(const Name& name, const char* suffix) const;
  std::int64_t count_embeddings() const;
  const tenon::TensorEntry& entry(const std::string& name, const tenon::Shape& shape) const;
  tenon::Tensor vector(const std::string& name, std::int64_t size, tenon::Device device) const;

  tenon::Checkpoint checkpoint_;
  tenon::Device device_;
  std::optional<tenon::QuantFormat> quantize_;
  Team team_;
  Config config_;
  int not_quantized_ = 0;
};

}  // namespace llama
