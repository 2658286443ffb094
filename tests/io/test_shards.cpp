#include <atomic>
#include <filesystem>
#include <set>
#include <thread>

#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

Stored letter(const std::string& name, const std::string& value) {
  return {name, "U8", "1", value};
}

TEST_CASE("a snapshot of links loads by its folder or its index, and a stray file is ignored",
          "[posix]") {
  const Folder folder;
  folder.write("blobs/1", file_of({letter("b", "y"), letter("a", "x")}, R"({"format":"pt"})"));
  folder.write("blobs/2", file_of({letter("c", "z")}, R"({"format":"pt","more":"m"})"));
  folder.write("blobs/3", index_of({{"a", "one.safetensors"},
                                    {"b", "./one.safetensors"},
                                    {"c", "sub/two.safetensors"}}));
  folder.link("snapshot/one.safetensors", "blobs/1");
  folder.link("snapshot/sub/two.safetensors", "blobs/2");
  folder.link("snapshot/" + index_file, "blobs/3");
  for (const char* name : {"", "model.safetensors", index_file.c_str()}) {
    CHECK(word_in(folder.path("snapshot/") + name) == "xyz");
  }
  folder.write("snapshot/model.safetensors", file_of({letter("a", "!")}));
  folder.write("snapshot/consolidated.safetensors", "stray");
  CHECK(word_in(folder.path("snapshot")) == "xyz");

  const Checkpoint checkpoint(folder.path("snapshot"));
  CHECK((checkpoint.metadata() == Metadata{{"format", "pt"}, {"more", "m"}}));
  CHECK(checkpoint.files().at(checkpoint.find("c")->file).filename() == "two.safetensors");

  save(folder.path("snapshot"), spelling("new"), {1, true});
  CHECK(word_in(folder.path("snapshot")) == "new");
  CHECK(folder.listing("blobs") == "1 2 3");
  CHECK(stored_bytes(checkpoint.read("a")) == "x");
}

TEST_CASE("the index says which copy of a tensor counts, and what is missing is named") {
  const Folder folder;
  folder.write("one", file_of({letter("a", "x"), letter("b", "?"), letter("unlisted", "z")}));
  folder.write("two", file_of({letter("b", "y"), letter("c", "-")}));
  folder.write("pointer", "version https://git-lfs.github.com/spec/v1\n");
  folder.write("empty.npz", zip_of({}));
  const auto with = [&](const std::vector<std::pair<std::string, std::string>>& places) {
    return word_in(folder.write(index_file, index_of(places)));
  };
  CHECK(with({{"a", "one"}, {"b", "two"}}) == "xy-z");
  CHECK_THAT(with({{"a", "one"}, {"c", "two"}}), contains(R"(tensor "b" is in both)"));
  CHECK_THAT(with({{"a", "one"}, {"b", "three"}}), contains("/three: cannot open: No such file"));
  CHECK_THAT(with({{"a", "two"}}), contains(R"(tensor "a" is not in its shard "two")"));
  CHECK_THAT(with({{"b", "one"}, {"b", "two"}}), contains(R"(tensor "b" is listed twice)"));
  CHECK_THAT(with({{"a", "pointer"}}), contains("/pointer: is a Git LFS pointer"));
  CHECK_THAT(with({{"a", "empty.npz"}}), contains(R"("empty.npz" is not a safetensors file)"));
  CHECK_THAT(with({{"a", index_file}}), contains("is not a safetensors file"));
}

TEST_CASE("a folder stands for its one checkpoint, and is never guessed at") {
  const Folder folder;
  const auto after_adding = [&](const std::string& name, const std::string& value) {
    folder.write(name, file_of({letter("w", value)}));
    return word_in(folder.root());
  };
  CHECK_THAT(word_in(folder.root()), contains("is a folder with no safetensors"));
  CHECK(after_adding("pytorch_model.bin", "p") == "p");
  CHECK_THAT(after_adding("x-00001-of-00002.safetensors", "?"), contains("but not its index"));
  CHECK(after_adding("adapter.safetensors", "a") == "a");
  CHECK(after_adding("._adapter.safetensors", "?") == "a");
  CHECK_THAT(after_adding("vae.safetensors", "?"),
             contains(R"(both "adapter.safetensors" and "vae)"));
  CHECK(after_adding("model.safetensors", "m") == "m");
}

TEST_CASE("shards are filled in order up to the size, each with the metadata") {
  const std::string metadata = R"({"format":"pt"})";
  const Stored large{"a", "U8", "5", "aaaaa"};
  const Stored narrow{"b", "U8", "2", "bb"};
  const Stored wide{"c", "I16", "1", "cc"};
  const Stored six{"d\\\"", "F6_E2M3", "4", "ddd"};
  const std::string file = file_of({wide, large, narrow, six}, metadata);
  const Folder folder;
  save(folder.root(), load_bytes(file), {4});
  CHECK(folder.read("model-00001-of-00003.safetensors") == file_of({large}, metadata));
  CHECK(folder.read("model-00002-of-00003.safetensors") == file_of({wide, narrow}, metadata));
  CHECK(folder.read("model-00003-of-00003.safetensors") == file_of({six}, metadata));
  CHECK(folder.read(index_file) == R"({
  "metadata": {
    "total_size": 12
  },
  "weight_map": {
    "a": "model-00001-of-00003.safetensors",
    "b": "model-00002-of-00003.safetensors",
    "c": "model-00002-of-00003.safetensors",
    "d\"": "model-00003-of-00003.safetensors"
  }
}
)");
  save(folder.root(), load(folder.root()), {12});
  CHECK(folder.listing() == "model.safetensors");
  CHECK(folder.read("model.safetensors") == file);
  CHECK_THAT(error_of([&] { save(folder.root(), {}, {0}); }), contains("the size of a shard is 0"));
}

TEST_CASE("new shards take free names and the old mode, and only the old ones are removed",
          "[posix]") {
  const Folder folder;
  const std::string path = folder.write("m.safetensors", "old");
  fs::permissions(path, fs::perms(0640));
  save(path, spelling("ab"), in_shards);
  save(path, spelling("cd"), in_shards);
  CHECK(folder.listing() ==
        "m-v2-00001-of-00002.safetensors m-v2-00002-of-00002.safetensors m.safetensors.index.json");
  for (const auto& entry : fs::directory_iterator(folder.root())) {
    CHECK(entry.status().permissions() == fs::perms(0640));
  }

  folder.write("other/config.json", "{}");
  folder.write("other/" + index_file, index_of({{"w", "config.json"}}));
  save(folder.path("other"), spelling(std::string(300, 'x')), {1, true});
  CHECK(word_in(folder.path("other")) == std::string(300, 'x'));
  CHECK(folder.read("other/config.json") == "{}");
}

TEST_CASE("converting keeps the shards' size") {
  const Folder folder;
  save(folder.path("in/"), spelling("ab"), in_shards);
  CHECK(convert(folder.path("in"), folder.path("out/")).shards == 2);
  CHECK(convert(folder.path("out"), folder.path("out")).shards == 2);
  CHECK(word_in(folder.path("out")) == "ab");
}

TEST_CASE("where model.safetensors is one of the shards, a save replaces them all") {
  const Folder folder;
  const std::string first = folder.write("model.safetensors", file_of({letter("1000", "a")}));
  folder.write("extra.safetensors", file_of({letter("1001", "b")}));
  folder.write(index_file,
               index_of({{"1000", "model.safetensors"}, {"1001", "extra.safetensors"}}));
  CHECK_THAT(error_of([&] { save(first, spelling("x")); }), contains("extra.safetensors"));
  save(first, spelling("yz"));
  CHECK(word_in(first) == "yz");
  CHECK(word_in(folder.root()) == "yz");
  CHECK(folder.listing() == "model-00001-of-00001.safetensors " + index_file);
}

TEST_CASE("a reader that races with saves gets one whole checkpoint", "[in_use]") {
  const Folder folder;
  lay_out(folder, Form::sharded, "aaaa");
  std::atomic<bool> is_done = false;
  std::thread saver([&] {
    for (int round = 0; round < 40; ++round) {
      lay_out(folder, round % 7 == 6 ? Form::single : Form::sharded,
              round % 3 == 0 ? "aaaa" : "bbbb");
    }
    is_done = true;
  });
  std::set<std::string> seen = {"aaaa", "bbbb"};
  while (!is_done) seen.insert(word_in(folder.root()));
  saver.join();
  CHECK(seen == std::set<std::string>{"aaaa", "bbbb"});
}

}  // namespace
}  // namespace tenon::test
