#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "io/files.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

struct Result {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs the command in `folder`, which is also searched for plugins. `setup` is shell text.
Result run(const Folder& folder, const std::string& arguments, const std::string& setup = "true") {
  const Folder streams;
  const std::string line = "exec >'" + streams.path("out") + "' 2>'" + streams.path("err") +
                           "'; cd '" + folder.path("") + "' && " + setup +
                           " && TENON_PLUGIN_PATH=\"$PWD\" '" TENON_COMMAND "' " + arguments;
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, streams.read("out"), streams.read("err")};
}

std::string output_of(const Folder& folder, const std::string& arguments) {
  const Result result = run(folder, arguments);
  CAPTURE(arguments, result.err);
  CHECK(result.status == 0);
  return result.out;
}

void check_fails(const Folder& folder, const std::string& arguments, int status,
                 const std::string& cause) {
  const Result result = run(folder, arguments);
  CAPTURE(arguments);
  CHECK(result.status == status);
  CHECK(result.out.empty());
  CHECK_THAT(result.err, contains(cause));
}

void add_opaque_plugin(const Folder& folder) {
  fs::copy_file(OPAQUE_PLUGIN, folder.path("libtenon-opaque.so"));
}

json named(const json& list, const std::string& name) {
  for (const json& item : list) {
    if (item.at("name") == name) return item;
  }
  throw std::runtime_error(name + " is not in " + list.dump());
}

/// Of one F32 tensor of zeros, which take no room on disk.
void write_zeros(const Folder& folder, const std::string& name, std::size_t bytes) {
  const std::string header = framed(R"({"w":{"dtype":"F32","shape":[)" + std::to_string(bytes / 4) +
                                    R"(],"data_offsets":[0,)" + std::to_string(bytes) + "]}}");
  fs::resize_file(folder.write(name, header), header.size() + bytes);
}

TEST_CASE("the version, help and mistakes of usage") {
  const Folder folder;
  CHECK(output_of(folder, "--version") == "tenon " TENON_VERSION "\n");
  CHECK_THAT(output_of(folder, "convert --help"), contains("--allow-overflow"));
  check_fails(folder, "", 2, "inspect");
  check_fails(folder, "inspekt", 2, "inspekt");
  check_fails(folder, "inspect", 2, "FILE");
  check_fails(folder, "convert a", 2, "OUT");
  check_fails(folder, "inspect absent", 1, "tenon: absent: cannot open");
  check_fails(folder, "devices >&-", 1, "cannot write");
}

TEST_CASE("devices says which entries are one card") {
  const Folder folder;
  for (const std::string name : {"libtenon-graphics.so", "libtenon-b_vulkan.so"}) {
    fs::copy_file(TOYS "/" + name, folder.path(name));
  }
  const json found = json::parse(output_of(folder, "devices --json")).at("devices");
  CHECK(named(found, "graphics:1").at("same_card_as") == json::array({"vulkan:1"}));
  CHECK(named(found, "cpu:0").at("same_card_as").empty());
  CHECK_THAT(output_of(folder, "devices"), contains("same card as     graphics:0\n"));
}

TEST_CASE("devices lists each device, and why a plugin was refused") {
  const Folder folder;
  add_opaque_plugin(folder);
  folder.write("libtenon-broken.so", "not a library");

  const json report = json::parse(output_of(folder, "devices --json"));
  const json cpu = named(report.at("devices"), "cpu:0");
  const json opaque = named(report.at("devices"), "opaque:1");
  CHECK((cpu.at("memory").at("host_accessible") == true && cpu.at("memory").at("alignment") == 64));
  CHECK_THAT(cpu.at("native_dtypes").dump(), contains(R"("bf16")"));
  CHECK((opaque.at("memory").at("host_accessible") == false && opaque.at("native_dtypes").empty()));
  CHECK(named(report.at("plugins"), "cpu").at("problem").is_null());

  const std::string text = output_of(folder, "devices");
  CHECK_THAT(text, contains("opaque:1  a test device with opaque memory\n"));
  CHECK_THAT(text,
             contains(named(report.at("plugins"), "broken").at("problem").get<std::string>()));
}

TEST_CASE("inspect lists every tensor, and no text from the file can steer a terminal") {
  const Folder folder;
  const std::string file = file_of(
      {{"w", "F32", "2,256", std::string(2048, 'w')}, {"\\u001b[2J\\u009b", "F6_E2M3", "4", "abc"}},
      R"({"note":"a\nb"})");
  folder.write("a", file);
  CHECK(output_of(folder, "inspect a") == R"(dtype      shape      size  name
f32        [2, 256]  2 KiB  "w"
"F6_E2M3"  [4]         3 B  "\x1b[2J\x9b"

tensors: 2, elements: 516, data: 2 KiB
metadata "note": "a\nb"
)");

  const std::string text = output_of(folder, "inspect a --json");
  CHECK_THAT(text, contains(R"("\u001b[2J\u009b")"));
  json expected = json::parse(R"({
    "tensors": [
      {"name": "w", "dtype": "f32", "stored_dtype": "F32", "shape": [2, 256], "bytes": 2048},
      {"name": "\u001b[2J\u009b", "dtype": null, "stored_dtype": "F6_E2M3", "shape": [4], "bytes": 3}
    ],
    "files": ["a"], "metadata": {"note": "a\nb"}, "total_elements": 516, "total_bytes": 2051})");
  for (json& tensor : expected["tensors"]) tensor["file"] = 0;
  expected["tensors"][0]["offset"] = file.size() - 2051;
  expected["tensors"][1]["offset"] = file.size() - 3;
  CHECK(json::parse(text).dump() == expected.dump());
}

TEST_CASE("inspect gives each tensor's range and NaN count") {
  const Folder folder;
  folder.write("a", file_of({{"w", "F32", "4", raw<float>({NAN, -1.5F, INFINITY, NAN})},
                             {"ids", "U64", "2", raw<std::uint64_t>({~0ULL, 7})},
                             {"none", "F32", "0", ""},
                             {"six", "F6_E2M3", "4", "abc"}}));
  CHECK(output_of(folder, "inspect a --stats") ==
        R"(dtype      shape  size   min                   max  NaNs  name
f32        [4]    16 B  -1.5                   inf     2  "w"
u64        [2]    16 B     7  18446744073709551615     0  "ids"
f32        [0]     0 B     -                     -     0  "none"
"F6_E2M3"  [4]     3 B     -                     -     -  "six"

tensors: 4, elements: 10, data: 35 B
)");
  const json report = json::parse(output_of(folder, "inspect a --stats --json"));
  std::string statistics;
  for (const json& tensor : report.at("tensors")) statistics += tensor.at("stats").dump();
  CHECK(statistics == R"({"max":"inf","min":-1.5,"nan_count":2})"
                      R"({"max":18446744073709551615,"min":7,"nan_count":0})"
                      R"({"max":null,"min":null,"nan_count":0}null)");
}

TEST_CASE("convert changes formats, and writes shards") {
  const Folder folder;
  const Stored a{"a", "U8", "1000", std::string(1000, 'a')};
  const std::string file = file_of({a, {"b", "U8", "1", "b"}}, R"({"k":"v"})");
  folder.write("in", file);
  CHECK_THAT(output_of(folder, "convert in whole/ --max-shard-size 1KiB"),
             contains(R"(wrote "whole/model.safetensors": )"));
  CHECK_THAT(output_of(folder, "convert in parts/ --max-shard-size 1KB"),
             contains(R"(wrote "parts/model.safetensors.index.json" and 2 shards: )"));
  CHECK_THAT(output_of(folder, "inspect parts"), contains("shards: 2\n"));
  output_of(folder, "convert parts out.npz");
  output_of(folder, "convert out.npz back");
  CHECK(folder.read("back") == file);
  check_fails(folder, "convert in out --max-shard-size big", 2, "--max-shard-size");

  folder.write("one", file_of({a}, R"({"k":"v"})"));
  CHECK_THAT(run(folder, "convert one one.npy").err, contains("holds no metadata"));
}

TEST_CASE("convert shows its progress on a terminal, and erases it") {
  const Folder folder;
  write_zeros(folder, "in", 16 << 20);
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE((terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0));
  output_of(folder, "convert in out 2>" + std::string(ptsname(terminal)));
  std::string shown;
  for (char next = 0; read(terminal, &next, 1) == 1;) shown += next;
  close(terminal);
  CHECK_THAT(shown, contains("converting   0%  0 B of 16 MiB"));
  CHECK(shown.ends_with("converting 100%  16 MiB of 16 MiB\r\x1b[K"));
}

TEST_CASE("convert takes its options in any place") {
  const Folder folder;
  add_opaque_plugin(folder);
  const Stored a{"a.norm", "F32", "1", raw<float>({1})};
  const Stored b{"b", "F32", "1", raw<float>({2})};
  folder.write("in", file_of({a, b, {"w", "F32", "1", raw<float>({3})}}));
  const Result result =
      run(folder,
          "convert --keep '*.norm' in out --keep b --keep typo --dtype BFloat16 --device opaque");
  CHECK(result.status == 0);
  CHECK_THAT(result.out, contains("converted 1 of 3 tensors"));
  CHECK(result.err == "tenon: warning: --keep \"typo\" matched no tensor\n");
  CHECK(folder.read("out") == file_of({a, b, {"w", "BF16", "1", raw<std::uint16_t>({0x4040})}}));
}

TEST_CASE("convert writes nothing when it fails") {
  const Folder folder;
  folder.write("in", file_of({{"w", "F32", "1", raw<float>({1e6F})}}));
  check_fails(folder, "convert in out --dtype f16", 1, R"(tensor "w" holds 1000000)");
  check_fails(folder, "convert in out --dtype f17", 1, R"(unknown dtype "f17")");
  check_fails(folder, "convert in out --dtype ''", 1, "unknown dtype");
  check_fails(folder, "convert in out --dtype int8", 1, "must be a floating one");
  check_fails(folder, "convert in out --device absent", 1, "absent");
  CHECK(folder.listing() == "in");

  output_of(folder, "convert in in --dtype f16 --allow-overflow");
  CHECK(folder.read("in") == file_of({{"w", "F16", "1", raw<std::uint16_t>({0x7C00})}}));
}

TEST_CASE("convert quantises and says what it left, and inspect shows formats and short arrays") {
  const Folder folder;
  const std::string ones = raw(std::vector<float>(64, 127));
  folder.write("in", gguf_of({{"w", 0, {32, 2}, ones}, {"v", 0, {64}, ones}},
                             {gguf_key("ids", 9, gguf_array(0, 9, "\1\2\3\4\5\6\7\7\7"))}));
  CHECK_THAT(output_of(folder, "convert in q.gguf --quantize Q8_0"),
             contains("q8_0: 1 tensors; not quantised: 1 (vectors: 1, kept: 0,"));
  CHECK(output_of(folder, "inspect q.gguf --stats") ==
        R"(dtype  shape     size  min  max  NaNs  name
q8_0   [2, 32]   68 B  127  127     0  "w"
f32    [64]     256 B  127  127     0  "v"

tensors: 2, elements: 128, data: 324 B
metadata "general.quantization_version": u32 2
metadata "ids": u8[9] [1, 2, 3, 4, 5, 6, 7, 7, ...]
)");
  const json report = json::parse(output_of(folder, "inspect q.gguf --json"));
  CHECK((report["tensors"][0]["dtype"] == "q8_0" && report["metadata"]["ids"].size() == 9));
  output_of(folder, "convert q.gguf back --dequantize");
  CHECK(folder.read("back").ends_with(ones + ones));
  check_fails(folder, "convert in q.gguf --quantize q9", 1, "q4_k");
}

TEST_CASE("convert replaces a folder's other tensors only with --force") {
  const Folder folder;
  folder.write("one", file_of({{"a", "U8", "1", "a"}}));
  folder.write("two", file_of({{"b", "U8", "1", "b"}}));
  output_of(folder, "convert one out/");
  check_fails(folder, "convert two out/", 1, "--force");
  CHECK(folder.read("out/model.safetensors") == folder.read("one"));
  output_of(folder, "convert two out/ --force");
  CHECK(folder.read("out/model.safetensors") == folder.read("two"));
}

TEST_CASE("a convert that is killed half way leaves the old file") {
  const Folder folder;
  write_zeros(folder, "in", 4 << 20);
  folder.write("out", "old");
  CHECK(run(folder, "convert in out", "ulimit -c 0 && ulimit -f 1024").status != 0);
  CHECK(folder.read("out") == "old");
}

TEST_CASE("convert needs much less memory than a tensor takes") {
  const Folder folder;
  write_zeros(folder, "in", 384 << 20);
  output_of(folder, "convert in out --dtype f8_e4m3");
  CHECK(fs::file_size(folder.path("out")) >> 20 == 96);
  rusage usage{};
  REQUIRE(getrusage(RUSAGE_CHILDREN, &usage) == 0);
  CHECK(usage.ru_maxrss < 256 << 10);
}

}  // namespace
}  // namespace tenon::test
