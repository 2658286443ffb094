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

std::string saved(const Weights& weights) {
  const Folder folder;
  save(folder.path("out"), weights);
  return folder.read("out");
}

Weights one_byte() { return {{"w", from_values<std::uint8_t>({'x'})}}; }
std::string one_byte_file() { return file_of({{"w", "U8", "1", "x"}}); }

int mode_of(const std::string& path) { return static_cast<int>(fs::status(path).permissions()); }

TEST_CASE("every dtype and size is saved byte for byte, widest first, with the metadata") {
  const std::string dtypes = file_of(one_of_each_dtype(), R"({"a":"line\nbreak","format":"pt"})");
  const std::string sizes = file_of(tensors_of_many_sizes().f32);
  for (const Device device : test_devices()) {
    CHECK(saved(load_bytes(dtypes, {device})) == dtypes);
    CHECK((saved(load_bytes(sizes, {device})) == sizes));
  }
  CHECK(saved({}) == file_of({}));
}

TEST_CASE("views and tied tensors are saved as their values") {
  for (const Device device : test_devices()) {
    const Tensor w = from_values<std::int32_t>({1, 2, 3, 4, 5, 6}, {2, 3}, device);
    const Tensor nibbles =
        from_values<std::uint8_t>({0x21, 0x43}, {2}, device).bitcast(DType::f4_e2m1);
    CHECK(saved({{"a", w.transpose()},
                 {"b", w},
                 {"c", w},
                 {"d", w.select(0, 1)},
                 {"e", w.select(0, 1).select(0, 2).broadcast_to({2})},
                 {"f", w.select(0, 0).select(0, 1)},
                 {"g", w.slice(1, 0, 0)},
                 {"h", nibbles.slice(0, 1, 3)}}) ==
          file_of({{"a", "I32", "3,2", raw<int>({1, 4, 2, 5, 3, 6})},
                   {"b", "I32", "2,3", raw<int>({1, 2, 3, 4, 5, 6})},
                   {"c", "I32", "2,3", raw<int>({1, 2, 3, 4, 5, 6})},
                   {"d", "I32", "3", raw<int>({4, 5, 6})},
                   {"e", "I32", "2", raw<int>({6, 6})},
                   {"f", "I32", "", raw<int>({2})},
                   {"g", "I32", "2,0", ""},
                   {"h", "F4", "2", "2"}}));
  }
}

TEST_CASE("a view that is larger than a chunk is saved, wherever its chunks end") {
  constexpr int rows = 1201;
  constexpr int columns = 1003;
  std::vector<int> expected;
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) expected.push_back(row * columns + column);
  }
  const std::string file = file_of({{"w", "I32", "1201,17,59", counting(rows * columns)}});
  for (const Device device : test_devices()) {
    const Tensor view = load_bytes(file, {device}).at("w").permute({1, 2, 0});
    CHECK((saved({{"w", view}}) == file_of({{"w", "I32", "17,59,1201", raw(expected)}})));
  }
}

TEST_CASE("long metadata keeps its characters whole") {
  std::string escaped;
  for (int i = 0; i < 40'000; ++i) escaped += "\U0001F600\\n";
  const std::string file = file_of({}, R"({"a":"","long":")" + escaped + R"("})");
  const Folder folder;
  save(folder.path("a"), load_bytes(file));
  CHECK((folder.read("a") == file));
}

TEST_CASE("a name stays text") {
  const std::string name("a\"},\\\n\0é", 9);
  CHECK(saved({{name, one_byte().at("w")}}) == file_of({{R"(a\"},\\\n\u0000é)", "U8", "1", "x"}}));
}

TEST_CASE("a tensor of an unknown dtype is saved again, until it is replaced or erased") {
  const std::string file = file_of({{"v", "I16", "1", "de"}, {"w", "F6_E3M2", "2,2", "abc"}});
  Weights weights = load_bytes(file);
  CHECK(saved(weights) == file);

  Weights erased = weights;
  CHECK((erased.erase("w") && erased.erase("v") && !erased.erase("v")));
  CHECK(saved(erased) == file_of({}));

  weights.erase("v");
  weights.set("w", one_byte().at("w"));
  CHECK(saved(weights) == one_byte_file());
}

TEST_CASE("what the format cannot hold is refused by name, and the old file stays") {
  const Folder folder;
  const std::string path = folder.write("a", "old");
  const auto refusal = [&](const std::string& name, const Tensor& tensor) {
    return error_of([&] { save(path, {{"fine", zeros({2})}, {name, tensor}}); });
  };
  for (const Tensor& tensor : {zeros({2}, DType::i4), zeros({2}, DType::u4),
                               zeros({2}, DType::c128), zeros({3}, DType::f4_e2m1)}) {
    CHECK_THAT(refusal("w", tensor),
               contains("invalid_argument: " + path + R"(: safetensors cannot hold tensor "w")"));
  }
  CHECK_THAT(refusal("w", Tensor()), contains(R"(tensor "w" is undefined)"));
  CHECK_THAT(refusal("fine", zeros({1})), contains("listed twice"));
  CHECK_THAT(refusal("__metadata__", zeros({1})), contains("reserves the name"));
  CHECK_THAT(refusal("\xFF", zeros({1})), contains("not UTF-8"));
  for (const char* name : {"a.PT", "pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    CHECK_THAT(error_of([&] { save(folder.path(name), {}); }),
               contains("Tenon writes safetensors"));
  }
  CHECK(folder.read("a") == "old");
  CHECK(folder.listing() == "a");
}

TEST_CASE("loading and saving to the same path keeps the values on disk and in memory") {
  const Folder folder;
  const std::string path = folder.write("a", one_byte_file());
  const Weights weights = load(path);
  save(path, weights);
  CHECK(folder.read("a") == one_byte_file());
  CHECK(stored_bytes(weights.at("w")) == "x");

  const Weights mapped = load(path, {.map = true});
  save(path, mapped);
  CHECK(folder.read("a") == one_byte_file());
  save(path, {});
  CHECK(stored_bytes(mapped.at("w")) == "x");
}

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

}  // namespace
}  // namespace tenon::test
