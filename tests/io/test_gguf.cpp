#include <filesystem>

#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

constexpr std::uint32_t f32_type = 0;
constexpr std::uint32_t q8_0_type = 8;
constexpr std::uint32_t i8_type = 24;

std::string u32_key(const std::string& key, std::uint32_t value) {
  return gguf_key(key, 4, raw<std::uint32_t>({value}));
}

/// Seeded Q8_0 blocks with a scale of 0.5, whose largest item is 127, and their values.
struct Blocks {
  explicit Blocks(std::size_t count) {
    Random random(count);
    for (std::size_t at = 0; at < count; ++at) {
      if (at % 32 == 0) bytes += raw<std::uint16_t>({0x3800});
      const std::int64_t item = at % 32 == 5 ? 127 : random.between(-127, 127);
      bytes += static_cast<char>(item);
      values.push_back(0.5F * static_cast<float>(item));
    }
  }

  std::string bytes;
  std::vector<float> values;
};

TEST_CASE("GGUF to GGUF keeps every key, type and tensor, at any alignment") {
  for (const std::uint32_t alignment : {1, 24, 64}) {
    CAPTURE(alignment);
    const std::string nested =
        gguf_array(9, 2, gguf_array(3, 1, "\xFE\xFF") + gguf_array(8, 1, gguf_string("\xFF")));
    const std::string file =
        gguf_of({{"a", i8_type, {3}, "abc"},
                 {"b", f32_type, {}, raw<float>({7})},
                 {"c", q8_0_type, {32, 2}, Blocks(64).bytes},
                 {"d", 16, {256}, std::string(66, 'd')},
                 {"e", 99, {5}, std::string(192, 'e')}},
                {gguf_key("name", 8, gguf_string("é")), gguf_key("empty", 9, gguf_array(12, 0, "")),
                 gguf_key("flag", 7, "\1"), u32_key("general.alignment", alignment),
                 gguf_key("nested", 9, nested), gguf_key("small", 1, "\xFB")},
                alignment);
    const Folder folder;
    const std::string path = folder.write("in", file);
    convert(path, folder.path("converted.gguf"));
    CHECK(folder.read("converted.gguf") == file);
    for (const Device device : test_devices()) {
      const Weights weights = load(path, {device});
      CHECK((weights.at("b").item<float>() == 7 &&
             weights.quantized().at("c").shape() == Shape{2, 32}));
      CHECK(weights.at_quantized("c").device() == device);
      CHECK_THROWS_WITH(weights.at_quantized("b"), contains("is f32, and not quantised"));
      CHECK_THROWS_WITH(weights.at_quantized("absent"), contains("no tensor named"));
      CHECK((weights.opaque().at("d").stored_dtype == "IQ2_XXS" && weights.opaque().size() == 2));
      CHECK(std::get<std::int8_t>(weights.typed_metadata().at("small")) == -5);
      CHECK(to_string(weights.typed_metadata().at("nested")) ==
            R"(array[2] [i16[1] [-2], string[1] ["\xff"]])");
      save(folder.path("saved.gguf"), weights);
      CHECK(folder.read("saved.gguf") == file);
    }
  }
}

TEST_CASE("the last tensor's padding may be there, be missing, or be longer") {
  const std::string file = gguf_of({{"w", i8_type, {3}, "abc"}});
  for (const std::string& each :
       {file, file.substr(0, file.size() - 29), file + std::string(99, '\0')}) {
    CHECK(stored_bytes(load_bytes(each).at("w")) == "abc");
  }
  CHECK(load_bytes(gguf_of({}).substr(0, 24)).empty());
}

TEST_CASE("a quantised tensor is mapped, sliced and dequantised") {
  const Blocks blocks(1100 * 320);
  const Folder folder;
  const Checkpoint file(folder.write("a", gguf_of({{"w", q8_0_type, {320, 1100}, blocks.bytes}})));
  CHECK(file.entries().at(0).quant_format == QuantFormat::q8_0);
  CHECK(is_write_protected(file.read_quantized("w", {}, {.map = true}).bytes()));
  CHECK(file.statistics().at(0)->max == 63.5);
  const Tensor values = from_values(blocks.values, {1100, 320});
  for (const Device device : test_devices()) {
    CHECK((stored_bytes(file.read_all({.device = device, .dequantize = true}).at("w")) ==
           raw(blocks.values)));
    CHECK(stored_bytes(file.read_quantized("w", {{0, 2, 3}, {-1, 32, 96}}, {device}).bytes()) ==
          blocks.bytes.substr(21 * 34, 68));
    const Tensor part =
        file.read_slice("w", {{0, 1000, 0, -7}, {1, 5, 70, 3}},
                        {.device = device, .dtype = DType::f16, .dequantize = true});
    CHECK(part.to_vector<float>() ==
          values.slice(0, 1000, 0, -7).slice(1, 5, 70, 3).to_vector<float>());
  }
  CHECK_THAT(error_of([&] { file.read("w"); }), contains("use `read_quantized`"));
  CHECK_THAT(error_of([&] { file.read_all().at("w"); }), contains("is quantised as q8_0"));
  CHECK_THAT(error_of([&] { file.read_quantized("w", {{1, 5, 70}}); }), contains(R"(tensor "w")"));
}

TEST_CASE(
    "quantising leaves vectors, kept tensors and partial blocks, and dequantising undoes it") {
  const Blocks blocks(1100 * 320);
  const std::string few = raw(Blocks(96).values);
  const auto model = [&](const GgufTensor& matrix, std::vector<std::string> keys) {
    keys.insert(keys.begin(), {gguf_key("general.architecture", 8, gguf_string("a")),
                               u32_key("a.block_count", 1)});
    return gguf_of({{"norm", f32_type, {96}, few},
                    {"kept", f32_type, {32, 3}, few},
                    matrix,
                    {"blk.0.ffn_gate_inp.weight", f32_type, {32, 3}, few},
                    {"blk.0.time_mix_w1.weight", f32_type, {32, 3}, few},
                    {"blk.0.time_mix_lerp_x.weight", f32_type, {96, 1, 1}, few},
                    {"blk.0.ssm_a", f32_type, {32, 3}, few},
                    {"odd.weight", f32_type, {48, 2}, few}},
                   keys);
  };
  const GgufTensor floats{"w.weight", f32_type, {320, 1100}, raw(blocks.values)};
  const std::string version = u32_key("general.quantization_version", 2);
  const Folder folder;
  const std::string path = folder.write("m.gguf", model(floats, {u32_key("general.file_type", 0)}));
  const auto counts =
      convert(path, path, {.keep = {"kept"}, .quantize = QuantFormat::q8_0}).quantize;
  CHECK((counts.quantized == 1 && counts.vectors == 1 && counts.kept == 5 &&
         counts.partial_blocks == 1));
  CHECK((folder.read("m.gguf") == model({"w.weight", q8_0_type, {320, 1100}, blocks.bytes},
                                        {u32_key("general.file_type", 7), version})));

  convert(path, folder.path("q4.gguf"), {.quantize = QuantFormat::q4_0});
  CHECK((stored_bytes(load(folder.path("q4.gguf")).quantized().at("w.weight").bytes()) ==
         stored_bytes(quantize(from_values(blocks.values), QuantFormat::q4_0).bytes())));

  convert(path, folder.path("half.gguf"), {.dtype = DType::f16, .dequantize = true});
  const Weights half = load(folder.path("half.gguf"));
  CHECK((half.at("w.weight").dtype() == DType::f16 && half.at("norm").dtype() == DType::f32));
  CHECK_THAT(error_of([&] { convert(path, folder.path("a.safetensors")); }),
             contains("--dequantize"));
  convert(path, folder.path("a.safetensors"), {.dequantize = true});
  CHECK(load(folder.path("a.safetensors")).metadata().at("a.block_count") == "1");
  convert(path, path, {.dequantize = true});
  CHECK((folder.read("m.gguf") == model(floats, {u32_key("general.file_type", 0), version})));
}

TEST_CASE("what cannot be quantised, dequantised or held is refused by name") {
  const Folder folder;
  const std::string path =
      folder.write("in", gguf_of({{"w", f32_type, {32, 1}, std::string(128, '\xFF')},
                                  {"x", 16, {256}, std::string(66, 'x')}}));
  const auto refusal = [&](const char* output, const ConvertOptions& options) {
    return error_of([&] { convert(path, folder.path(output), options); });
  };
  CHECK_THAT(refusal("a.gguf", {.quantize = QuantFormat::q4_0}), contains(R"(tensor "w")"));
  CHECK_THAT(refusal("a.gguf", {.dequantize = true}),
             contains(R"("x": Tenon does not decode IQ2_XXS)"));
  CHECK_THAT(refusal("a/", {.quantize = QuantFormat::q4_0}), contains("only a .gguf file"));
  CHECK_THAT(error_of([&] { save(folder.path("a.gguf"), spelling("a")); }),
             contains("no type for u8"));
  CHECK(folder.listing() == "in");
}

TEST_CASE("a name or a rank that ggml would refuse is read, and not written") {
  const Folder folder;
  const auto refusal = [&](const GgufTensor& tensor) {
    const std::string path = folder.write("in", gguf_of({tensor}));
    CHECK(load(path).size() == 1);
    return error_of([&] { convert(path, folder.path("a.gguf")); });
  };
  CHECK_THAT(refusal({std::string(64, 'n'), i8_type, {1}, "a"}),
             contains("its name has 64 bytes, and the limit is 63"));
  CHECK_THAT(refusal({"w", i8_type, {1, 1, 1, 1, 1}, "a"}),
             contains(R"("w": it has 5 axes, and the limit is 4)"));
  CHECK(folder.listing() == "in");
  CHECK(refusal({std::string(63, 'n'), i8_type, {1, 1, 1, 1}, "a"}) == "no error");
}

TEST_CASE("a written file ends at a multiple of the alignment, whatever comes last") {
  const GgufTensor ragged{"a", i8_type, {3}, "abc"};
  const GgufTensor whole{"b", i8_type, {32}, std::string(32, 'b')};
  const GgufTensor empty{"c", i8_type, {0}, ""};
  const Folder folder;
  for (const std::string& file : {gguf_of({}), gguf_of({empty}), gguf_of({ragged}),
                                  gguf_of({ragged, whole}), gguf_of({ragged, empty})}) {
    convert(folder.write("in", file), folder.path("a.gguf"));
    CHECK(folder.read("a.gguf") == file);
  }
}

TEST_CASE("quantising refuses to make a tensor all zeros, unless it was") {
  const Folder folder;
  const auto with = [&](float most, float last) {
    std::vector<float> values(320'000, most);
    values.back() = last;
    const std::string path =
        folder.write("a.gguf", gguf_of({{"w", f32_type, {32, 10'000}, raw(values)}}));
    return error_of([&] { convert(path, path, {.quantize = QuantFormat::q8_0}); });
  };
  CHECK_THAT(with(0, 1e-12F), contains(R"(tensor "w" would be wiped out)"));
  CHECK(with(1e-12F, 1) == "no error");
  CHECK(with(0, 0) == "no error");
}

std::string split_part(std::uint16_t number, const std::vector<GgufTensor>& tensors,
                       std::vector<std::string> keys = {}) {
  keys.insert(keys.end(), {gguf_key("split.no", 2, raw<std::uint16_t>({number})),
                           gguf_key("split.count", 2, raw<std::uint16_t>({3})),
                           gguf_key("split.tensors.count", 5, raw<int>({2}))});
  return gguf_of(tensors, keys);
}

TEST_CASE("a split whose first file holds no tensor opens by any part, its folder or its stem") {
  const GgufTensor a{"a", i8_type, {1}, "a"};
  const GgufTensor b{"b", i8_type, {1}, "b"};
  const Folder folder;
  folder.write("m-00001-of-00003.gguf", split_part(0, {}, {u32_key("k", 1)}));
  folder.write("m-00002-of-00003.gguf", split_part(1, {a}));
  const std::string last = folder.write("m-00003-of-00003.gguf", split_part(2, {b}));
  for (const char* name : {"", "m.gguf", "m-00001-of-00003.gguf", "m-00003-of-00003.gguf"}) {
    CHECK(word_in(folder.path(name)) == "ab");
  }
  const Weights other = {{"c", zeros({1})}, {"d", zeros({1})}};
  CHECK_THAT(error_of([&] { save(folder.path("m.gguf"), other, {1}); }), contains("would destroy"));
  convert(last, folder.path("m.gguf"));
  CHECK(folder.read("m.gguf") == gguf_of({a, b}, {u32_key("k", 1)}));
  CHECK(Checkpoint(folder.root()).files().size() == 1);

  folder.write("m-00002-of-00003.gguf", split_part(1, {}));
  CHECK_THAT(word_in(last), contains("should have 2 tensors, but has 1"));
  folder.write("m-00002-of-00003.gguf", split_part(2, {a}));
  CHECK_THAT(word_in(last), contains("is not part 2 of the split"));
  std::filesystem::remove(folder.path("m-00002-of-00003.gguf"));
  CHECK_THAT(word_in(last), contains("m-00002-of-00003.gguf: cannot open"));
  check_refused(split_part(0, {}), "must be named as NAME-00001-of-00003.gguf");
}

TEST_CASE("a bad GGUF file gets an error that names the cause") {
  const GgufTensor w{"w", f32_type, {8}, std::string(32, 'w')};
  const std::string file = gguf_of({w}, {gguf_key("k", 9, gguf_array(8, 1, gguf_string("text")))});
  for (std::size_t size = 0; size < file.size(); size += 3)
    check_refused(file.substr(0, size), "(cut short?)");
  check_refused("GGUF" + raw<std::uint32_t>({0x03000000}), "big-endian");
  check_refused("GGUF" + raw<std::uint32_t>({4}), "version 4");

  const auto with_key = [](const std::string& key) { return gguf_of({}, {key}); };
  check_refused(with_key(u32_key("general.alignment", 0)),
                "general.alignment must be a u32 above 0");
  check_refused(with_key(gguf_key("k", 9, gguf_array(10, 1ULL << 61, ""))),
                R"("k" claims 2305843009213693952 elements)");
  check_refused(with_key(gguf_key("k", 13, "")), "unknown type 13");
  std::string nested;
  for (int level = 0; level < 100; ++level) nested += gguf_array(9, 1, "");
  check_refused(with_key(gguf_key("k", 9, nested)), "nests deeper than 64");
  check_refused(gguf_of({}, {u32_key("k", 1), u32_key("k", 1)}), "listed twice");

  check_refused(gguf_of({w, w}), "listed twice");
  check_refused(gguf_of({{"v", f32_type, {9}, w.data}, w}), "overlap");
  check_refused(gguf_of({{"q", 12, {288}, ""}}),
                R"("q" has rows of 288, which are not whole Q4_K blocks of 256)");
  check_refused(gguf_of({{"w", f32_type, {1ULL << 40, 1ULL << 40}, ""}}), R"(tensor "w")");
  check_refused(gguf_of({{"v", i8_type, {1}, "v"}, w}, {}, 8), "no multiple of the alignment");
}

}  // namespace
}  // namespace tenon::test
