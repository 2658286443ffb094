#pragma once

#include <string_view>

#include "tokenizer.hpp"

namespace llama {

struct Chat {
  Tokens prompt;
  Token end_of_turn;
};

/// Puts `question` to an instruct model, in ChatML or in Llama 3's format, whichever the vocabulary
/// has the markers of. A marker that is spelled in `system` or `question` stays text.
Chat ask(const Tokenizer& tokenizer, std::string_view system, std::string_view question);

}  // namespace llama
