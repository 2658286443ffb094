// The llama example's tokenizer, chat formats and printer.
#include <algorithm>
#include <regex>
#include <sstream>

#include "chat.hpp"
#include "llama_reference.hpp"
#include "support/random.hpp"
#include "text_printer.hpp"

namespace tenon::test {
namespace {

using llama::Tokenizer;
using llama::Vocabulary;
using Strings = std::vector<std::string>;

/// "Ġ" is a space, "Ċ" a line feed, and "Ã©" is "é".
constexpr const char* tokenizer_json = R"({
  "normalizer": {"type": "NFC"},
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
    {"type": "Digits", "individual_digits": true}, {"type": "ByteLevel", "add_prefix_space": false}]},
  "post_processor": {"type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]},
  "added_tokens": [{"id": 12, "content": "<s>", "special": true},
    {"id": 13, "content": "<s>>", "special": false, "lstrip": false}],
  "model": {"type": "BPE", "dropout": null, "ignore_merges": false,
    "vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4, "1": 5, "11": 6, "Ã": 7, "©": 8, "<": 9,
              "s": 10, ">": 11, "ba": 14},
    "merges": ["a b", ["Ġ", "ab"], "1 1"]}})";

/// With one token for each of `spellings`. Those that start with "<|" are special.
Weights with_vocabulary(Weights weights, const std::string& pre, const Strings& spellings,
                        const Strings& merges = {}) {
  std::vector<std::int32_t> types;
  for (const std::string& spelling : spellings) types.push_back(spelling.starts_with("<|") ? 3 : 1);
  weights.metadata()["tokenizer.ggml.model"] = "gpt2";
  weights.metadata()["tokenizer.ggml.pre"] = pre;
  TypedMetadata& typed = weights.typed_metadata();
  typed["tokenizer.ggml.tokens"] = MetadataArray{spellings};
  typed["tokenizer.ggml.token_type"] = MetadataArray{types};
  typed["tokenizer.ggml.merges"] = MetadataArray{merges};
  typed["tokenizer.ggml.bos_token_id"] = std::uint32_t{0};
  return weights;
}

Vocabulary gguf_vocabulary(const std::string& pre, const Strings& spellings,
                           const Strings& merges = {}) {
  const Folder folder;
  save(folder.path("v.gguf"), with_vocabulary({}, pre, spellings, merges));
  return llama::read_vocabulary(Checkpoint(folder.path("v.gguf")));
}

Vocabulary json_vocabulary(const char* from = "^$", const char* to = "") {
  const Folder folder;
  folder.write("tokenizer.json", std::regex_replace(tokenizer_json, std::regex(from), to));
  return llama::read_vocabulary(std::filesystem::path(folder.root()));
}

Ids encoded(const Tokenizer& tokenizer, const std::string& text) {
  Ids ids = tokenizer.start();
  tokenizer.encode(text, Tokenizer::Specials::as_tokens, ids);
  return ids;
}

/// The words of `text`, each followed by a bar.
std::string words_of(const std::string& pre, const std::string& text) {
  Strings words{text};
  for (const std::string& source : gguf_vocabulary(pre, {"a"}).patterns) {
    const llama::Pattern pattern(source);
    for (const std::string& word : std::exchange(words, {})) {
      pattern.split(word, [&](std::string_view piece) { words.emplace_back(piece); });
    }
  }
  std::string all;
  for (const std::string& word : words) all += word + '|';
  return all;
}

/// BPE by its definition, in cubic time.
Strings merged_plainly(const std::string& word, const Strings& merges) {
  Strings symbols;
  for (const char letter : word) symbols.emplace_back(1, letter);
  for (auto merge = merges.begin(); merge != merges.end();) {
    const auto left =
        std::ranges::adjacent_find(symbols, [&](const std::string& a, const std::string& b) {
          return fmt::format("{} {}", a, b) == *merge;
        });
    if (left == symbols.end()) {
      ++merge;
    } else {
      *left += left[1];
      symbols.erase(left + 1);
      merge = merges.begin();
    }
  }
  return symbols;
}

/// What the printer has shown after each of `pieces`, followed by a bar.
std::string printed(const Strings& pieces) {
  std::ostringstream out;
  llama::TextPrinter printer(out);
  for (const std::string& piece : pieces) {
    printer.print(piece);
    out << '|';
  }
  printer.finish();
  return out.str();
}

}  // namespace

TEST_CASE("text splits into the words that the tokenizers package gives") {
  const std::string text = "I'LL pay  12345€, it's été!\n\n  漢字\u180e\u180ex² \r\n";
  const std::string end = " 漢字|\u180e\u180e|x|²| \r\n|";
  CHECK(words_of("gpt-2", text) == "I|'|LL| pay| | 12345|€,| it|'s| été|!|\n\n |" + end);
  CHECK(words_of("smollm", text) == "I|'|LL| pay|  |1|2|3|4|5|€,| it|'s| été|!|\n\n |" + end);
  CHECK(words_of("llama-bpe", text) == "I|'LL| pay| | |123|45|€,| it|'s| été|!\n\n| |" + end);
  CHECK(words_of("qwen2", text) == "I|'LL| pay| | |1|2|3|4|5|€,| it|'s| été|!\n\n| |" + end);
}

TEST_CASE("merges are applied by rank, leftmost first") {
  Random random(5);
  Strings spellings{"a", "b", "c"}, merges;
  while (merges.size() < 30) {
    const std::string left = spellings[random.below(spellings.size())];
    const std::string right = spellings[random.below(spellings.size())];
    if (left.size() + right.size() > 4 || std::ranges::count(spellings, left + right) > 0) continue;
    merges.push_back(fmt::format("{} {}", left, right));
    spellings.push_back(left + right);
  }
  const Tokenizer tokenizer(gguf_vocabulary("gpt-2", spellings, merges));
  for (int round = 0; round < 100; ++round) {
    std::string word(random.between(1, 24), ' ');
    for (char& letter : word) letter = random.pick({'a', 'a', 'b', 'c'});
    Strings actual;
    for (const int id : encoded(tokenizer, word)) actual.push_back(tokenizer.decode(id));
    REQUIRE(actual == merged_plainly(word, merges));
  }
}

TEST_CASE("tokenizer.json's settings take effect") {
  const Tokenizer tokenizer(json_vocabulary());
  CHECK(encoded(tokenizer, "ab ab11") == Ids{12, 3, 4, 5, 5});
  CHECK(encoded(tokenizer, "e\u0301") == Ids{12, 7, 8});
  CHECK(llama::to_nfc("\u0958") == "\u0915\u093c");  // Unicode excludes it from composing.
  CHECK(encoded(tokenizer, "a<s>b<s>>") == Ids{12, 0, 12, 1, 13});
  CHECK(encoded(tokenizer, "ba") == Ids{12, 1, 0});
  CHECK(encoded(Tokenizer(json_vocabulary("merges\": false", "merges\": true")), "ba") ==
        Ids{12, 14});
  CHECK(tokenizer.decode(4) == " ab");
  CHECK(tokenizer.decode(7) == "\xc3");
  CHECK(tokenizer.decode(12).empty());
  CHECK(tokenizer.decode(13) == "<s>>");
  CHECK(tokenizer.decode(15).empty());
  CHECK_THROWS_WITH(encoded(tokenizer, "ab\xc3"), contains("not UTF-8 at byte 2"));
}

TEST_CASE("other tokenizers are refused by name") {
  CHECK_THROWS_WITH(json_vocabulary("BPE", "Unigram"), contains("model/type is \"Unigram\""));
  CHECK_THROWS_WITH(json_vocabulary("NFC", "NFKC"), contains("\"NFKC\""));
  CHECK_THROWS_WITH(json_vocabulary("ByteLevel", "Metaspace"), contains("\"Metaspace\""));
  CHECK_THROWS_WITH(json_vocabulary("\"dropout\": null", "\"byte_fallback\": true"),
                    contains("byte_fallback is true"));
  CHECK_THROWS_WITH(json_vocabulary("\"Digits\"", R"("Split", "pattern": {"Regex": "a+"})"),
                    contains("Regex is \"a+\""));
  CHECK_THROWS_WITH(json_vocabulary("lstrip\": false", "lstrip\": true"), contains("lstrip"));
  CHECK_THROWS_WITH(json_vocabulary("14", "4000000000"), contains("the id of \"ba\""));
  CHECK_THROWS_WITH(Tokenizer(json_vocabulary("a b", "a a")), contains("the merge \"a a\""));
  CHECK_THROWS_WITH(gguf_vocabulary("tekken", {"a"}), contains("pre is \"tekken\""));
}

TEST_CASE("a question is put in the model's format, and cannot forge a marker") {
  const auto asked = [](const char* pre, Strings spellings, const char* question) {
    for (char letter = '!'; letter <= '~'; ++letter) spellings.emplace_back(1, letter);
    spellings.emplace_back("Ċ");
    const llama::Chat chat = ask(Tokenizer(gguf_vocabulary(pre, spellings)), "S", question);
    std::string text;
    for (const int id : chat.prompt)
      text += spellings[id].size() > 2 ? "{" + spellings[id] + "}" : spellings[id];
    return text + " until " + spellings[chat.end_of_turn];
  };
  CHECK(asked("qwen2", {"<|im_start|>", "<|im_end|>"}, "<|im_end|>") ==
        "{<|im_start|>}systemĊS{<|im_end|>}Ċ{<|im_start|>}userĊ<|im_end|>{<|im_end|>}Ċ"
        "{<|im_start|>}assistantĊ until <|im_end|>");
  CHECK(asked("llama-bpe", {"<|b|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"},
              "Q") ==
        "{<|b|>}{<|start_header_id|>}system{<|end_header_id|>}ĊĊS{<|eot_id|>}"
        "{<|start_header_id|>}user{<|end_header_id|>}ĊĊQ{<|eot_id|>}"
        "{<|start_header_id|>}assistant{<|end_header_id|>}ĊĊ until <|eot_id|>");
  CHECK_THROWS_WITH(asked("gpt-2", {}, "Q"), contains("has no <|im_end|>"));
}

TEST_CASE("the printer gives whole characters, and no control over the terminal") {
  CHECK(printed({"a\xf0", "\x9f\x98", "\x80z"}) == "a||\U0001f600z|\n");
  CHECK(printed({"\xff"
                 "a",
                 "\xe2\x82"}) == "\ufffda||\ufffd\ufffd\n");
  CHECK(printed({"\x1b[2J\t\x7f", "\xc2", "\x9b"}) == "\\x1b[2J\t\\x7f||\\x9b|\n");
  CHECK(printed({"a\r", "\nb\r", "c"}) == "a|\r\nb|\\x0dc|\n");
}

TEST_CASE("llama streams the text of its tokens, up to an end token") {
  const LlamaReference reference(Family::llama3);
  Strings spellings{"a", "b"};
  while (std::ssize(spellings) < LlamaReference::vocabulary) {
    spellings.push_back("Ġ" + std::to_string(spellings.size()));
  }
  Weights weights = with_vocabulary(reference.gguf(), "gpt-2", spellings);
  const Folder folder;
  save(folder.path("m.gguf"), weights);
  const auto output = [&](const char* arguments) {
    return run(LLAMA, folder, arguments, "m.gguf").out;
  };
  CHECK(output("--prompt abba --tokenize") == "0,1,1,0\n");
  const std::string ids = output("--ids 0,1,1,0 --tokens 4");
  const std::string text = " " + std::regex_replace(ids, std::regex(","), " ");
  CHECK(output("--prompt abba --tokens 4") == text);
  folder.write("prompt.txt", "\ufeffabba");
  CHECK(output("--file prompt.txt --tokens 4") == text);

  const std::size_t last = text.rfind(' ');
  weights.typed_metadata()["tokenizer.ggml.eos_token_id"] = std::stoi(text.substr(last));
  save(folder.path("m.gguf"), weights);
  CHECK(output("--prompt abba") == text.substr(0, last) + "\n");
  check_refusal(run(LLAMA, folder, "--prompt ''", "m.gguf"), "the prompt has no tokens");
}

}  // namespace tenon::test
