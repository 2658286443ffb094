// Stops and fails a save at each of its system calls.
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "io/fixtures.hpp"
#include "support/catch.hpp"

namespace {

/// Called before each system call that changes a folder or syncs. True fails that call.
thread_local std::function<bool()> before_step;

template <class... Arguments>
int step(long call, Arguments... arguments) {
  if (!before_step || !before_step()) return static_cast<int>(syscall(call, arguments...));
  errno = ENOSPC;
  return -1;
}

}  // namespace

// These take the place of the C library's, for Tenon too.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {
int fsync(int file) { return step(SYS_fsync, file); }
int unlinkat(int folder, const char* name, int flags) noexcept {
  return step(SYS_unlinkat, folder, name, flags);
}
int renameat2(int from, const char* old, int to, const char* name, unsigned flags) noexcept {
  return step(SYS_renameat2, from, old, to, name, flags);
}
int renameat(int from, const char* old, int to, const char* name) noexcept {
  return renameat2(from, old, to, name, 0);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace tenon::test {
namespace {

TEST_CASE("before each step of a save, and if that step fails, readers get the old or the new") {
  for (const Form from : {Form::single, Form::sharded, Form::indexed_single}) {
    for (const auto& [to, word] : {std::pair(Form::single, "nw"), {Form::sharded, "new"}}) {
      for (int failing = 1, steps = 1; failing <= steps + 1; ++failing) {
        CAPTURE(from, to, failing);
        const Folder folder;
        lay_out(folder, from, "old");
        const std::string before = folder.listing();
        std::set<std::string> seen = {"old", word};
        // What a kill at this moment would leave.
        const auto look = [&] {
          seen.insert({word_in(folder.root()), word_in(folder.path("model.safetensors"))});
        };
        steps = 0;
        before_step = [&] { return look(), ++steps == failing; };
        const std::string error =
            error_of([&, to = to, word = word] { lay_out(folder, to, word); });
        before_step = nullptr;
        look();
        CHECK(seen == std::set<std::string>{"old", word});
        if (steps < failing) CHECK((error == "no error" && steps >= 3));
        if (error == "no error") CHECK(word_in(folder.root()) == word);
        if (from != Form::indexed_single && word_in(folder.path("model.safetensors")) == "old" &&
            word_in(folder.root()) == "old") {
          CHECK(folder.listing() == before);
        }
      }
    }
  }
}

TEST_CASE("the same holds when a GGUF split replaces one with the same names") {
  for (int failing = 1, steps = 1; failing <= steps + 1; ++failing) {
    CAPTURE(failing);
    const Folder folder;
    const std::string path = folder.path("m.gguf");
    const auto split = [&](const std::string& word) {
      Weights weights;
      for (const auto& [name, tensor] : spelling(word))
        weights.set(name, tensor.bitcast(DType::i8));
      save(path, weights, in_shards);
    };
    split("ol");
    std::set<std::string> seen;
    steps = 0;
    before_step = [&] { return seen.insert(word_in(path)), ++steps == failing; };
    error_of([&] { split("nw"); });
    before_step = nullptr;
    seen.insert({word_in(path), "ol", "nw"});
    CHECK(seen == std::set<std::string>{"ol", "nw"});
    if (steps >= failing) split("nw");
    CHECK(folder.listing() == "m-00001-of-00002.gguf m-00002-of-00002.gguf");
    CHECK(word_in(folder.path("m-00001-of-00002.gguf")) == "nw");
  }
}

}  // namespace
}  // namespace tenon::test
