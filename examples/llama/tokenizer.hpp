#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "unicode.hpp"
#include "vocabulary.hpp"

namespace llama {

/// Byte-level BPE, with the results of Hugging Face's tokenizers package.
class Tokenizer {
 public:
  explicit Tokenizer(Vocabulary vocabulary);
  Tokenizer(const Tokenizer&) = delete;  // Its tables point into its vocabulary.
  Tokenizer& operator=(const Tokenizer&) = delete;
  ~Tokenizer() = default;

  const Vocabulary& vocabulary() const { return vocabulary_; }

  /// What every prompt starts with.
  Tokens start() const { return vocabulary_.begin ? Tokens{*vocabulary_.begin} : Tokens{}; }

  enum class Specials : std::uint8_t { as_tokens, as_text };

  /// Appends the tokens of `text`, which is UTF-8.
  void encode(std::string_view text, Specials specials, Tokens& out) const;

  /// The bytes of a token, which need not be whole characters. A special token has none.
  std::string decode(Token id) const;

  std::optional<Token> find(std::string_view spelling) const;

 private:
  struct Merge {
    std::size_t rank;
    Token result;
  };

  std::optional<Token> added_token_at(std::string_view text, Specials specials) const;
  void encode_plain(std::string_view text, Tokens& out) const;
  void split(std::string_view text, std::size_t pattern, Tokens& out) const;
  void encode_word(std::string_view word, Tokens& out) const;
  void merge(Tokens& symbols) const;

  Vocabulary vocabulary_;
  std::vector<Pattern> patterns_;
  std::unordered_map<std::string_view, Token> ids_;
  std::unordered_map<std::uint64_t, Merge> merges_;  ///< By pair of tokens.
  std::array<Tokens, 256> added_;                    ///< By first byte, the longest first.
};

}  // namespace llama
