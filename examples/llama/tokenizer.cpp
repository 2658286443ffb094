#include "tokenizer.hpp"

#include <algorithm>
#include <queue>
#include <tenon/text.hpp>

namespace llama {
namespace {

/// The character that spells each byte. Visible Latin-1 characters spell themselves, and the other
/// bytes take the characters from U+0100 on.
constexpr std::array<char32_t, 256> alphabet = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    characters[byte] = is_visible ? byte : spare++;
  }
  return characters;
}();

std::string spell(char byte) { return to_utf8(alphabet[static_cast<std::uint8_t>(byte)]); }

std::uint64_t pair_of(Token left, Token right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

}  // namespace

Tokenizer::Tokenizer(Vocabulary vocabulary)
    : vocabulary_(std::move(vocabulary)),
      patterns_(vocabulary_.patterns.begin(), vocabulary_.patterns.end()) {
  const auto& entries = vocabulary_.entries;
  ids_.reserve(entries.size());
  for (Token id = 0; id < std::ssize(entries); ++id) {
    const auto& [spelling, kind] = entries[id];
    if (kind == Vocabulary::Kind::unused || spelling.empty()) continue;
    ids_.emplace(spelling, id);
    if (kind != Vocabulary::Kind::merged)
      added_[static_cast<std::uint8_t>(spelling[0])].push_back(id);
  }
  for (Tokens& ids : added_) {
    std::ranges::sort(ids, std::greater(), [&](Token id) { return entries[id].spelling.size(); });
  }

  merges_.reserve(vocabulary_.merges.size());
  for (std::size_t rank = 0; rank < vocabulary_.merges.size(); ++rank) {
    const std::string_view both = vocabulary_.merges[rank];
    const std::string_view left = both.substr(0, both.find(' '));
    const std::string_view right = both.substr(std::min(left.size() + 1, both.size()));
    const auto first = find(left), second = find(right), result = find(std::string(left) += right);
    if (!first || !second || !result) {
      fail("the merge {} is of tokens that the vocabulary lacks", tenon::quote(both));
    }
    merges_[pair_of(*first, *second)] = {rank, *result};
  }
}

std::optional<Token> Tokenizer::find(std::string_view spelling) const {
  const auto found = ids_.find(spelling);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

void Tokenizer::encode(std::string_view text, Specials specials, Tokens& out) const {
  std::size_t plain = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto character = first_character(text.substr(at));
    if (!character) fail("the text is not UTF-8 at byte {}", at);
    if (const auto id = added_token_at(text.substr(at), specials)) {
      encode_plain(text.substr(plain, at - plain), out);
      out.push_back(*id);
      plain = at += vocabulary_.entries[*id].spelling.size();
    } else {
      at += character->bytes;
    }
  }
  encode_plain(text.substr(plain), out);
}

std::string Tokenizer::decode(Token id) const {
  // A model may have more rows of logits than there are tokens.
  if (id < 0 || id >= std::ssize(vocabulary_.entries)) return {};
  const auto& [spelling, kind] = vocabulary_.entries[id];
  if (kind != Vocabulary::Kind::merged) return kind == Vocabulary::Kind::added ? spelling : "";
  std::string bytes;
  std::string_view rest = spelling;
  while (const auto character = first_character(rest)) {
    const auto byte = std::ranges::find(alphabet, character->code) - alphabet.begin();
    if (byte == std::ssize(alphabet)) return spelling;
    bytes += static_cast<char>(byte);
    rest.remove_prefix(character->bytes);
  }
  return bytes;
}

std::optional<Token> Tokenizer::added_token_at(std::string_view text, Specials specials) const {
  for (const Token id : added_[static_cast<std::uint8_t>(text[0])]) {
    const auto& [spelling, kind] = vocabulary_.entries[id];
    if (kind == Vocabulary::Kind::special && specials == Specials::as_text) continue;
    if (text.starts_with(spelling)) return id;
  }
  return std::nullopt;
}

void Tokenizer::encode_plain(std::string_view text, Tokens& out) const {
  if (text.empty()) return;
  split(vocabulary_.composes ? to_nfc(text) : std::string(text), 0, out);
}

void Tokenizer::split(std::string_view text, std::size_t pattern, Tokens& out) const {
  if (pattern == patterns_.size()) return encode_word(text, out);
  patterns_[pattern].split(text, [&](std::string_view piece) { split(piece, pattern + 1, out); });
}

void Tokenizer::encode_word(std::string_view word, Tokens& out) const {
  std::string spelling;
  Tokens symbols;
  for (const char byte : word) {
    const std::string letter = spell(byte);
    spelling += letter;
    // SmolLM2 has no token for a few control bytes. The tokenizers package drops them too.
    if (const auto id = find(letter)) symbols.push_back(*id);
  }
  const auto whole = vocabulary_.takes_whole_words ? find(spelling) : std::nullopt;
  if (whole) return out.push_back(*whole);
  merge(symbols);
  out.insert(out.end(), symbols.begin(), symbols.end());
}

/// Applies the merge of lowest rank, leftmost first, until none is left. A queue over a linked list
/// keeps this at n log n for a long word.
void Tokenizer::merge(Tokens& symbols) const {
  constexpr Token absorbed = -1;
  const std::ptrdiff_t size = std::ssize(symbols);
  std::vector<std::ptrdiff_t> previous(size), next(size);
  const auto merge_at = [&](std::ptrdiff_t left) -> const Merge* {
    if (left < 0 || next[left] == size) return nullptr;
    const auto found = merges_.find(pair_of(symbols[left], symbols[next[left]]));
    return found == merges_.end() ? nullptr : &found->second;
  };
  using Candidate = std::pair<std::size_t, std::ptrdiff_t>;  // A rank and a position.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  const auto offer = [&](std::ptrdiff_t left) {
    if (const Merge* const merge = merge_at(left)) queue.emplace(merge->rank, left);
  };

  for (std::ptrdiff_t i = 0; i < size; ++i) {
    previous[i] = i - 1;
    next[i] = i + 1;
    offer(i);
  }
  while (!queue.empty()) {
    const auto [rank, left] = queue.top();
    queue.pop();
    const Merge* const merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // A neighbour has merged since.
    symbols[left] = merge->result;
    symbols[next[left]] = absorbed;
    next[left] = next[next[left]];
    if (next[left] < size) previous[next[left]] = left;
    offer(previous[left]);
    offer(left);
  }
  std::erase(symbols, absorbed);
}

}  // namespace llama
