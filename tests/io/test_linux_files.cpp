// Modes, access lists, links, pipes and limits, as Linux has them.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "io/fixtures.hpp"
#include "storage/atomic_file.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

int mode_of(const std::string& path) { return static_cast<int>(fs::status(path).permissions()); }

TEST_CASE("a save that fails half way leaves the old file, and nothing else") {
  const Folder folder;
  const std::string path = folder.write("a", "old");
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit small{1 << 20, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string error = error_of([&] { save(path, {{"w", zeros({1 << 19})}}); });
  const std::string zip_error = error_of([&] { save(path + ".npz", {{"w", zeros({1 << 19})}}); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);

  CHECK(error == "runtime_error: " + path + ": cannot write: File too large");
  CHECK(zip_error == "runtime_error: " + path + ".npz: cannot write: File too large");
  CHECK(folder.read("a") == "old");
  CHECK(folder.listing() == "a");
}

TEST_CASE("a temporary file with a name is private, and is removed unless it is committed") {
  const Folder folder;
  const std::string path = folder.write("a", "old");
  const std::string text = "new";
  for (const bool commits : {false, true}) {
    {
      const io::Directory directory(path, folder.root());
      io::AtomicFile file(directory, "a", io::AtomicFile::TempFile::named);
      file.write(0, std::as_bytes(std::span(text)));
      const std::string names = folder.listing();
      CHECK(mode_of(folder.path(names.substr(0, names.find(' ')))) == 0600);
      if (commits) file.replace("a");
    }
    CHECK(folder.read("a") == (commits ? "new" : "old"));
    CHECK(folder.listing() == "a");
  }
}

TEST_CASE("a mode survives, and a new file follows the umask") {
  const Folder folder;
  const std::string old = folder.write("old", "old");
  fs::permissions(old, fs::perms(0640));
  const mode_t before = umask(0073);
  save(old, one_byte());
  save(folder.path("new"), one_byte());
  umask(before);
  CHECK(mode_of(old) == 0640);
  CHECK(mode_of(folder.path("new")) == 0604);
}

TEST_CASE("an access list survives, so that its mask does not become the group's rights") {
  // Version 2, then the tag, rights and id of the owner, one user, the group, the mask and others.
  const std::string acl = raw<std::uint32_t>(
      {2, 0x60001, ~0U, 0x40002, 12345, 0x00004, ~0U, 0x40010, ~0U, 0x00020, ~0U});
  const Folder folder;
  const std::string path = folder.write("a", "old");
  const char* const attribute = "system.posix_acl_access";
  if (setxattr(path.c_str(), attribute, acl.data(), acl.size(), 0) != 0) {
    WARN("this file system has no access lists");
    return;
  }
  save(path, one_byte());
  std::string found(acl.size(), '\0');
  getxattr(path.c_str(), attribute, found.data(), found.size());
  CHECK(found == acl);
}

TEST_CASE("a write-protected file is replaced only by those who may write it") {
  const Folder folder;
  const std::string path = folder.write("a", "old");
  fs::permissions(path, fs::perms(0444));
  const bool is_root = geteuid() == 0;
  CHECK_THAT(error_of([&] { save(path, one_byte()); }),
             contains(is_root ? "no error" : "Permission denied"));
  CHECK(folder.read("a") == (is_root ? one_byte_file() : "old"));
}

TEST_CASE("a symbolic link is replaced, and the blob that it shares is left alone") {
  const Folder folder;
  fs::permissions(folder.write("blob", "shared"), fs::perms(0440));
  fs::create_symlink("blob", folder.path("link"));
  save(folder.path("link"), one_byte());
  CHECK(folder.read("blob") == "shared");
  CHECK(folder.read("link") == one_byte_file());
  CHECK(mode_of(folder.path("link")) == 0440);
}

TEST_CASE("only a regular file is replaced") {
  const Folder folder;
  const auto refusal = [&](const std::string& name) {
    return error_of([&] { save(folder.path(name), one_byte()); });
  };
  REQUIRE(mkfifo(folder.path("pipe").c_str(), 0600) == 0);
  const platform::Handle redirected(open(folder.write("log", "").c_str(), O_RDONLY));
  fs::create_symlink("/proc/self/fd/" + std::to_string(redirected.get()), folder.path("stdout"));
  CHECK_THAT(refusal("pipe"), contains("not a regular file"));
  CHECK_THAT(refusal("stdout"), contains("not a regular file"));
  CHECK_THAT(refusal("missing/a"), contains("cannot open its folder"));
  CHECK(folder.listing() == "log pipe stdout");
}

TEST_CASE("what is not a regular file is refused at once") {
  const Folder folder;
  REQUIRE(mkfifo(folder.path("pipe").c_str(), 0600) == 0);
  CHECK_THAT(error_of([&] { load(folder.path("pipe")); }), contains("not a regular file"));
  CHECK_THAT(error_of([&] { load(folder.path("a\x1b")); }),
             contains(R"(a\x1b": cannot open: No such file)"));
}

}  // namespace
}  // namespace tenon::test
