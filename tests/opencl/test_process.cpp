// What needs a process of its own: drivers, unlike devices, the kernel cache and exit. The steps
// are those of probe.cpp.
#include <filesystem>
#include <fstream>

#include "gpu/disk_cache.hpp"
#include "gpu/probe_output.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

/// With a cache in the sandbox, checks the result and returns the log.
std::string run_cached(const Sandbox& box, const Words& steps = {"small"}) {
  std::string output = box.probe(steps, {"TENON_CACHE_DIR=cache", "TENON_LOG=debug"});
  INFO(output);
  CHECK(output.ends_with(right));
  return output;
}

std::vector<fs::path> entries(const std::string& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

std::string contents(const fs::path& file) {
  std::string bytes(fs::file_size(file), '\0');
  std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

}  // namespace

TEST_CASE("using the cpu starts no OpenCL driver") {
  const Sandbox box;
  CHECK(box.probe({"cpu", "drivers"}) == right + "no driver was loaded\n");
  expect_part(box.probe({"describe", "drivers"}), "\na driver was loaded\n");
}

TEST_CASE("with no platform, opencl says so and the cpu works") {
  const Sandbox box;
  const std::string output =
      box.probe({"small", "cpu"},
                {"OCL_ICD_VENDORS=" + box.path(""), "VK_ICD_FILENAMES=" + box.path("none.json")});
  expect_part(output, "runtime_error: device \"opencl\": ");
  expect_part(output, "no OpenCL platform is installed");
  CHECK(output.ends_with("Available: cpu:0\n" + right));
}

TEST_CASE("a device that is too old is refused, and one with no compiler falls back") {
  const Sandbox box;
  expect_part(box.probe({"as-1.1", "small"}), "has OpenCL 1.1, and Tenon needs 1.2");
  CHECK(box.probe({"as-without-compiler", "small"}) == "right, 1 fallbacks\n");
}

TEST_CASE("a card is chosen by auto, stages through pinned memory, and recovers when full") {
  const Sandbox box;
  const std::string output = box.probe({"as-card", "describe", "hoard-40", "hoard-20", "large"},
                                       {"TENON_CACHE_DIR=cache", "TENON_SPECIALISE_AFTER=0"});
  INFO(output);
  CHECK(output.starts_with("auto is opencl:0, with a bus\nbad_alloc: "));
  expect_part(output, "its largest buffer has 32 MiB");
  expect_part(output, "with 60 MiB in use: it has 64 MiB in all");
  CHECK(output.ends_with(right));
}

TEST_CASE("TENON_KERNEL_DIR replaces the kernels, but not what the host shares with them") {
  const Sandbox box;
  fs::copy(KERNEL_SOURCES, box.path("kernels"));
  const Words variables{"TENON_KERNEL_DIR=kernels"};
  std::ofstream(box.path("kernels/copy.c")) << "#error an edited kernel\n";
  expect_part(box.probe({"small"}, variables), "an edited kernel");
  std::ofstream(box.path("kernels/arguments.h"), std::ios::app) << "// An edit.\n";
  expect_part(box.probe({"small"}, variables),
              "must have the arguments.h that the backend was built");
}

TEST_CASE("ops run in small groups, and on the host where they need a missing f64") {
  const Sandbox box;
  CHECK(box.probe({"as-card", "as-without-f64", "multiply-f32", "multiply-f64"}) ==
        "343000, 0 fallbacks\n343000, 2 fallbacks\n");
}

TEST_CASE("PoCL's devices are processors with no bus, and copies between them are counted") {
  const Sandbox box;
  const Words two = {"OCL_ICD_VENDORS=pocl.icd", "POCL_DEVICES=pthread pthread",
                     "TENON_CACHE_DIR=cache"};
  CHECK(box.probe({"describe", "second"}, two) ==
        "auto is cpu:0, with no bus\nright, 1 fallbacks\n");
}

TEST_CASE("a kernel is compiled once for each driver, and again if the driver refuses it") {
  const Sandbox box;
  expect_part(run_cached(box), "compiled tenon_copy, generic");
  expect_part(run_cached(box), "loaded tenon_copy, generic");
  const std::vector<fs::path> files = entries(box.path("cache/opencl"));
  REQUIRE(files.size() == 1);
  expect_part(run_cached(box, {"as-other-driver", "small"}), "compiled tenon_copy");

  fs::resize_file(files[0], fs::file_size(files[0]) - 100);
  expect_part(run_cached(box), "compiled tenon_copy");

  const std::string entry = contents(files[0]);
  const std::string key = entry.substr(16, entry.find('\0') - 16);
  REQUIRE(gpu::DiskCache(box.path("cache/opencl")).store(key, std::string(4096, 'x')));
  expect_part(run_cached(box), "the driver refused the cached tenon_copy");
  expect_part(run_cached(box), "loaded tenon_copy");
}

TEST_CASE("a cache that cannot be written only costs time") {
  const Sandbox box;
  box.write("cache", "a file, where a folder should be");
  expect_part(run_cached(box), "cannot keep compiled kernels in ~/cache/opencl");
  CHECK(box.probe({"small"}, {"TENON_CACHE_DIR=cache"}) == right);
}

TEST_CASE("the cache notices any changed byte, any cut, and another key's entry") {
  const Sandbox box;
  const gpu::DiskCache cache(box.path("cache"));
  const std::string binary("bin\0ary", 7);
  REQUIRE(cache.store("key", binary));
  CHECK(cache.load("key") == binary);
  CHECK(fs::status(cache.folder()).permissions() == fs::perms::owner_all);
  const fs::path file = entries(cache.folder()).at(0);
  const std::string name = "cache/" + file.filename().string();
  const std::string intact = contents(file);
  for (std::size_t at = 0; at < intact.size(); ++at) {
    std::string changed = intact;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, intact.substr(0, at)}) {
      box.write(name, damaged);
      REQUIRE(!cache.load("key"));
    }
  }

  fs::remove(file);
  REQUIRE(cache.store("key 2", binary));
  fs::rename(entries(cache.folder()).at(0), file);
  CHECK(!cache.load("key"));

  fs::remove(file);
  box.write(name + "/in the way", "");
  CHECK((!cache.load("key") && !cache.store("key", binary)));
  CHECK(entries(cache.folder()).size() == 1);
}

TEST_CASE("a full cache drops the least recently used entries, and no other file") {
  const Sandbox box;
  box.write("cache/notes.txt", std::string(5000, 'x'));
  const gpu::DiskCache cache(box.path("cache"), 3500);
  const std::string binary(1000, 'b');
  for (const char* key : {"a", "b", "c"}) REQUIRE(cache.store(key, binary));
  for (const fs::path& file : entries(cache.folder())) {
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  }
  CHECK((cache.load("a") && cache.load("c")));
  REQUIRE(cache.store("d", binary));
  CHECK((cache.load("a") && !cache.load("b") && cache.load("c") && cache.load("d")));
  CHECK(entries(cache.folder()).size() == 4);
  CHECK(fs::exists(box.path("cache/notes.txt")));
}

TEST_CASE("a download is complete even if clFinish returns early") {
  const Sandbox box;
  CHECK(box.probe({"as-rusticl", "large"}, {"TENON_CACHE_DIR=cache"}) == right);
}

}  // namespace tenon::test
