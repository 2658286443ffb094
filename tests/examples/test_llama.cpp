// The llama example's model, sampler and command line.
#include <algorithm>
#include <cmath>
#include <regex>
#include <set>

#include "llama_reference.hpp"
#include "sampler.hpp"
#include "session.hpp"

namespace tenon::test {
namespace {

const Ids some_ids{5,  99, 0,  42, 5,  17, 100, 63, 8,  8,  31, 77,
                   54, 2,  90, 11, 46, 23, 68,  5,  81, 39, 14, 60};

/// Reads 19 tokens in chunks of 8, and steps through the other 5. Gives the root mean square of the
/// logits' errors, as a share of that of the logits.
double error_of(const LlamaReference& reference, const std::string& path, Device device,
                std::optional<QuantFormat> format = {}, bool exact = false) {
  llama::ModelFiles files(path, device, format);
  const llama::Model model(files, exact);
  llama::Session session(model, 40, 8);
  constexpr std::size_t prompt = 19, outputs = 6;
  auto actual = session.read(std::span(some_ids).first(prompt), outputs).to_vector<float>();
  for (std::size_t t = prompt; t < some_ids.size(); ++t) {
    for (const float logit : session.step(some_ids[t]).to_vector<float>()) actual.push_back(logit);
  }

  const LlamaReference::Rows expected = reference.logits(some_ids);
  REQUIRE(actual.size() == (some_ids.size() - prompt + outputs) * LlamaReference::vocabulary);
  double errors = 0, squares = 0;
  auto next = actual.begin();
  for (std::size_t t = prompt - outputs; t < some_ids.size(); ++t) {
    for (const double logit : expected[t]) {
      errors += std::pow(*next++ - logit, 2);
      squares += logit * logit;
    }
  }
  return std::sqrt(errors / squares);
}

void check_logits(Device device) {
  for (const Family family : {Family::llama3, Family::qwen2}) {
    CAPTURE(static_cast<int>(family));
    const LlamaReference reference(family);
    const Folder folder;
    reference.save_folder(folder);
    save(folder.path("f32.gguf"), reference.gguf());
    convert(folder.path("f32.gguf"), folder.path("q8.gguf"), {.quantize = QuantFormat::q8_0});

    // The f16 cache is the only rounding.
    CHECK(error_of(reference, folder.root(), device) < 2e-3);
    CHECK(error_of(reference, folder.path("f32.gguf"), device) < 2e-3);
    const double quantized = error_of(reference, folder.path("q8.gguf"), device);
    CHECK(quantized < 0.04);
    const double on_loading = error_of(reference, folder.root(), device, QuantFormat::q8_0);
    CHECK(on_loading < 0.04);
    CHECK(on_loading > 2e-3);
    CHECK(error_of(reference, folder.root(), device, QuantFormat::q8_0, true) <= on_loading);
  }
}

void check_greedy_ids(const std::string& options) {
  const LlamaReference reference(Family::llama3);
  const Folder folder;
  reference.save_folder(folder);
  Ids ids{5, 99, 0};
  while (ids.size() < 15) {
    const LlamaReference::Row last = reference.logits(ids).back();
    ids.push_back(static_cast<int>(std::ranges::max_element(last) - last.begin()));
  }
  ids.erase(ids.begin(), ids.begin() + 3);
  REQUIRE(std::set(ids.begin(), ids.end()).size() >= 6);
  const Output output = run(LLAMA, folder, "--ids 5,99,0 --tokens 12 --temperature 0 " + options);
  CAPTURE(options, output.err);
  CHECK(output.succeeded);
  CHECK(output.out == joined(ids) + "\n");
}

/// Holds the shares of 4000 draws from probabilities of 0.1, 0.4, 0.2 and 0.3 to `expected`.
void check_shares(const llama::Sampling& sampling, const std::vector<double>& expected) {
  const Tensor logits = log(from_values({0.1f, 0.4f, 0.2f, 0.3f})) + 50;
  llama::Sampler sample(sampling);
  std::vector<double> shares(4);
  for (int i = 0; i < 4000; ++i) shares.at(sample(logits)) += 1.0 / 4000;
  for (std::size_t id = 0; id < 4; ++id) {
    CAPTURE(sampling.temperature, sampling.top_k, sampling.top_p, id, shares[id]);
    CHECK(std::abs(shares[id] - expected[id]) <= (expected[id] == 0 ? 0 : 0.03));
  }
}

void check_natively(const std::string& name) {
  const Device tested = device(name);
  tested.set_strict(true);
  check_logits(tested);
  check_greedy_ids("--device " + name + " --strict");
}

}  // namespace

TEST_CASE("llama matches its reference on the cpu") {
  check_logits(Device());
  check_greedy_ids("");
}

TEST_CASE("llama matches its reference on a device with no ops") {
  check_greedy_ids("--device opaque");
}

TEST_CASE("llama matches its reference on opencl", "[opencl]") { check_natively("opencl"); }
TEST_CASE("llama matches its reference on vulkan", "[.vulkan]") { check_natively("vulkan"); }

#ifdef LLAMA_MPI
TEST_CASE("two and three ranks give the tokens of one", "[mpi]") {
  const Folder folder;
  LlamaReference(Family::qwen2).save_folder(folder);
  save(folder.path("f32.gguf"), LlamaReference(Family::llama3).gguf());
  convert(folder.path("f32.gguf"), folder.path("q8.gguf"), {.quantize = QuantFormat::q8_0});
  const std::string prompt = " --ids 5,99,0 --tokens 12 ";
  for (const std::string model : {"q8.gguf", ". --temperature 1 --seed 3", ". --quantize q4_0"}) {
    const Output alone = run(LLAMA, folder, prompt, model);
    REQUIRE(alone.succeeded);
    for (const std::string ranks : {"-n 2 '", "-n 3 '"}) {
      const Output shared = run(MPIEXEC, folder, model + prompt, ranks + LLAMA_MPI "'");
      CAPTURE(model, ranks, shared.err);
      CHECK(shared.out == alone.out);
    }
  }
  check_refusal(run(MPIEXEC, folder, "absent --ids 1", "-n 2 '" LLAMA_MPI "'"),
                "llama_mpi: absent");
}

TEST_CASE("with auto, the ranks of a machine take different devices", "[mpi]") {
  if (device("auto").properties().kind == DeviceKind::gpu) return;  // It would come before opaque.
  const Folder folder;
  LlamaReference(Family::qwen2).save_folder(folder);
  const Output output = run(MPIEXEC, folder, ". --ids 5 --tokens 1 --device auto",
                            "-n 2 env TENON_LOG=info '" LLAMA_MPI "'");
  CHECK(output.succeeded);
  CHECK_THAT(output.err, contains("opaque:0 cannot do") && contains("opaque:1 cannot do"));
}
#endif

TEST_CASE("llama rounds a long prompt's activations to bf16, unless it is to be exact") {
  const LlamaReference reference(Family::llama3);
  const Folder folder;
  reference.save_folder(folder);
  Ids ids;
  while (ids.size() < 64) ids.insert(ids.end(), some_ids.begin(), some_ids.end());
  const LlamaReference::Row expected = reference.logits(ids).back();
  const auto largest_error = [&](bool exact) {
    llama::ModelFiles files(folder.root(), Device());
    const llama::Model model(files, exact);
    const Tensor logits = model.forward(from_values(ids), arange(std::ssize(ids)),
                                        model.make_cache(std::ssize(ids)), 1);
    return max(abs(logits - from_values(expected))).item<double>();
  };
  const double exact = largest_error(true), rounded = largest_error(false);
  CHECK(exact < 0.005);
  CHECK(rounded > exact);
  CHECK(rounded < 0.05);
}

TEST_CASE("llama samples by temperature, top-k and top-p") {
  check_shares({.temperature = 0, .top_k = 0, .top_p = 1, .seed = 1}, {0, 1, 0, 0});
  check_shares({.temperature = 1, .top_k = 0, .top_p = 1, .seed = 1}, {0.1, 0.4, 0.2, 0.3});
  check_shares({.temperature = 0.5, .top_k = 40, .top_p = 1, .seed = 1},
               {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0});
  check_shares({.temperature = 1, .top_k = 2, .top_p = 1, .seed = 1}, {0, 4 / 7.0, 0, 3 / 7.0});
  check_shares({.temperature = 1, .top_k = 0, .top_p = 0.75, .seed = 1},
               {0, 4 / 9.0, 2 / 9.0, 3 / 9.0});
  check_shares({.temperature = 1, .top_k = 3, .top_p = 0.75, .seed = 1}, {0, 4 / 7.0, 0, 3 / 7.0});
  check_shares({.temperature = 1, .top_k = 0, .top_p = 0, .seed = 1}, {0, 1, 0, 0});
  CHECK_THROWS_WITH(llama::Sampler({})(from_values({1.0f, NAN})), contains("a logit of nan"));
}

TEST_CASE("llama prints perplexities and speeds, and repeats a seed") {
  const LlamaReference reference(Family::qwen2);
  const Folder folder;
  reference.save_folder(folder);

  const LlamaReference::Rows logits = reference.logits(some_ids);
  double surprise = 0;
  for (std::size_t t = 1; t < some_ids.size(); ++t) {
    double total = 0;
    for (const double logit : logits[t - 1]) total += std::exp(logit);
    surprise += std::log(total) - logits[t - 1][some_ids[t]];
  }
  const std::string line = run(LLAMA, folder, "--perplexity --ids " + joined(some_ids)).out;
  REQUIRE(line.starts_with("perplexity "));
  CHECK(std::abs(std::log(std::stod(line.substr(11))) - surprise / 23) < 1e-3);

  const std::regex speeds(R"(prompt [0-9.]+ tokens/s\ndecode [0-9.]+ tokens/s\n)");
  CHECK(std::regex_match(run(LLAMA, folder, "--bench 20,4").out, speeds));
  CHECK(std::regex_match(run(LLAMA, folder, "--bench 8,4,40").out, speeds));

  const auto sampled = [&](const std::string& seed) {
    return run(LLAMA, folder, "--ids 5 --temperature 2 --seed " + seed).out;
  };
  const std::string first = sampled("1");
  CHECK(std::ranges::count(first, ',') == 47);  // By default, all that fit.
  CHECK(sampled("1") == first);
  CHECK(sampled("2") != first);
}

TEST_CASE("llama refuses what it does not know, by name") {
  const LlamaReference reference(Family::llama3);
  const Folder folder;
  reference.save_folder(folder);
  check_refusal(run(LLAMA, folder, "--ids 5,101"), "token 101 is not among the model's 101");
  check_refusal(run(LLAMA, folder, "--ids 5,1 --tokens 48"), "49 tokens are too many");
  check_refusal(run(LLAMA, folder, "--ids 5 --quantize q9"), "q9");
  check_refusal(run(LLAMA, folder, "--ids 5 --temperature nan"), "--temperature is nan");
  check_refusal(run(LLAMA, folder, "--bench 5"), "PROMPT,NEW");
  check_refusal(run(LLAMA, folder, "--prompt Hello"), "tokenizer.json");
  check_refusal(run(LLAMA, folder, "--ids 5", "model.safetensors"), "neither a GGUF file nor");
  CHECK_THAT(run(LLAMA, folder, "--ids 5 --quantize q4_k").err, contains("16 matrices stay"));

  const auto check_config = [&](const char* from, const char* to, const std::string& cause) {
    folder.write("config.json", std::regex_replace(reference.config_json(), std::regex(from), to));
    check_refusal(run(LLAMA, folder, "--ids 5"), cause);
  };
  check_config("\"llama\"", "\"gemma\"", "the architecture \"gemma\" is not supported");
  check_config("llama3", "yarn", "rope_scaling/rope_type is \"yarn\"");
  check_config("silu", "gelu", "hidden_act is \"gelu\"");
  check_config("\"head_dim", R"("quantization_config": {"quant_method": "awq"}, "head_dim)", "awq");
  check_config("160", "128", "gate_proj.weight has the shape [160, 64]");
  check_config("160", "\"wide\"", "intermediate_size has the wrong type");
  check_config("layers\": 2", "layers\": 3", "no tensor model.layers.2.");
  check_config("value_heads\": 2", "value_heads\": 4", "6 query heads cannot share 4");
  check_config("value_heads\": 2", "value_heads\": 0", "num_key_value_heads is 0");

  Weights experts = reference.gguf();
  experts.typed_metadata()["llama.expert_count"] = std::uint32_t{8};
  save(folder.path("experts.gguf"), experts);
  check_refusal(run(LLAMA, folder, "--ids 5", "experts.gguf"), "llama.expert_count is 8");
}

}  // namespace tenon::test
