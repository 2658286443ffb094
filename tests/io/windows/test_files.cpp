// Sharing modes, attributes, devices and drives, as Windows has them.
#include <windows.h>

#include <filesystem>
#include <thread>

#include "io/fixtures.hpp"
#include "support/catch.hpp"

namespace tenon::test {

TEST_CASE("a file that another program holds is left whole, and a short hold is waited for") {
  const Folder folder;
  const std::filesystem::path path = folder.write("a", "old");
  const HANDLE held =
      CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr);
  REQUIRE(held != INVALID_HANDLE_VALUE);
  CHECK_THAT(error_of([&] { save(path, one_byte()); }), contains("in use; close it"));
  CHECK(folder.read("a") == "old");
  CHECK(folder.listing() == "a");

  std::thread scanner([&] {
    Sleep(50);
    CloseHandle(held);
  });
  CHECK(error_of([&] { save(path, one_byte()); }) == "no error");
  scanner.join();
  CHECK(folder.read("a") == one_byte_file());
}

TEST_CASE("a read-only file is not replaced") {
  const Folder folder;
  const std::filesystem::path path = folder.write("a", "old");
  REQUIRE(SetFileAttributesW(path.c_str(), FILE_ATTRIBUTE_READONLY));
  // Wine, when root runs it, lets anything be written.
  const HANDLE writer =
      CreateFileW(path.c_str(), GENERIC_WRITE, 0, nullptr, OPEN_EXISTING, 0, nullptr);
  if (writer != INVALID_HANDLE_VALUE) {
    CloseHandle(writer);
    WARN("this user may write a read-only file");
    return;
  }
  CHECK_THAT(error_of([&] { save(path, one_byte()); }), contains("Permission denied"));
  CHECK(folder.read("a") == "old");
  SetFileAttributesW(path.c_str(), FILE_ATTRIBUTE_NORMAL);
}

TEST_CASE("a device is neither read nor replaced") {
  CHECK_THAT(error_of([] { load("NUL"); }), contains("not a regular file"));
  CHECK_THAT(error_of([] { save("NUL", one_byte()); }), contains("not a regular file"));
}

TEST_CASE("an index cannot leave its folder by a backslash or a drive") {
  const Folder folder;
  for (const char* shard : {R"(..\\a)", R"(\\a)", "/a", "C:a", R"(C:\\a)", R"(\\\\?\\C:\\a)"}) {
    CHECK_THAT(word_in(folder.write(index_file, index_of({{"w", shard}}))),
               contains("leaves the index's folder"));
  }
}

}  // namespace tenon::test
