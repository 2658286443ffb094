// Saves and loads beside other threads and processes, and under a process's limits.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"
#include "support/stack.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

pid_t start_process(const std::function<bool()>& succeeds) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(120);
  bool result = false;
  const std::string error = error_of([&] { result = succeeds(); });
  if (!result) std::fprintf(stderr, "%s\n", error.c_str());
  _exit(result ? 0 : 1);
}

bool has_succeeded(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

bool is_one_checkpoint(const std::string& word) { return word == std::string(4, word.at(0)); }

/// Saves in random forms, and reads in between.
bool race(const std::string& folder, std::uint64_t seed) {
  Random random(seed);
  for (int turn = 0; turn < 3; ++turn) {
    const Weights weights = spelling(std::string(4, static_cast<char>('a' + random.below(26))));
    const std::string path =
        folder + random.pick({"/", "/model.safetensors", "/model.safetensors.index.json"});
    save(path, weights, {random.pick<std::uint64_t>({1, 2, 4, 4})});
    if (!is_one_checkpoint(word_in(folder))) return false;
  }
  return true;
}

TEST_CASE("saves that race across processes and threads all succeed, and leave one checkpoint") {
  spelling("a");  // Opens the cpu, which the children then inherit.
  for (std::uint64_t round = 0; round < 8; ++round) {
    CAPTURE(round);
    const Folder folder;
    const pid_t children[] = {start_process([&] { return race(folder.root(), 10 * round); }),
                              start_process([&] { return race(folder.root(), 10 * round + 1); })};
    std::atomic<int> successes = 0;
    {
      std::vector<std::jthread> threads;
      for (const int number : {2, 3, 4}) {
        threads.emplace_back([&, number] {
          error_of([&] { successes += race(folder.root(), 10 * round + number) ? 1 : 0; });
        });
      }
    }
    for (const pid_t child : children) CHECK(has_succeeded(child));
    CHECK(successes == 3);
    CHECK(is_one_checkpoint(word_in(folder.root())));
    CHECK(word_in(folder.path("model.safetensors")) == word_in(folder.root()));
    const std::size_t files = Checkpoint(folder.root()).files().size();
    const std::string listing = folder.listing();
    CHECK(std::ranges::count(listing, ' ') ==
          std::ptrdiff_t(listing == "model.safetensors" ? 0 : files));
  }
}

TEST_CASE("there may be more shards than descriptors, and they outlive a later save") {
  const Folder folder;
  const Weights weights = spelling(std::string(150, 'x'));
  CHECK(has_succeeded(start_process([&] {
    const rlimit limit{100, 100};
    setrlimit(RLIMIT_NOFILE, &limit);
    save(folder.root(), weights, {1});
    const bool loads = word_in(folder.root()) == std::string(150, 'x');
    const Checkpoint old(folder.root());
    save(folder.root(), spelling(std::string(150, 'y')));
    return loads && stored_bytes(old.read("1140")) == "x" &&
           stored_bytes(old.read("1141", {.map = true})) == "x";
  })));
}

TEST_CASE("files work on a stack of 128 KiB, at the limits of nesting and rank, and after fork") {
  const Folder folder;
  std::string nested = "1";
  for (int level = 0; level < 64; ++level) nested.insert(0, R"({"a":)").append("}");
  folder.write("in/config.json", nested);
  std::vector<std::int64_t> extents(64, 1);
  std::fill_n(extents.begin(), 20, 2);
  const Tensor tensor = ones(extents).transpose(0, 63);
  std::string arrays = gguf_array(0, 0, "");
  for (int level = 1; level < 64; ++level) arrays.insert(0, gguf_array(9, 1, ""));
  folder.write("deep.gguf",
               gguf_of({{"w", 0, {256, 1}, std::string(1024, '\0')}}, {gguf_key("k", 9, arrays)}));
  folder.write("deep.pt", pytorch_of(pickled_tensor(0, {}, {}) + std::string(64, '\x85'), "abcd"));
  const auto works = [&] {
    convert(folder.path("deep.gguf"), folder.path("q.gguf"), {.quantize = QuantFormat::q4_k});
    convert(folder.path("q.gguf"), folder.path("b.npz"), {.dequantize = true});
    load(folder.path("deep.pt"));
    save(folder.path("in/"), {{"w", tensor}, {"v", tensor}}, {1});
    convert(folder.path("in"), folder.path("out/"), {.dtype = DType::f16});
    convert(folder.path("out"), folder.path("a.npz"));
    const Checkpoint file(folder.path("a.npz"));
    const std::string deep = framed(R"({"w":{"x":)" + std::string(100'000, '['));
    return file.statistics().at(1)->min == 1 &&
           file.read_slice("w", {{63, 1}}).numel() == 1 << 19 &&
           error_of([&] { load_bytes(deep); }).find("nests deeper") != std::string::npos;
  };
  bool result = false;
  run_on_stack(128 << 10, [&] { result = works(); });
  CHECK(result);
  CHECK(has_succeeded(start_process(works)));
}

}  // namespace
}  // namespace tenon::test
