// What a model's files say about its byte-level BPE tokenizer.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <tenon/io.hpp>
#include <vector>

#include "common.hpp"

namespace llama {

struct Vocabulary {
  enum class Kind : std::uint8_t {
    unused,
    merged,   ///< Made by merging bytes, and spelled in GPT-2's alphabet, where "Ġ" is a space.
    added,    ///< Found in the text as it is spelled, before anything is merged.
    special,  ///< The same, but it marks structure, and is never printed.
  };
  struct Entry {
    std::string spelling;
    Kind kind = Kind::unused;
  };

  std::vector<Entry> entries;         ///< By token.
  std::vector<std::string> merges;    ///< As "left right", the first to be applied first.
  std::vector<std::string> patterns;  ///< Each splits the text further, into words.
  bool composes = false;              ///< The text is first normalised to NFC.
  bool takes_whole_words = false;     ///< A word that is a token is not built by merges.
  std::optional<Token> begin;         ///< Starts every prompt.
  Tokens ends;                        ///< Each ends generation.
};

// Both refuse any other kind of tokenizer by name.
Vocabulary read_vocabulary(const tenon::Checkpoint& gguf);
Vocabulary read_vocabulary(const std::filesystem::path& folder);

}  // namespace llama
