// What a path may be, and what a save does to a file in use, on every system.
#include <atomic>
#include <filesystem>
#include <thread>

#include "io/fixtures.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("folders, files and shards may have names in any script") {
  const Folder folder;
  const fs::path file = fs::path(folder.root()) / u8"模型 😀" / u8"größe.safetensors";
  fs::create_directory(file.parent_path());
  save(file, spelling("ab"), in_shards);
  const Checkpoint checkpoint(file.parent_path());
  CHECK(checkpoint.files().at(1).filename() == u8"größe-00002-of-00002.safetensors");
  CHECK(stored_bytes(checkpoint.read("1001")) == "b");
  CHECK_THAT(folder.read("模型 😀/größe.safetensors.index.json"), contains("größe-00001-of"));
  CHECK_THAT(error_of([&] { load(file.parent_path() / u8"é"); }),
             contains("/模型 😀/é: cannot open: No such file"));
}

TEST_CASE("a path may be longer than 260 characters") {
  const Folder folder;
  const std::string path = folder.path(std::string(250, 'a'));
  save(path, spelling("old"));
  save(path, spelling("new"));
  CHECK(word_in(path) == "new");
}

TEST_CASE("a save over an open or mapped file is whole, or fails and leaves the old one") {
  for (const bool is_mapped : {false, true}) {
    const Folder folder;
    const std::string path = folder.write("a", one_byte_file());
    {
      std::optional<Checkpoint> open(path);
      Tensor mapped;
      if (is_mapped) mapped = std::exchange(open, std::nullopt)->read("w", {.map = true});
      const std::string error = error_of([&] { save(path, spelling("new")); });
      if (error != "no error")
        CHECK_THAT(error, contains("cannot replace: it is protected or in use"));
      CHECK(word_in(path) == (error == "no error" ? "new" : "x"));
      CHECK(stored_bytes(is_mapped ? mapped : open->read("w")) == "x");
      CHECK(folder.listing() == "a");
    }
    save(path, spelling("free"));
    CHECK(word_in(path) == "free");
  }
}

TEST_CASE("mapped files of an old form give up their names to a save, and stay readable") {
  for (const auto& [from, to] :
       {std::pair(Form::single, Form::sharded), {Form::sharded, Form::single}}) {
    const Folder folder;
    lay_out(folder, from, "ab");
    {
      const Weights mapped = load(folder.root(), {.map = true});
      lay_out(folder, to, "cd");
      CHECK(word_in(folder.root()) == "cd");
      CHECK(word_in(folder.path("model.safetensors")) == "cd");
      CHECK(stored_bytes(mapped.at("1001")) == "b");
    }
    CHECK(folder.listing().find(".tenon") == std::string::npos);
  }
}

TEST_CASE("a save is not taken for an old shard whose name differs only in case") {
  const Folder folder;
  folder.write("MODEL.safetensors", file_of({{"1000", "U8", "1", "a"}}));
  folder.write(index_file, index_of({{"1000", "MODEL.safetensors"}}));
  save(folder.root(), spelling("b"));
  CHECK(word_in(folder.root()) == "b");
}

TEST_CASE("threads that save to one folder take turns") {
  const Folder folder;
  std::atomic<int> failures = 0;
  std::vector<std::thread> threads;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    threads.emplace_back([&, letter] {
      for (const Form form : {Form::sharded, Form::single, Form::sharded}) {
        const std::string word(3, letter);
        failures += error_of([&] { lay_out(folder, form, word); }) == "no error" ? 0 : 1;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(failures == 0);
  const std::string word = word_in(folder.root());
  CHECK(word == std::string(3, word.at(0)));
  CHECK(std::ranges::count(folder.listing(), ' ') == 3);
}

}  // namespace
}  // namespace tenon::test
