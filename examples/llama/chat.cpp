#include "chat.hpp"

#include <string>

namespace llama {

Chat ask(const Tokenizer& tokenizer, std::string_view system, std::string_view question) {
  const auto marker = [&](const char* spelling) {
    const auto id = tokenizer.find(spelling);
    if (!id) fail("--chat knows ChatML and Llama 3's format, but this model has no {}", spelling);
    return *id;
  };
  const bool is_chatml = !tokenizer.find("<|start_header_id|>") || tokenizer.find("<|im_start|>");
  Chat chat{tokenizer.start(), marker(is_chatml ? "<|im_end|>" : "<|eot_id|>")};
  const auto add_text = [&](const std::string& text) {
    tokenizer.encode(text, Tokenizer::Specials::as_text, chat.prompt);
  };
  const auto begin_turn = [&](const std::string& role, std::string_view text) {
    if (is_chatml) {
      chat.prompt.push_back(marker("<|im_start|>"));
      add_text((role + '\n').append(text));
    } else {
      chat.prompt.push_back(marker("<|start_header_id|>"));
      add_text(role);
      chat.prompt.push_back(marker("<|end_header_id|>"));
      add_text(std::string("\n\n").append(text));
    }
  };
  const auto add_turn = [&](const std::string& role, std::string_view text) {
    begin_turn(role, text);
    chat.prompt.push_back(chat.end_of_turn);
    if (is_chatml) add_text("\n");
  };

  if (!system.empty()) add_turn("system", system);
  add_turn("user", question);
  begin_turn("assistant", "");
  return chat;
}

}  // namespace llama
