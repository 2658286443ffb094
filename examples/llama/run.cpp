#include "run.hpp"

#include <fmt/ostream.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <tenon/ops.hpp>

#include "chat.hpp"
#include "session.hpp"
#include "text_printer.hpp"

namespace llama {
namespace {

/// Hands each new token to `take`, until that returns false.
template <class Take>
void generate(const Model& model, const Options& options, const Tokens& prompt, const Take& take) {
  // The last new token is never read, so it needs no position.
  const std::int64_t room = model.config().max_positions - std::ssize(prompt) + 1;
  const std::int64_t count = options.tokens.value_or(std::clamp<std::int64_t>(room, 1, 512));
  if (count == 0) return;
  Session session(model, std::ssize(prompt) + count - 1);
  Sampler sample(options.sampling);
  Token id = sample(session.read(prompt));
  for (std::int64_t made = 1; take(id) && made < count; ++made) id = sample(session.step(id));
}

void print_ids(const Tokens& ids, std::ostream& out) {
  fmt::print(out, "{}\n", fmt::join(ids, ","));
}

/// Of each token but the first, given all those before it.
void print_perplexity(const Model& model, const Tokens& ids, std::ostream& out) {
  const std::int64_t count = std::ssize(ids) - 1;
  if (count < 1) fail("a perplexity needs at least two tokens");
  Session session(model, count);
  double surprise = 0;
  for (std::int64_t at = 0; at < count; at += Session::default_chunk) {
    const std::int64_t size = std::min(Session::default_chunk, count - at);
    const tenon::Tensor logits = session.read(std::span(ids).subspan(at, size), size);
    const tenon::Tensor next =
        tenon::from_values(std::span(ids).subspan(at + 1, size), {size, 1}, model.device());
    surprise -= sum(gather(log_softmax(logits), 1, next)).item<double>();
  }
  fmt::print(out, "perplexity {:.6f}\n", std::exp(surprise / static_cast<double>(count)));
}

void bench(const Model& model, const Options& options, std::ostream& out) {
  const std::int64_t prompt = options.bench[0];
  const std::int64_t steps = options.bench[1];
  const std::int64_t depth = options.bench.size() > 2 ? options.bench[2] : 0;
  Session session(model, depth + std::max({prompt, steps, std::int64_t{1}}));
  Sampler sample(options.sampling);
  std::mt19937_64 random(options.sampling.seed);
  const auto read = [&](std::int64_t count) {
    Tokens ids(count);
    for (Token& id : ids) id = static_cast<Token>(random() % model.config().vocabulary_size);
    sample(session.read(ids));
  };
  const auto decode = [&](std::int64_t count) {
    for (Token id = 0; count > 0; --count) id = sample(session.step(id));
  };
  const auto time = [&](const char* name, const auto& work, std::int64_t count, bool prints) {
    if (count == 0) return;
    const auto start = std::chrono::steady_clock::now();
    work(count);
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    session.rewind(depth);
    if (prints)
      fmt::print(out, "{} {:.1f} tokens/s\n", name, static_cast<double>(count) / seconds.count());
  };

  if (depth > 0) read(depth);
  // A first round pages the weights in, compiles any kernels and records the step.
  time("prompt", read, std::min(prompt, Session::default_chunk), false);
  time("decode", decode, std::min<std::int64_t>(steps, 1), false);
  for (int run = 0; run < options.runs; ++run) {
    time("prompt", read, prompt, true);
    time("decode", decode, steps, true);
  }
}

Model load_model(ModelFiles& files, const Options& options) {
  Model model(files, options.exact);
  if (files.not_quantized() > 0 && files.team().rank == 0) {
    fmt::print(stderr,
               "llama: {} matrices stay as stored: they are quantised already, or their rows "
               "are not whole {} blocks\n",
               files.not_quantized(), options.quantize);
  }
  return model;
}

void continue_text(ModelFiles& files, const Options& options, const std::string& text,
                   std::ostream& out) {
  const Tokenizer tokenizer(files.is_gguf() ? read_vocabulary(files.checkpoint())
                                            : read_vocabulary(options.model));
  Tokens prompt = tokenizer.start();
  Tokens ends = tokenizer.vocabulary().ends;
  if (options.chat) {
    const Chat chat = ask(tokenizer, options.system, text);
    prompt = chat.prompt;
    ends.push_back(chat.end_of_turn);
  } else {
    tokenizer.encode(text, Tokenizer::Specials::as_tokens, prompt);
  }
  if (options.tokenize) return print_ids(prompt, out);

  const Model model = load_model(files, options);
  if (options.perplexity) return print_perplexity(model, prompt, out);
  TextPrinter printer(out);
  generate(model, options, prompt, [&](Token id) {
    if (std::ranges::count(ends, id) > 0) return false;
    printer.print(tokenizer.decode(id));
    return true;
  });
  printer.finish();
}

void answer(ModelFiles& files, const Options& options, std::ostream& out) {
  if (options.prompt) return continue_text(files, options, *options.prompt, out);

  const Model model = load_model(files, options);
  if (!options.bench.empty()) return bench(model, options, out);
  if (options.perplexity) return print_perplexity(model, options.ids, out);
  Tokens made;
  generate(model, options, options.ids, [&](Token id) {
    made.push_back(id);
    return true;
  });
  print_ids(made, out);
}

}  // namespace

void run(const Options& options, tenon::Device device, const Team& team, std::ostream& out) {
  device.set_strict(options.strict);
  std::optional<tenon::QuantFormat> format;
  if (!options.quantize.empty()) format = tenon::parse_quant_format(options.quantize);
  ModelFiles files(options.model, device, format, team);
  answer(files, options, out);
  if (!out.flush()) fail("cannot write the output");
}

}  // namespace llama
