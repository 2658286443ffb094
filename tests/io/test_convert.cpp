#include <cmath>
#include <limits>

#include "io/fixtures.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

/// The output, or else the error.
std::string converted(const std::string& file, const ConvertOptions& options) {
  const Folder folder;
  const std::string error =
      error_of([&] { convert(folder.write("in", file), folder.path("out"), options); });
  CHECK(folder.listing() == (error == "no error" ? "in out" : "in"));
  return error == "no error" ? folder.read("out") : error;
}

/// Tries `code` in the body of a vector loop, with each sign.
bool overflows(const std::string& stored, const std::string& code, DType target) {
  int refusals = 0;
  for (const char sign : {'\x00', '\x80'}) {
    std::string data = std::string(37 * code.size(), '\0') + code;
    data.back() = static_cast<char>(data.back() | sign);
    data.resize(200 * code.size());
    const std::string result = converted(file_of({{"w", stored, "200", data}}), {.dtype = target});
    refusals += result.starts_with("overflow_error") ? 1 : 0;
  }
  CHECK(refusals != 1);
  return refusals == 2;
}

TEST_CASE("tensors of every size are converted, on any device") {
  const std::string wide = file_of(tensors_of_many_sizes().f32, R"({"format":"pt"})");
  const std::string narrow = file_of(tensors_of_many_sizes().bf16, R"({"format":"pt"})");
  for (const Device device : test_devices()) {
    CHECK((converted(wide, {device, DType::bf16}) == narrow));
    CHECK((converted(narrow, {device, DType::f32}) == wide));
  }
  CHECK((converted(wide, {}) == wide));
}

TEST_CASE("a conversion in place carries the rest through, and reports what it did") {
  const Stored six{"six", "F6_E2M3", "4", "abc"};
  const Stored scale{"scale", "F8_E8M0", "1", "s"};
  const Stored ids{"ids", "I64", "1", "12345678"};
  const Stored norm{"h.0.norm", "F32", "1", raw<float>({1e30F})};
  const std::string before =
      file_of({six, {"w", "F32", "2", raw<float>({1, -2})}, scale, norm, ids});
  const std::string after =
      file_of({ids, norm, {"w", "F16", "2", raw<std::uint16_t>({0x3C00, 0xC000})}, six, scale});

  const Folder folder;
  const std::string path = folder.write("a", before);
  const ConvertReport report = convert(path, path, {.dtype = DType::f16, .keep = {"*norm", "x*"}});
  CHECK(folder.read("a") == after);
  CHECK((report.tensors == 5 && report.converted == 1));
  CHECK((report.input_bytes == before.size() && report.output_bytes == after.size()));
  CHECK(report.unmatched_keep == std::vector<std::string>{"x*"});
}

TEST_CASE("overflow starts exactly where rounding leaves the range") {
  // Half way from the largest value to the next one that a wider exponent would give. A tie goes
  // to the even mantissa, which the largest value has only in f8_e4m3.
  const std::pair<DType, double> ties[] = {
      {DType::f4_e2m1, 7},       {DType::f8_e4m3, 464},       {DType::f8_e4m3fnuz, 248},
      {DType::f8_e5m2, 61440},   {DType::f8_e5m2fnuz, 61440}, {DType::f16, 65520},
      {DType::bf16, 0x1.FFp127}, {DType::f8_e8m0, 0x1.8p127}, {DType::f32, 0x1.FFFFFFp127}};
  for (const auto& [target, tie] : ties) {
    CAPTURE(name_of(target));
    const double first = target == DType::f8_e4m3 ? std::nextafter(tie, 1e9) : tie;
    CHECK(overflows("F64", raw<double>({first}), target));
    CHECK(!overflows("F64", raw<double>({std::nextafter(first, 0)}), target));
  }
  CHECK(overflows("F32", raw<float>({65520}), DType::f16));
  CHECK(!overflows("F32", raw<float>({std::nextafter(65520.0F, 0.0F)}), DType::f16));
  CHECK(overflows("F32", raw<float>({std::numeric_limits<float>::max()}), DType::bf16));
  CHECK(!overflows("F32", raw<float>({std::numeric_limits<float>::max()}), DType::f64));
  CHECK(overflows("BF16", raw<std::uint16_t>({0x4780}), DType::f16));   // 65536
  CHECK(!overflows("BF16", raw<std::uint16_t>({0x477F}), DType::f16));  // 65280
  CHECK(overflows("F8_E5M2", {0x60}, DType::f8_e4m3));                  // 512
  CHECK(!overflows("F8_E5M2", {0x5F}, DType::f8_e4m3));                 // 448
}

TEST_CASE("infinity and NaN overflow only a dtype that lacks them") {
  CHECK(!overflows("F32", raw<std::uint32_t>({0x7F800000}), DType::f16));
  CHECK(!overflows("F32", raw<std::uint32_t>({0x7FFFFFFF}), DType::f16));
  CHECK(!overflows("F8_E4M3", {0x7F}, DType::f8_e4m3fnuz));
  CHECK(!overflows("F8_E5M2FNUZ", {0x00}, DType::f8_e4m3));  // With the sign, this is NaN.
  CHECK(overflows("F32", raw<std::uint32_t>({0x7F800000}), DType::f8_e4m3));
  CHECK(!overflows("F32", raw<std::uint32_t>({0x7FFFFFFF}), DType::f8_e4m3));
  CHECK(overflows("F32", raw<std::uint32_t>({0x7FFFFFFF}), DType::f4_e2m1));
}

TEST_CASE("overflow names the first such tensor and writes nothing, unless it is allowed") {
  std::vector<float> values(2'000'001);
  values.back() = -70000;
  const std::string file = file_of({{"fine", "F32", "1", raw<float>({1})},
                                    {"first", "F32", "2000001", raw(values)},
                                    {"second", "F32", "1", raw<float>({1e9F})}});
  const Folder folder;
  const std::string path = folder.write("a", file);
  CHECK(error_of([&] { convert(path, path, {.dtype = DType::f16}); }) ==
        "overflow_error: " + path +
            R"(: tensor "first" holds -70000, which overflows f16 (at most 65504))");
  CHECK((folder.read("a") == file));

  convert(path, path, {.dtype = DType::f16, .allow_overflow = true});
  CHECK(folder.read("a").ends_with(raw<std::uint16_t>({0, 0xFC00, 0x7C00})));
}

TEST_CASE("a dtype that cannot be written is refused") {
  const std::string file = file_of({{"w", "F32", "3", raw<float>({1, 2, 3})}});
  CHECK_THAT(converted(file, {.dtype = DType::i8}), contains("must be a floating one"));
  CHECK_THAT(converted(file, {.dtype = DType::f4_e2m1}), contains(R"(cannot hold tensor "w")"));
}

TEST_CASE("a conversion that is cancelled at any call writes nothing") {
  const Folder folder;
  const std::string input = folder.write("in", file_of(tensors_of_many_sizes().f32));
  for (const char* output : {"out.safetensors", "out.npz", "out/"}) {
    for (const double share : {0.0, 0.3, 1.0}) {
      ConvertOptions options{.progress = [&](const Progress& progress) {
        return static_cast<double>(progress.done_bytes) <
               share * static_cast<double>(progress.total_bytes);
      }};
      if (output == std::string("out/")) options.max_shard_bytes = 1 << 20;
      CHECK(error_of([&] { convert(input, folder.path(output), options); }) ==
            "Cancelled: " + folder.path(output) + ": cancelled");
      CHECK(folder.listing() == "in");
    }
  }
}

/// The error of a load, which must be that of a conversion too.
std::string refusal_of(const std::string& file, DType dtype) {
  const Folder folder;
  const std::string path = folder.write("in", file);
  std::string error = error_of([&] { load(path, {.dtype = dtype}); });
  CHECK(error_of([&] { convert(path, folder.path("out"), {.dtype = dtype}); }) == error);
  CHECK(error_of([&] { Checkpoint(path).read("w", {test_devices().back(), dtype}); }) == error);
  return error;
}

TEST_CASE("a load refuses overflow too, unless it is allowed") {
  const std::string file = file_of({{"w", "F32", "2", raw<float>({1, 70000})}});
  CHECK_THAT(refusal_of(file, DType::f16), contains(R"("w" holds 70000, which overflows f16)"));
  CHECK(stored_bytes(load_bytes(file, {.dtype = DType::f16, .allow_overflow = true}).at("w")) ==
        raw<std::uint16_t>({0x3C00, 0x7C00}));
}

TEST_CASE("negative values are refused by the dtype that has no sign") {
  const auto with = [](float value) {
    return refusal_of(file_of({{"w", "F32", "2", raw<float>({1, value})}}), DType::f8_e8m0);
  };
  CHECK_THAT(with(-1), contains(R"("w" has negative values)"));
  CHECK(with(-0.0F) == "no error");
}

TEST_CASE("a tensor that would become all zeros is refused, however many chunks it has") {
  for (const std::size_t count : {4, 1'500'000}) {
    const auto with = [&](float most, float one, DType dtype) {
      std::vector<float> values(count, most);
      values[count - 2] = one;
      return refusal_of(file_of({{"w", "F32", std::to_string(count), raw(values)}}), dtype);
    };
    const auto is_wiped = contains(R"(tensor "w" would be wiped out)");
    CHECK_THAT(with(0.02F, -0.02F, DType::f4_e2m1), is_wiped);
    CHECK_THAT(with(0, -0x1p-25F, DType::f16), is_wiped);  // A tie, which goes to zero.
    CHECK(with(1e-9F, -std::nextafter(0x1p-25F, 1.0F), DType::f16) == "no error");
    CHECK(with(0, -0.0F, DType::f16) == "no error");
  }
}

TEST_CASE("8- and 4-bit weights with scales stay as stored, and so do the scales") {
  const std::string tiny = raw<float>({1e-8F});
  const Stored schemes[][2] = {
      {{"weight", "F8_E4M3", "1,1", {0x7E}}, {"weight_scale_inv", "F32", "1,1", tiny}},
      {{"a.weight", "F8_E5M2", "1,1", "x"}, {"a.weight_scale", "F32", "", tiny}},
      {{"a.weight", "F8_E4M3", "1,1", "x"}, {"a.scale_weight", "F32", "", tiny}},
      {{"a.up", "F4", "1,2", "x"}, {"a.up_scale", "F8_E4M3", "1,1", "x"}},
      {{"a._weight_qdata", "F8_E4M3", "1,1", "x"}, {"a._weight_scale", "F32", "", tiny}},
      {{"a.w1_weight", "I8", "1,1", "x"}, {"a.w1_scale", "F32", "", tiny}},
      {{"w", "F8_E4M3", "1,1", "x"}, {"scale", "F32", "", tiny}},
      {{"a.weight", "I8", "1,1", "x"}, {"a.SCB", "F32", "1", tiny}},
      {{"a.weight", "U8", "1,1", "x"}, {"a.weight.absmax", "F32", "1", tiny}},
      {{"a.qweight", "I32", "1,1", "abcd"}, {"a.scales", "F32", "1", tiny}}};
  for (const auto& [weight, scale] : schemes) {
    CAPTURE(weight.name, scale.name);
    const std::string one = raw<float>({1});
    const std::string file = file_of({weight,
                                      scale,
                                      {"a.bias", "F32", "1", one},
                                      {"norm.scale", "F32", "1", one},
                                      {"b.weight", "F8_E4M3", "1", "8"}});
    for (const Weights& weights : {load_bytes(file, {.dtype = DType::f16}),
                                   load_bytes(converted(file, {.dtype = DType::f16}))}) {
      CHECK(stored_bytes(weights.at(weight.name)) == weight.data);
      CHECK(stored_bytes(weights.at(scale.name)) == scale.data);
      for (const char* name : {"a.bias", "norm.scale", "b.weight"}) {
        CHECK(stored_bytes(weights.at(name)) == raw<std::uint16_t>({0x3C00}));
      }
    }
  }
}

TEST_CASE("a scale whose weight is in another shard stays too") {
  const std::string file = file_of({{"a.weight_scale_inv", "F32", "", raw<float>({1e-6F})}});
  CHECK(converted(file, {.dtype = DType::f16}) == file);
}

TEST_CASE("keep takes 20,000 names, each of which matches only itself") {
  std::vector<Stored> tensors;
  ConvertOptions options{.dtype = DType::f16, .keep = {"w"}};
  for (int number = 0; number < 40'000; ++number) {
    tensors.push_back({"w" + std::to_string(number), "F32", "0", ""});
    if (number % 2 == 0) options.keep.push_back(tensors.back().name);
  }
  const Folder folder;
  const ConvertReport report =
      convert(folder.write("in", file_of(tensors)), folder.path("out"), options);
  CHECK((report.converted == 20'000 && report.unmatched_keep == std::vector<std::string>{"w"}));
  CHECK(Checkpoint(folder.path("out")).find("w12")->dtype == DType::f32);
}

}  // namespace
}  // namespace tenon::test
