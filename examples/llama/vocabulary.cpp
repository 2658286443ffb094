#include "vocabulary.hpp"

#include <algorithm>
#include <span>

#include "settings.hpp"

namespace llama {
namespace {

using Kind = Vocabulary::Kind;
using nlohmann::json;

constexpr std::int64_t max_tokens = 1 << 24;

constexpr const char* digit_pattern = R"(\p{N})";
constexpr const char* gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char* llama3_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
    R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr const char* qwen2_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
    R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

template <class T>
std::span<const T> array_of(const tenon::Checkpoint& gguf, const std::string& key) {
  const auto found = gguf.typed_metadata().find(key);
  const auto* const array = found == gguf.typed_metadata().end()
                                ? nullptr
                                : std::get_if<tenon::MetadataArray>(&found->second);
  if (array == nullptr || !std::holds_alternative<std::vector<T>>(array->items)) {
    fail("the GGUF metadata has no array {} of the usual type", key);
  }
  return std::get<std::vector<T>>(array->items);
}

Kind kind_of_gguf_type(std::int32_t type) {
  if (type == 1) return Kind::merged;
  if (type == 2 || type == 3) return Kind::special;
  return type == 4 ? Kind::added : Kind::unused;
}

/// The keys of one part of tokenizer.json's pipeline, which is a step, a sequence of them, or null.
std::vector<std::string> steps_of(const Settings& file, const std::string& part, const char* list) {
  if (!file.has(part)) return {};
  if (file[part + "/type"] != "Sequence") return {part + "/"};
  std::vector<std::string> steps;
  for (std::size_t i = 0; i < file[part + "/" + list].size(); ++i) {
    steps.push_back(fmt::format("{}/{}/{}/", part, list, i));
  }
  return steps;
}

std::vector<std::string> read_patterns(const Settings& file) {
  std::vector<std::string> patterns;
  const std::vector<std::string> steps = steps_of(file, "pre_tokenizer", "pretokenizers");
  for (const std::string& step : steps) {
    const json& type = file[step + "type"];
    if (type == "ByteLevel" && step == steps.back()) {
      file.require(step + "add_prefix_space", false);
      if (file.get<bool>(step + "use_regex", true)) patterns.emplace_back(gpt2_pattern);
      return patterns;
    }
    if (type == "Digits") {
      file.require(step + "individual_digits", true);
      patterns.emplace_back(digit_pattern);
    } else if (type == "Split") {
      file.require(step + "behavior", "Isolated");
      file.require(step + "invert", false);
      // Another pattern might mean something else to PCRE2 than to the engine it was written for.
      const auto& pattern = patterns.emplace_back(file.get<std::string>(step + "pattern/Regex"));
      if (pattern != llama3_pattern && pattern != qwen2_pattern && pattern != gpt2_pattern) {
        file.refuse(step + "pattern/Regex");
      }
    } else {
      file.refuse(step + "type");
    }
  }
  fail("tokenizer.json has no ByteLevel pre_tokenizer; only byte-level BPE is supported");
}

std::optional<Token> read_begin_token(const Settings& file, const Vocabulary& vocabulary) {
  for (const std::string& step : steps_of(file, "post_processor", "processors")) {
    if (file[step + "type"] == "ByteLevel") continue;  // It changes only offsets.
    file.require(step + "type", "TemplateProcessing");
    const std::size_t length = file[step + "single"].size();
    if (length == 1) continue;
    const json& first = file[step + "single/0/SpecialToken/id"];
    const auto found = std::ranges::find_if(
        vocabulary.entries, [&](const auto& entry) { return first == entry.spelling; });
    if (length != 2 || found == vocabulary.entries.end()) file.refuse(step + "single");
    return static_cast<Token>(found - vocabulary.entries.begin());
  }
  return std::nullopt;
}

void read_entries(const Settings& file, Vocabulary& vocabulary) {
  const auto add = [&](const json& id, const std::string& spelling, Kind kind) {
    if (!id.is_number_unsigned() || id >= max_tokens) {
      fail("in tokenizer.json, the id of {} is not from 0 to 2^24", tenon::quote(spelling));
    }
    const auto index = id.get<std::size_t>();
    if (index >= vocabulary.entries.size()) vocabulary.entries.resize(index + 1);
    vocabulary.entries[index] = {spelling, kind};
  };
  for (const auto& item : file["model/vocab"].items()) add(item.value(), item.key(), Kind::merged);
  for (std::size_t i = 0; i < file["added_tokens"].size(); ++i) {
    const std::string at = fmt::format("added_tokens/{}/", i);
    for (const char* key : {"single_word", "lstrip", "rstrip"}) file.require(at + key, false);
    add(file[at + "id"], file.get<std::string>(at + "content"),
        file.get<bool>(at + "special", false) ? Kind::special : Kind::added);
  }
  for (const json& merge : file["model/merges"]) {
    if (merge.is_string()) {
      vocabulary.merges.push_back(merge);
    } else if (merge.is_array() && merge.size() == 2 && merge[0].is_string() &&
               merge[1].is_string()) {
      vocabulary.merges.push_back(merge[0].get<std::string>() + ' ' + merge[1].get<std::string>());
    } else {
      file.refuse("model/merges");
    }
  }
}

}  // namespace

Vocabulary read_vocabulary(const tenon::Checkpoint& gguf) {
  const Settings settings(gguf);
  const std::string at = "tokenizer.ggml.";
  if (settings.get<std::string>(at + "model") != "gpt2") settings.refuse(at + "model");

  // GGUF has only a name for all that comes before the merges.
  Vocabulary vocabulary;
  const auto name = settings.get<std::string>(at + "pre");
  const bool is_llama3 = name == "llama-bpe" || name == "llama3" || name == "llama-v3";
  if (is_llama3) {
    vocabulary.patterns = {llama3_pattern};
    vocabulary.takes_whole_words = true;
  } else if (name == "qwen2" || name == "deepseek-r1-qwen") {
    vocabulary.patterns = {qwen2_pattern};
    vocabulary.composes = true;
  } else if (name == "smollm") {
    vocabulary.patterns = {digit_pattern, gpt2_pattern};
  } else if (name == "gpt-2") {
    vocabulary.patterns = {gpt2_pattern};
  } else {
    settings.refuse(at + "pre");
  }

  const auto spellings = array_of<std::string>(gguf, at + "tokens");
  const auto types = array_of<std::int32_t>(gguf, at + "token_type");
  if (types.size() != spellings.size()) {
    fail("the GGUF metadata has {} tokens, but {} token types", spellings.size(), types.size());
  }
  vocabulary.entries.reserve(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    vocabulary.entries.push_back({spellings[i], kind_of_gguf_type(types[i])});
  }
  const auto merges = array_of<std::string>(gguf, at + "merges");
  vocabulary.merges.assign(merges.begin(), merges.end());
  if (settings.get<bool>(at + "add_bos_token", is_llama3)) {
    vocabulary.begin = settings.get<Token>(at + "bos_token_id");
  }
  for (const char* key : {"eos_token_id", "eot_token_id", "eom_token_id"}) {
    if (settings.has(at + key)) vocabulary.ends.push_back(settings.get<Token>(at + key));
  }
  return vocabulary;
}

Vocabulary read_vocabulary(const std::filesystem::path& folder) {
  const Settings file(folder / "tokenizer.json");
  file.require("model/type", "BPE");
  file.require("model/byte_fallback", false);
  file.require("model/dropout", 0);
  file.require("model/continuing_subword_prefix", "");
  file.require("model/end_of_word_suffix", "");

  Vocabulary vocabulary;
  vocabulary.patterns = read_patterns(file);
  vocabulary.takes_whole_words = file.get<bool>("model/ignore_merges", false);
  for (const std::string& step : steps_of(file, "normalizer", "normalizers")) {
    file.require(step + "type", "NFC");
    vocabulary.composes = true;
  }
  read_entries(file, vocabulary);
  vocabulary.begin = read_begin_token(file, vocabulary);
  for (const char* name : {"config.json", "generation_config.json"}) {
    if (!exists(folder / name)) continue;
    const Settings config(folder / name);
    for (const json& id : config["eos_token_id"]) {  // A lone number iterates as a list of one.
      if (!id.is_number_unsigned()) config.refuse("eos_token_id");
      vocabulary.ends.push_back(id);
    }
  }
  return vocabulary;
}

}  // namespace llama
