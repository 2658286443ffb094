// What each system's files of the platform layer must agree on.
#include <algorithm>
#include <cfenv>
#include <filesystem>
#include <thread>

#include "platform/compiler.hpp"
#include "platform/folder.hpp"
#include "platform/library.hpp"
#include "platform/machine.hpp"
#include "platform/memory.hpp"
#include "platform/path.hpp"
#include "platform/system.hpp"
#include "platform/thread.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"

namespace tenon::platform {

// On POSIX, fnmatch checks this table.
TEST_CASE("patterns match as in a shell") {
  const std::pair<const char*, const char*> matches[] = {
      {"", ""},         {"*", ""},          {"*", "a/.b"},  {"a*b*c", "abxbbc"}, {"?.?", "a.b"},
      {"[a-c]", "b"},   {"[!a-c]", "d"},    {"[]]", "]"},   {"[a-]", "-"},       {"[", "["},
      {"\\*\\?", "*?"}, {"*[0-9]", "a1b2"}, {"**a", "aaa"}, {"[\\]]x", "]x"}};
  const std::pair<const char*, const char*> mismatches[] = {
      {"", "a"},       {"?", ""},    {"a", "A"},    {"a*b", "abc"},        {"[a-c]", "d"},
      {"[!a-c]", "b"}, {"\\*", "a"}, {"[a-c", "b"}, {"*a*a*b", "aaaaaaaa"}};
  for (const auto& [pattern, text] : matches) CHECK(matches_glob(pattern, text));
  for (const auto& [pattern, text] : mismatches) CHECK_FALSE(matches_glob(pattern, text));
}

TEST_CASE("a library is found among the names of every system, and failures say why") {
  const Library library = Library::find(
      {"libabsent.so", "libabsent.dll", "libm.so.6", "ucrtbase.dll", "libSystem.B.dylib"});
  CHECK(library.function<double (*)(double)>("sqrt")(9) == 3);
  CHECK(library.optional_function<void (*)()>("absent") == nullptr);
  CHECK_THROWS_WITH(library.function<void (*)()>("absent"), test::contains("symbol: absent"));
  CHECK_THROWS_WITH(Library::find({"libabsent.so", "libabsent.dll", "libabsent.dylib"}),
                    test::contains("libabsent."));
}

// macOS's loader does look there, unless the program is signed with the hardened runtime.
TEST_CASE("a library is not taken from the working directory") {
  if (this_system == System::macos) return;
  namespace fs = std::filesystem;
  const fs::path plugin = PLUGIN;
  const fs::path before = fs::current_path();
  fs::current_path(plugin.parent_path());
  CHECK_THROWS(Library::find({path_text(plugin.filename())}));
  fs::current_path(before);
  CHECK(Library::open(plugin).optional_function<void (*)()>("tenon_plugin_entry") != nullptr);
}

TEST_CASE("a folder's lock has one holder at a time, and leaves nothing behind") {
  const test::Folder temporary;
  std::error_code error;
  const Folder folder(temporary.root(), error);
  {
    FolderLock second;
    {
      FolderLock first;
      CHECK(first.try_lock(folder, error));
      CHECK_FALSE(second.try_lock(folder, error));
      CHECK_FALSE(error);
    }
    CHECK(second.try_lock(folder, error));
  }
  CHECK(temporary.listing().empty());
}

TEST_CASE("only `replace` takes a name that is in use") {
  const test::Folder temporary;
  temporary.write("a", "1");
  temporary.write("b", "2");
  std::error_code error;
  const Folder folder(temporary.root(), error);
  CHECK(folder.rename("a", "b") == std::errc::file_exists);
  CHECK(temporary.read("b") == "2");
  CHECK_FALSE(folder.replace("a", "b"));
  CHECK(temporary.read("b") == "1");
  CHECK_FALSE(folder.remove("a"));
  CHECK(temporary.listing() == "b");
}

TEST_CASE("offsets past 4 GiB are not cut to 32 bits") {
  const test::Folder temporary;
  std::error_code error;
  const File file = File::open_to_read(temporary.write("a", "text"), error);
  std::byte bytes[4] = {};
  CHECK(file.read(1, bytes, error) == 3);
  CHECK(file.read((std::uint64_t{1} << 32) + 1, bytes, error) == 0);
  CHECK_FALSE(error);
}

TEST_CASE("pages come zeroed, and too many are refused") {
  auto* const pages = static_cast<char*>(allocate_pages(huge_page + 1));
  REQUIRE(pages != nullptr);
  CHECK(std::count(pages, pages + huge_page + 1, 0) == huge_page + 1);
  free_pages(pages, huge_page + 1);
  CHECK(allocate_pages(std::size_t{1} << 60) == nullptr);
}

TEST_CASE("each thread has its own block of a slot") {
  static const ThreadSlot slot;
  void* const block = allocate_aligned(64, 64);
  bool is_kept = false;
  std::thread([&] { is_kept = slot.set(block) && slot.get() == block; }).join();
  CHECK(is_kept);
  CHECK(slot.get() == nullptr);
}

TEST_CASE("an isolated call has the default rounding, and passes its exception on") {
  int rounding = 0;
  std::fesetround(FE_UPWARD);
  const std::error_code error = call_isolated([&] { rounding = std::fegetround(); });
  std::fesetround(FE_TONEAREST);
  CHECK_FALSE(error);
  CHECK(rounding == FE_TONEAREST);
  CHECK_THROWS_WITH(call_isolated([] { throw std::runtime_error("inside"); }), "inside");
}

TEST_CASE("the machine has memory, and no more threads than the standard library counts") {
  const Machine machine = inspect_machine();
  CHECK(machine.memory_bytes > 64 << 20);
  CHECK(machine.threads >= 1);
  CHECK(machine.threads <= static_cast<int>(std::thread::hardware_concurrency()));
}

static_assert(reverse_bytes(0x0102030405060708) == 0x0807060504030201);

}  // namespace tenon::platform
