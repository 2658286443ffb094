// What a save may destroy, and what a folder carries to another.
#include <filesystem>
#include <map>

#include "io/fixtures.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

/// Every file under the folder, with its bytes.
std::map<std::string, std::string> snapshot_of(const Folder& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder.root())) {
    files[entry.path().string()] =
        entry.is_regular_file() ? Folder::read_file(entry.path().string()) : "";
  }
  return files;
}

void check_unchanged(const Folder& folder, const std::function<void()>& action,
                     const std::string& named) {
  const auto before = snapshot_of(folder);
  CHECK_THAT(error_of(action), contains(named));
  CHECK(snapshot_of(folder) == before);
}

TEST_CASE("shards are not destroyed by a save that lacks their tensors, unless it is forced") {
  for (const char* output : {"m", "m/model.safetensors", "m/model.safetensors.index.json"}) {
    const Folder folder;
    save(folder.path("m/"), spelling("abc"), {1});
    folder.write("adapter", file_of({{"lora", "U8", "1", "x"}}));
    for (const char* input : {"adapter", "m/model-00001-of-00003.safetensors"}) {
      check_unchanged(
          folder, [&] { convert(folder.path(input), folder.path(output)); },
          R"("model-00003-of-00003.safetensors" (has tensor "1002"))");
    }
    convert(folder.path("adapter"), folder.path(output), {.force = true});
    CHECK((word_in(folder.path("m")) == "x" && word_in(folder.path(output)) == "x"));
    CHECK(folder.listing("m").find("00003") == std::string::npos);
  }
}

TEST_CASE("a single file is freely replaced only by its own name") {
  const Folder folder;
  const std::string file = folder.path("m/model.safetensors");
  save(folder.path("m/"), spelling("abc"));
  for (const std::string& path : {folder.path("m"), file + ".index.json"}) {
    check_unchanged(
        folder, [&] { save(path, spelling("xy")); }, R"("model.safetensors" (has)");
  }
  save(file, spelling("xy"), {1});
  CHECK(word_in(folder.path("m")) == "xy");

  folder.write("n/model.safetensors", "damaged");
  check_unchanged(
      folder, [&] { save(folder.path("n"), spelling("x")); }, "cannot be read");
}

TEST_CASE("one shard of a model may be rewritten, but not split or emptied") {
  const Folder folder;
  save(folder.path("m/"), spelling("abcd"), {2});
  const std::string shard = folder.path("m/model-00001-of-00002.safetensors");
  check_unchanged(
      folder, [&] { convert(shard, shard, {.max_shard_bytes = 1}); }, "is a shard of");
  check_unchanged(
      folder, [&] { convert(shard, shard + ".index.json"); }, "is a shard of");
  check_unchanged(
      folder, [&] { save(shard, spelling("z")); }, "has tensor");
  convert(shard, shard);
  CHECK(word_in(folder.path("m")) == "abcd");
}

TEST_CASE("a conversion to the other form is what the folder then reads as") {
  const Folder folder;
  folder.write("in", file_of({{"a", "F32", "1", raw<float>({1})}, {"b", "U8", "1", "b"}}));
  convert(folder.path("in"), folder.path("m/"), {.max_shard_bytes = 1});
  convert(folder.path("m"), folder.path("m/model.safetensors"), {.dtype = DType::bf16});
  CHECK(folder.listing("m") == "model.safetensors");
  CHECK(word_in(folder.path("m")) ==
        "\x80\x3F"
        "b");
}

TEST_CASE("files that appear while a save writes its data are protected too") {
  const Folder folder;
  bool has_interfered = false;
  const SaveOptions options{.progress = [&](const Progress& progress) {
    if (progress.done_bytes > 0 && !std::exchange(has_interfered, true)) {
      save(folder.root(), spelling("abc"), {1});
    }
    return true;
  }};
  CHECK_THAT(error_of([&] { save(folder.root(), spelling("x"), options); }), contains("destroy"));
  CHECK(word_in(folder.root()) == "abc");
}

TEST_CASE("a folder carries its side files, with the config's dtype brought up to date",
          "[posix]") {
  const Folder folder;
  save(folder.path("in/"), spelling("ab"), {1});
  folder.write("blob", R"({"limit": [Infinity], "text_config": {"dtype": "float32"},
      "quantization_config": {"dtype": "float32"}, "torch_dtype": "float32", "z": "NaN"})");
  folder.link("in/config.json", "blob");
  for (const char* name : {"tokenizer.json", "1_Pooling/config.json", "2_Dense/model.safetensors",
                           "pytorch_model.bin", "onnx/model.onnx", ".git/config"}) {
    folder.write(std::string("in/") + name, name);
  }
  const auto to = [&](const char* output, DType dtype) {
    return convert(folder.path("in"), folder.path(output), {.dtype = dtype});
  };
  to("out/", DType::f16);
  CHECK(to("out/", DType::bf16).skipped_files ==
        std::vector<std::string>{"onnx", "pytorch_model.bin"});
  CHECK(folder.read("out/config.json") == R"({
  "limit": [
    Infinity
  ],
  "quantization_config": {
    "dtype": "float32"
  },
  "text_config": {
    "dtype": "bfloat16"
  },
  "torch_dtype": "bfloat16",
  "z": "NaN"
}
)");
  CHECK(folder.read("out/2_Dense/model.safetensors") == "2_Dense/model.safetensors");
  CHECK(folder.listing("out") ==
        "1_Pooling 2_Dense config.json model-v2-00001-of-00002.safetensors "
        "model-v2-00002-of-00002.safetensors model.safetensors.index.json tokenizer.json");

  folder.write("out/tokenizer.json", "edited");
  check_unchanged(
      folder, [&] { to("out/", DType::f16); }, R"(replace "tokenizer.json")");

  to("in", DType::bf16);
  CHECK(folder.read("in/config.json") == folder.read("out/config.json"));
  CHECK_THAT(folder.read("blob"), contains(R"("torch_dtype": "float32")"));

  folder.write("in/config.json", std::string(100'000, '['));
  check_unchanged(
      folder, [&] { to("new/", DType::f16); }, "nests deeper than 64");
}

TEST_CASE("a config's labels stay in the order of their numbers") {
  const Folder folder;
  save(folder.path("in/"), spelling("a"));
  folder.write("in/config.json", R"({"id2label": {"9": "cat", "10": "dog"}})");
  convert(folder.path("in"), folder.path("out/"), {.dtype = DType::bf16});
  CHECK_THAT(folder.read("out/config.json"), contains("\"cat\",\n    \"10\": \"dog\""));
}

}  // namespace
}  // namespace tenon::test
