#include <filesystem>
#include <fstream>

#include "io/files.hpp"
#include "stress/job_values.hpp"
#include "tenon/io.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

bool split_a_gguf_file(const Setting& setting) {
  Weights weights{{"plain", matrix(setting)}};
  weights.set_quantized("blocks", quantize(full({4, 32}, 2.0F), QuantFormat::q4_0));
  const MetadataValue words = MetadataArray{std::vector<std::string>{"one", "two"}};
  weights.typed_metadata().emplace("words", words);
  std::filesystem::create_directory(setting.folder + "/split");
  save(setting.folder + "/split/model.gguf", weights, {.max_shard_bytes = 1});
  const Weights loaded = load(setting.folder + "/split", {.device = setting.device});
  return holds(loaded.at("plain"), value_at) &&
         to_json(loaded.typed_metadata().at("words")) == R"(["one","two"])" &&
         is_all(loaded.quantized().at("blocks").dequantize(), 2);
}

bool quantize_a_file(const Setting& setting) {
  const std::string input = setting.folder + "/floats.safetensors";
  const std::string output = setting.folder + "/blocks.gguf";
  save(input, {{"weight", full({setting.rows, 64}, 2, DType::bf16)}});
  convert(input, output, {.device = setting.device, .quantize = QuantFormat::q4_0});
  const Checkpoint file(output);
  return is_all(file.read("weight", {.device = setting.device, .dequantize = true}), 2) &&
         is_all(file.read_quantized("weight", {{.axis = 1, .start = 32}}).dequantize(), 2);
}

bool read_a_pytorch_file(const Setting& setting) {
  static const std::string root = pickled_dict(
      {{"model", pickled_dict({{"t", pickled_tensor(0, {3, 2}, {1, 3})}})}, {"epoch", pickled(3)}});
  static const std::string file = pytorch_of(root, raw<int>({0, 1, 2, 3, 4, 5}), true);
  const Weights loaded = load(std::as_bytes(std::span(file)), {.device = setting.device});
  return holds(loaded.at("model.t"), [](auto row, auto column) { return row + 3 * column; }) &&
         loaded.typed_metadata().contains("epoch");
}

bool dequantize_a_folder(const Setting& setting) {
  const std::string input = setting.folder + "/scaled/";
  const std::string output = setting.folder + "/floats/";
  save(input, {{"a.weight", full({setting.rows, columns}, 2, DType::f8_e4m3)},
               {"a.weight_scale", full({}, 3.0F)}});
  if (!std::filesystem::exists(input + "config.json")) {
    std::ofstream(input + "config.json")
        << R"({"dtype": "float32", "sizes": [[1]], "quantization_config": {"quant_method": "fp8"}})";
  }
  convert(input, output,
          {.device = setting.device, .dtype = DType::bf16, .force = true, .dequantize = true});
  return is_all(load(output).at("a.weight"), 6);
}

/// On the cpu, the two products become one job.
bool replay_products(const Setting& setting) {
  static const Tensor dense = ones({64, 256}, DType::bf16);
  static const QuantizedTensor blocks = quantize(full({128, 256}, 2.0F), QuantFormat::q4_0);
  const Tensor first = dense.to(setting.device);
  const QuantizedTensor second = blocks.to(setting.device);
  const Tensor input = full({1, 256}, 127.0F, {}, setting.device);
  Tensor sums;
  Tensor doubled;
  record(setting.device, [&] {
    sums = linear(input, first);
    doubled = linear(input, second);
  }).replay();
  return is_all(sums, 127 * 256) && is_all(doubled, 2 * 127 * 256);
}

bool replay_attention(const Setting& setting) {
  const Tensor cache = zeros({1, 600, 16}, DType::f16, setting.device);
  const Tensor entry = full({1, 1, 16}, 512, DType::f16, setting.device);
  const Tensor query = zeros({2, 1, 16}, setting.device);
  const Tensor past = full({}, 510, DType::i32, setting.device);
  Tensor seen;
  const Recording step = record(setting.device, [&] {
    index_copy(cache, 1, past.view({1}), entry);
    seen = scaled_dot_product_attention(rope(query, past), cache, cache,
                                        {.is_causal = true, .past = past});
    add(past, 1, {.out = past});
  });
  step.replay();
  step.replay(Stream(setting.device));
  return is_all(seen.view({2, 16}), 2);
}

bool nest_recordings(const Setting& setting) {
  const Tensor values = matrix(setting);
  const Recording inner = record(setting.device, [&] {
    call_in_order(setting.device, [values] { add(values, 1, {.out = values}); });
    add(values, floor(rand_like(values)), {.out = values});
  });
  record(setting.device, [&] {
    inner.replay();
    inner.replay();
  }).replay();
  return holds(values, [](auto row, auto column) { return value_at(row, column) + 2; });
}

bool trace_a_replay(const Setting& setting) {
  const Tensor values = matrix(setting);
  const Profiler profiler;
  record(setting.device, [&] { add(values, values, {.out = values}); }).replay();
  const std::string path = setting.folder + "/trace.json";
  profiler.save_trace(path);
  return holds(values, [](auto row, auto column) { return 2 * value_at(row, column); }) &&
         std::filesystem::file_size(path) > 200;
}

bool multiply_by_experts(const Setting& setting) {
  static const QuantizedTensor experts = quantize(zeros({2, 20, 256}), QuantFormat::q4_k);
  const Tensor bias = full({2, 20}, 3, DType::f16, setting.device);
  const Tensor input = ones({setting.rows + 4, 256}, setting.device);
  return is_all(linear(input, experts.to(setting.device), bias).flatten(0, 1), 3);
}

bool attend_through_a_mask(const Setting& setting) {
  const Tensor keys = zeros({20, columns}, DType::bf16, setting.device);
  const Tensor values = arange(20, DType::bf16, setting.device).unsqueeze(1);
  const Tensor mask = tril(ones({20, 20}, DType::boolean, setting.device));
  return holds(scaled_dot_product_attention(zeros({20, columns}, setting.device), keys, values,
                                            {.mask = mask, .softcap = 30}),
               [](auto row, auto /*column*/) { return static_cast<double>(row) / 2; });
}

/// On the cpu, by Winograd's algorithm and then by the depthwise one.
bool convolve_images(const Setting& setting) {
  const Tensor image = ones({1, 8, 18, 18}, setting.device);
  const Tensor sums = conv2d(image, full({8, 8, 3, 3}, 0.125F, {}, setting.device));
  return is_all(conv2d(sums, ones({8, 1, 2, 2}, setting.device), {.groups = 8}).view({8, -1}), 36);
}

bool pool_and_resize(const Setting& setting) {
  const Tensor images = matrix(setting).view({1, setting.rows, 2, 4});
  const Tensor sevens = interpolate(max_pool2d(images, {2, 4}),
                                    {.size = 3, .mode = Interpolation::bicubic, .antialias = true});
  const Tensor one = ones({setting.rows}, setting.device);
  return is_all(unfold(batch_norm(sevens, one, one), 2).select(0, 0), 6);
}

bool rearrange_rows(const Setting& setting) {
  const Tensor values = matrix(setting);
  const Tensor hot = one_hot(roll(values, 1, 1).to(DType::i64), columns).to(DType::f32);
  const Tensor first = randint(0, 1, {columns}, setting.device);
  const Tensor total = index_add(zeros({setting.rows, 1}, setting.device), 1, first, sum(hot, 1));
  return is_all(repeat_interleave(logsumexp(total, 1, {.keepdim = true}), 2, 1), columns);
}

constexpr StressJob slow_jobs[] = {{"split a GGUF file", split_a_gguf_file},
                                   {"quantise a file", quantize_a_file},
                                   {"read a PyTorch file", read_a_pytorch_file},
                                   {"dequantise a folder", dequantize_a_folder},
                                   {"replay products", replay_products},
                                   {"replay attention", replay_attention},
                                   {"nest recordings", nest_recordings},
                                   {"trace a replay", trace_a_replay},
                                   {"multiply by experts", multiply_by_experts},
                                   {"attend through a mask", attend_through_a_mask},
                                   {"convolve images", convolve_images},
                                   {"pool and resize", pool_and_resize},
                                   {"rearrange rows", rearrange_rows}};

}  // namespace

std::vector<StressJob> all_stress_jobs() {
  std::vector<StressJob> jobs(stress_jobs().begin(), stress_jobs().end());
  jobs.insert(jobs.end(), std::begin(slow_jobs), std::end(slow_jobs));
  return jobs;
}

}  // namespace tenon::test
