#include "model_files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "settings.hpp"

namespace llama {
namespace {

std::string architecture(const Settings& settings, const std::string& key) {
  auto name = settings.get<std::string>(key);
  if (name != "llama" && name != "qwen2") {
    fail("the architecture {} is not supported; llama and qwen2 are", tenon::quote(name));
  }
  return name;
}

std::vector<float> rope_frequencies(std::int64_t head_size, double base, double slowdown) {
  if (head_size % 2 != 0 || head_size > 4096) {
    fail("a head of {} features is not supported; it must be even, and at most 4096", head_size);
  }
  if (!(base > 0 && slowdown > 0)) fail("RoPE's base and scaling factor must be positive");
  std::vector<float> frequencies;
  for (std::int64_t i = 0; i < head_size; i += 2) {
    const double exponent = -static_cast<double>(i) / static_cast<double>(head_size);
    frequencies.push_back(static_cast<float>(std::pow(base, exponent) / slowdown));
  }
  return frequencies;
}

/// Llama 3 slows the pairs that turned little within its original context, keeps those that turned
/// often, and blends the ones between.
void scale_as_llama3(std::vector<float>& frequencies, const Settings& json, const std::string& at) {
  const auto factor = json.get<double>(at + "factor");
  const auto low = json.get<double>(at + "low_freq_factor");
  const auto high = json.get<double>(at + "high_freq_factor");
  const auto context = json.get<double>(at + "original_max_position_embeddings");
  for (float& frequency : frequencies) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = turns >= high ? 1 : std::max(0.0, (turns - low) / (high - low));
    frequency *= static_cast<float>(std::lerp(1 / factor, 1.0, kept));
  }
}

}  // namespace

ModelFiles::ModelFiles(const std::filesystem::path& path, tenon::Device device,
                       std::optional<tenon::QuantFormat> quantize, Team team)
    : checkpoint_(path), device_(device), quantize_(quantize), team_(std::move(team)) {
  if (!is_gguf() && !is_directory(path)) {
    fail("{} is neither a GGUF file nor a model's folder", tenon::quote(path.string()));
  }
  config_ = is_gguf() ? read_gguf_config() : read_config_json(path / "config.json");
  config_.vocabulary_size = count_embeddings();
  if (config_.heads % config_.kv_heads != 0) {
    fail("{} query heads cannot share {} key heads", config_.heads, config_.kv_heads);
  }
}

Config ModelFiles::read_gguf_config() const {
  const Settings gguf(checkpoint_);
  const std::string at = architecture(gguf, "general.architecture") + ".";
  Config config{.layers = gguf.count(at + "block_count"),
                .width = gguf.count(at + "embedding_length"),
                .mlp_width = gguf.count(at + "feed_forward_length"),
                .heads = gguf.count(at + "attention.head_count"),
                .max_positions = gguf.count(at + "context_length"),
                .norm_eps = gguf.get<double>(at + "attention.layer_norm_rms_epsilon"),
                .tied_embeddings = checkpoint_.find(full_name(output_name, ".weight")) == nullptr,
                // llama.cpp's converter reorders the rows of Llama's queries and keys.
                .interleaved_rope = at == "llama."};
  config.kv_heads = gguf.count(at + "attention.head_count_kv", config.heads);
  config.head_size = gguf.count(at + "attention.key_length", config.width / config.heads);
  gguf.require(at + "expert_count", 0);
  gguf.require(at + "rope.dimension_count", config.head_size);

  const auto scaling = gguf.get<std::string>(at + "rope.scaling.type", "linear");
  if (scaling != "linear" && scaling != "none") gguf.refuse(at + "rope.scaling.type");
  const auto factor =
      gguf.get<double>(at + "rope.scaling.factor", gguf.get<double>(at + "rope.scale_linear", 1));
  config.rope_frequencies =
      rope_frequencies(config.head_size, gguf.get<double>(at + "rope.freq_base", 10000),
                       scaling == "linear" ? factor : 1);
  if (checkpoint_.find("rope_freqs.weight") != nullptr) {  // Llama 3's scaling, as divisors.
    const tenon::Tensor divisors = vector("rope_freqs.weight", config.head_size / 2, {});
    config.rope_frequencies =
        (tenon::from_values(config.rope_frequencies) / divisors).to_vector<float>();
  }
  return config;
}

Config ModelFiles::read_config_json(const std::filesystem::path& file) const {
  const Settings json(file);
  architecture(json, "model_type");
  json.require("hidden_act", "silu");
  json.require("use_sliding_window", false);
  json.require("partial_rotary_factor", 1);
  json.require("quantization_config/quant_method", nullptr);
  Config config{.layers = json.count("num_hidden_layers"),
                .width = json.count("hidden_size"),
                .mlp_width = json.count("intermediate_size"),
                .heads = json.count("num_attention_heads"),
                .max_positions = json.count("max_position_embeddings", 2048),
                .norm_eps = json.get<double>("rms_norm_eps", 1e-6),
                .tied_embeddings = json.get<bool>("tie_word_embeddings", false)};
  config.kv_heads = json.count("num_key_value_heads", config.heads);
  config.head_size = json.count("head_dim", config.width / config.heads);

  // Version 5 of transformers moved all of RoPE's settings into rope_parameters.
  const std::string at = json.has("rope_scaling") ? "rope_scaling/" : "rope_parameters/";
  const std::string type_key = at + (json.has(at + "type") ? "type" : "rope_type");
  const auto type = json.get<std::string>(type_key, "default");
  if (type != "default" && type != "linear" && type != "llama3") json.refuse(type_key);
  const auto base = json.get<double>(at + "rope_theta", json.get<double>("rope_theta", 10000));
  config.rope_frequencies = rope_frequencies(
      config.head_size, base, type == "linear" ? json.get<double>(at + "factor") : 1);
  if (type == "llama3") scale_as_llama3(config.rope_frequencies, json, at);
  return config;
}

Matrix ModelFiles::matrix(const Name& name, std::int64_t out, std::int64_t in, std::int64_t unit) {
  const tenon::TensorEntry& stored = entry(full_name(name, ".weight"), {out, in});
  const Range own = team_.share(out, unit);
  const std::vector<tenon::Slice> rows{{.start = own.begin, .stop = own.end}};
  if (quantize_ && stored.quant_format != quantize_) {
    if (!stored.quant_format && in % block_elements_of(*quantize_) == 0) {
      return tenon::quantize(checkpoint_.read_slice(stored.name, rows), *quantize_).to(device_);
    }
    ++not_quantized_;
  }
  // The cpu uses the file's pages where they lie.
  const tenon::LoadOptions options{.device = device_, .map = device_ == tenon::Device()};
  if (stored.quant_format) return checkpoint_.read_quantized(stored.name, rows, options);
  return checkpoint_.read_slice(stored.name, rows, options);
}

tenon::Tensor ModelFiles::scale(const Name& name, std::int64_t size) const {
  return vector(full_name(name, ".weight"), size, device_);
}

tenon::Tensor ModelFiles::bias(const Name& name, std::int64_t out, std::int64_t unit) const {
  const std::string full = full_name(name, ".bias");
  if (checkpoint_.find(full) == nullptr) return {};
  const Range own = team_.share(out, unit);
  return vector(full, out, device_).slice(0, own.begin, own.end);
}

std::string ModelFiles::full_name(const Name& name, const char* suffix) const {
  return (is_gguf() ? name.gguf : name.hugging_face) + suffix;
}

std::int64_t ModelFiles::count_embeddings() const {
  const std::string name = full_name(embeddings_name, ".weight");
  const tenon::TensorEntry* const found = checkpoint_.find(name);
  if (found == nullptr || found->shape.size() != 2 || found->shape[0] == 0) {
    fail("the model has no matrix {}", name);
  }
  return found->shape[0];
}

const tenon::TensorEntry& ModelFiles::entry(const std::string& name,
                                            const tenon::Shape& shape) const {
  const tenon::TensorEntry* const found = checkpoint_.find(name);
  if (found == nullptr) fail("the model has no tensor {}", name);
  if (found->shape != shape) {
    fail("{} has the shape [{}], but the model's settings give [{}]", name,
         fmt::join(found->shape, ", "), fmt::join(shape, ", "));
  }
  return *found;
}

tenon::Tensor ModelFiles::vector(const std::string& name, std::int64_t size,
                                 tenon::Device device) const {
  return checkpoint_.read(entry(name, {size}).name, {.device = device, .dtype = tenon::DType::f32});
}

}  // namespace llama
