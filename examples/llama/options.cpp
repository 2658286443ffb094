#include "options.hpp"

#include <CLI/CLI.hpp>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <tenon/text.hpp>

namespace llama {
namespace {

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) fail("cannot open {}", tenon::quote(path));
  std::string text(std::istreambuf_iterator<char>(file), {});
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;  // A byte order mark.
}

}  // namespace

std::optional<int> parse_options(int argc, char** argv, Options& options, std::ostream& out,
                                 std::ostream& errors) {
  const CLI::Range count(0, 1'000'000'000);
  CLI::App app("Runs a language model of the Llama or Qwen2 architecture.");
  app.allow_windows_style_options(false);  // A path may start with a slash.
  app.add_option("MODEL", options.model, "A GGUF file, or a Hugging Face folder")->required();
  app.add_option("--device", options.device, "Where it runs")->capture_default_str();
  app.add_option("--quantize", options.quantize, "Quantise float matrices, as to q8_0 or q4_k");
  app.add_flag("--exact", options.exact, "Never round activations to 8 bits or bf16; slower");
  app.add_flag("--strict", options.strict, "Fail rather than fall back to the host");

  CLI::App& input = *app.add_option_group("Input")->require_option(1);
  input.add_option("--prompt", options.prompt, "Text to continue; the new text is streamed");
  input.add_option_function<std::string>(
      "--file", [&](const std::string& path) { options.prompt = read_text(path); },
      "The same, from a file");
  auto* const ids =
      input.add_option("--ids", options.ids, "Tokens to continue, as 1,2,3; prints the new ones");
  auto* const bench = input.add_option(
      "--bench", options.bench,
      "PROMPT,NEW[,DEPTH]: time reading PROMPT tokens, and making NEW, each after DEPTH others");
  // CLI11 alone would read an empty word as 0, and 010 as octal.
  const CLI::Validator decimal(
      [](std::string& word) {
        word.erase(0, std::min(word.find_first_not_of('0'), word.size() - 1));
        return word.empty() ? "an id is empty" : std::string();
      },
      "");
  ids->delimiter(',')->allow_extra_args(false)->transform(decimal);
  bench->delimiter(',')->allow_extra_args(false)->check(count);

  auto* const chat = app.add_flag("--chat", options.chat, "Have an instruct model answer the text");
  chat->excludes(ids, bench);
  app.add_option("--system", options.system, "For --chat")->capture_default_str()->needs(chat);
  auto* const tokenize = app.add_flag("--tokenize", options.tokenize, "Print the input's tokens");
  tokenize->excludes(ids, bench);
  app.add_flag("--perplexity", options.perplexity, "Print the input's perplexity")
      ->excludes(bench, tokenize);
  app.add_option("--runs", options.runs, "For --bench")->check(CLI::PositiveNumber)->needs(bench);
  app.add_option("--tokens", options.tokens, "How many to generate [512, or all that fit]")
      ->check(count);

  Sampling& sampling = options.sampling;
  app.add_option("--seed", sampling.seed, "Repeats a sampled run");
  app.option_defaults()->always_capture_default();
  app.add_option("--temperature", sampling.temperature, "0 is greedy");
  app.add_option("--top-k", sampling.top_k, "0 keeps every token")->check(count);
  app.add_option("--top-p", sampling.top_p, "1 keeps every token");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error, out, errors);
  }

  // CLI11's own ranges let NaN through.
  if (!(sampling.temperature >= 0 && sampling.temperature <= 1e6)) {
    fail("--temperature is {}, and not from 0 to 10^6", sampling.temperature);
  }
  if (!(sampling.top_p >= 0 && sampling.top_p <= 1)) {
    fail("--top-p is {}, and not from 0 to 1", sampling.top_p);
  }
  if (*bench && options.bench.size() != 2 && options.bench.size() != 3) {
    fail("--bench takes PROMPT,NEW or PROMPT,NEW,DEPTH");
  }
  return std::nullopt;
}

}  // namespace llama
