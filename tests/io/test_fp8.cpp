#include <array>

#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"
#include "tenon/ops/generate.hpp"

namespace tenon::test {
namespace {

constexpr char fp8_two = 0x40;
const LoadOptions dequantizing{.dequantize = true};

/// Twos of this shape, with the scales 0, 1, 2 and so on.
Weights scaled(const Shape& shape, const Shape& scales, const char* name = "a.weight_scale_inv") {
  const Tensor numbers = arange(0, scales.numel(), 1, DType::f32).view(scales);
  return {{"a.weight", full(shape, fp8_two, DType::u8).bitcast(DType::f8_e4m3)}, {name, numbers}};
}

TEST_CASE("the scales of FP8 weights apply by tensor, row and block, and are left out") {
  struct Case {
    Shape scales;
    std::int64_t rows;  // In a block.
    std::int64_t columns;
  };
  const Folder folder;
  for (const auto& [scales, rows, columns] : {Case{{2}, 300, 400},
                                              {{2, 300}, 1, 400},
                                              {{2, 300, 1}, 1, 400},
                                              {{2, 1, 400}, 300, 1},
                                              {{2, 3, 4}, 128, 128},
                                              {{2, 6, 5}, 50, 80},
                                              {{2, 300, 13}, 1, 32}}) {
    CAPTURE(scales);
    std::vector<float> expected;
    for (std::int64_t at = 0; at < 2 * 300 * 400; ++at) {
      const std::int64_t row = at / 120'000 * ((299 + rows) / rows) + at / 400 % 300 / rows;
      const std::int64_t scale = row * ((399 + columns) / columns) + at % 400 / columns;
      expected.push_back(static_cast<float>(2 * scale));
    }
    save(folder.path("in"), scaled({2, 300, 400}, scales));
    convert(folder.path("in"), folder.path("out"), {.dequantize = true});
    for (const Weights& weights :
         {load(folder.path("in"), dequantizing), load(folder.path("out"))}) {
      CHECK((weights.size() == 1 && stored_bytes(weights.at("a.weight")) == raw(expected)));
    }
    CHECK(Checkpoint(folder.path("in"))
              .read_slice("a.weight", {{0, 1}, {1, 299}, {2, 399}}, dequantizing)
              .item<float>() == expected.back());
  }
}

TEST_CASE("the config gives the size of a block, and loses its quantisation with the scales") {
  const Folder folder;
  save(folder.path("in/"), scaled({1, 6}, {1, 2}));
  folder.write("in/config.json",
               R"({"quantization_config": {"quant_method": "fp8", "weight_block_size": [4, 4]}})");
  convert(folder.path("in"), folder.path("out/"), {.dtype = DType::bf16, .dequantize = true});
  CHECK(load(folder.path("out")).at("a.weight").to_vector<int>() == std::vector{0, 0, 0, 0, 2, 2});
  CHECK(folder.read("out/config.json") == "{\n  \"torch_dtype\": \"bfloat16\"\n}\n");

  folder.write("in/config.json",
               R"({"text_config": {"quantization_config": {"weight_block_size": [4, 4]}}})");
  convert(folder.path("in"), folder.path("nested/"), {.dequantize = true});
  CHECK(load(folder.path("nested")).at("a.weight").to_vector<int>().at(3) == 0);
  CHECK(folder.read("nested/config.json").find("quantization") == std::string::npos);

  folder.write("in/config.json", R"({"quantization_config": {"quant_method": "awq"}})");
  CHECK_THAT(error_of([&] { load(folder.path("in"), dequantizing); }),
             contains(R"(the scheme "awq")"));
}

TEST_CASE("a weight whose scales are in another shard is never read as its values") {
  const Folder folder;
  save(folder.path("m/"), scaled({2, 3}, {2}), {.max_shard_bytes = 8});
  folder.write("m/config.json", R"({"quantization_config": {"quant_method": "fp8"}})");
  const std::string shard = folder.path("m/model-00001-of-00002.safetensors");
  CHECK(load(shard, {.dtype = DType::bf16}).at("a.weight").dtype() == DType::f8_e4m3);
  CHECK_THAT(error_of([&] { load(shard, dequantizing); }), contains("whole folder"));
  save(folder.path("m/part"), scaled({2, 3}, {}, "a.input_scale"));
  CHECK_THAT(error_of([&] { load(folder.path("m/part"), dequantizing); }),
             contains("whole folder"));
}

TEST_CASE("scales are known by each tool's names, and told from those of activations") {
  const Folder folder;
  const Tensor two = full({1, 1}, fp8_two, DType::u8).bitcast(DType::f8_e4m3);
  for (const auto& [weight, scale, other] :
       {std::array{"a.weight", "a.qscale_weight", "a.qscale_act"},
        {"a.weight", "a.weight_scale", "a.q_scale"},
        {"a.up", "a.up_weight_scale", "a.up_input_scale"},
        {"a.output_proj", "a.output_proj_scale", "a.output_proj_input_scale"}}) {
    CAPTURE(scale);
    save(folder.path("in"), {{weight, two}, {scale, full({}, 3.F)}, {other, full({}, 5.F)}});
    const Weights weights = load(folder.path("in"), dequantizing);
    CHECK((weights.size() == 2 && weights.at(weight).item<float>() == 6));
  }
}

TEST_CASE("MXFP8's scales may be stored as bytes, in a model that has a config") {
  const Folder folder;
  Weights weights = scaled({1, 40}, {});
  weights.set("a.weight_scale_inv", from_values(std::vector<std::uint8_t>{127, 130}, {1, 2}));
  save(folder.path("m/"), weights);
  CHECK_THAT(error_of([&] { load(folder.path("m"), dequantizing); }), contains("floating factors"));
  folder.write("m/config.json", R"({"quantization_config": {"quant_method": "mxfp8"}})");
  std::vector<int> expected(32, 2);
  expected.resize(40, 16);
  CHECK(load(folder.path("m"), dequantizing).at("a.weight").to_vector<int>() == expected);
}

TEST_CASE("scaled values are checked for overflow, and other schemes are refused by name") {
  const Folder folder;
  const auto refusal = [&](const Weights& weights) {
    save(folder.path("in"), weights);
    return error_of([&] { load(folder.path("in"), {.dtype = DType::f16, .dequantize = true}); });
  };
  Weights weights = scaled({8, 8}, {});
  weights.set("a.input_scale", ones({}));
  CHECK(refusal(weights) == "no error");
  weights.set("a.weight_scale_inv", full({}, 4e4F));
  CHECK_THAT(refusal(weights), contains("holds 80000, which overflows f16"));
  weights.set("a.weight_scale_2", ones({}));
  CHECK_THAT(refusal(weights), contains(R"(by "a.weight_scale_2")"));
  CHECK_THAT(refusal(scaled({8, 8}, {3})), contains("are not scales for"));
  CHECK_THAT(refusal({{"a.qweight", ones({1, 1}, DType::i32)}, {"a.scales", ones({1})}}),
             contains(R"(tensor "a.qweight")"));
  CHECK_THAT(refusal({{"up_blocks", ones({1, 1}, DType::u8)}, {"up_scales", ones({1}, DType::u8)}}),
             contains("knows only FP8"));
}

}  // namespace
}  // namespace tenon::test
