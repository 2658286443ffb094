// llama.cpp's library, as bench/llama and scripts/check-llama use it.
//
//   llama_cpp quantize IN OUT FILE_TYPE
//   llama_cpp run MODEL THREADS CONTEXT [no-repack] [no-flash]
//
// `run` answers each line of its input with one number:
//
//   keep N        reads N random tokens, which stay in the cache; gives tokens a second
//   prompt N      the same, but forgets them
//   decode N      makes N greedy tokens, and forgets them; gives tokens a second
//   text TEXT     gives the greedy token that follows
//   ids ID...     the same
//   score ID...   gives the perplexity of all but the first
#include <llama-cpp.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <iterator>
#include <random>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Tokens = std::vector<llama_token>;
using Arguments = std::vector<std::string>;

class Runner {
 public:
  explicit Runner(const Arguments& arguments) {
    const auto has = [&](const char* flag) { return std::ranges::count(arguments, flag) > 0; };
    llama_model_params model = llama_model_default_params();
    if (has("no-repack")) model.use_extra_bufts = false;
    model_.reset(llama_model_load_from_file(arguments.at(1).c_str(), model));
    if (!model_) throw std::runtime_error("cannot load the model");
    vocabulary_ = llama_model_get_vocab(model_.get());

    llama_context_params context = llama_context_default_params();
    context.n_threads = context.n_threads_batch = std::stoi(arguments.at(2));
    context.n_ctx = context.n_batch = std::stoi(arguments.at(3));
    if (has("no-flash")) context.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    context_.reset(llama_init_from_model(model_.get(), context));
    if (!context_) throw std::runtime_error("cannot make a context");
  }

  double answer(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    if (command == "text") return next(tokenize(line.substr(command.size() + 1)));
    const Tokens numbers(std::istream_iterator<llama_token>(words), {});
    if (command == "ids") return next(numbers);

    const double result = command == "score" ? perplexity(numbers) : rate(command, numbers.at(0));
    if (command == "keep") kept_ += numbers.at(0);
    llama_memory_seq_rm(llama_get_memory(context_.get()), 0, kept_, -1);
    return result;
  }

 private:
  Tokens tokenize(const std::string& text) const {
    Tokens ids(text.size() + 2);
    ids.resize(llama_tokenize(vocabulary_, text.data(), static_cast<int>(text.size()), ids.data(),
                              static_cast<int>(ids.size()), true, true));
    return ids;
  }

  void read(Tokens ids, bool all_logits) {
    std::vector<std::int8_t> wanted(ids.size(), 1);
    llama_batch batch = llama_batch_get_one(ids.data(), static_cast<int>(ids.size()));
    if (all_logits) batch.logits = wanted.data();
    if (llama_decode(context_.get(), batch) != 0) throw std::runtime_error("decoding failed");
  }

  std::span<const float> logits(int index) const {
    return {llama_get_logits_ith(context_.get(), index),
            static_cast<std::size_t>(llama_vocab_n_tokens(vocabulary_))};
  }

  llama_token next(const Tokens& ids) {
    read(ids, false);
    const std::span<const float> row = logits(-1);
    return static_cast<llama_token>(std::ranges::max_element(row) - row.begin());
  }

  double rate(const std::string& command, int count) {
    Tokens ids(count);
    for (llama_token& id : ids) {
      id = static_cast<llama_token>(random_() % llama_vocab_n_tokens(vocabulary_));
    }
    const auto start = std::chrono::steady_clock::now();
    if (command == "decode") {
      for (int made = 0, id = 0; made < count; ++made) id = next({id});
    } else {
      next(ids);
    }
    return count / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  double perplexity(const Tokens& ids) {
    const int count = static_cast<int>(ids.size()) - 1;
    read({ids.begin(), ids.end() - 1}, true);
    double surprise = 0;
    for (int i = 0; i < count; ++i) {
      const std::span<const float> row = logits(i);
      double total = 0;
      for (const double logit : row) total += std::exp(logit - row[ids[i + 1]]);
      surprise += std::log(total);
    }
    return std::exp(surprise / count);
  }

  llama_model_ptr model_;
  llama_context_ptr context_;
  const llama_vocab* vocabulary_ = nullptr;
  std::mt19937 random_{std::random_device()()};
  llama_pos kept_ = 0;
};

void log_errors(ggml_log_level level, const char* text, void* /*data*/) {
  if (level == GGML_LOG_LEVEL_ERROR) std::cerr << text;
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments arguments(argv + 1, argv + argc);
  llama_log_set(log_errors, nullptr);
  llama_backend_init();
  if (arguments.at(0) == "quantize") {
    llama_model_quantize_params options = llama_model_quantize_default_params();
    options.ftype = static_cast<llama_ftype>(std::stoi(arguments.at(3)));
    return static_cast<int>(llama_model_quantize(argv[2], argv[3], &options));
  }
  Runner runner(arguments);
  std::cout.precision(9);
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << runner.answer(line) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "llama_cpp: " << error.what() << '\n';
  return 1;
}
