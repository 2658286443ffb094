// What needs a process of its own: drivers, unlike devices, failures and the kernel cache. The
// steps are those of probe.cpp, and the disguises those of disguise.cpp.
#include <filesystem>

#include "gpu/disk_cache.hpp"
#include "gpu/probe_output.hpp"

namespace tenon::test {
namespace {

std::string probe_as(const std::string& disguise, const Words& steps) {
  return Sandbox().probe(steps, {"VULKAN_DISGUISE=" + disguise, "LD_LIBRARY_PATH=" DISGUISE_FOLDER,
                                 "TENON_CACHE_DIR=cache"});
}

}  // namespace

TEST_CASE("using the cpu loads no Vulkan loader", "[lavapipe]") {
  const Sandbox box;
  CHECK(box.probe({"cpu", "loader"}) == right + "no loader was loaded\n");
  expect_part(box.probe({"describe", "loader"}), "\nthe loader was loaded\n");
}

TEST_CASE("auto never takes lavapipe", "[lavapipe]") {
  CHECK(Sandbox().probe({"describe"}) == "auto is cpu:0, with no bus\n");
}

TEST_CASE("with no driver or no device that suits, vulkan says why and the cpu works",
          "[lavapipe]") {
  const Sandbox box;
  const std::string output =
      box.probe({"small", "cpu"}, {"VK_ICD_FILENAMES=" + box.path("none.json")});
  expect_part(output, "no Vulkan driver is installed");
  CHECK(output.ends_with(right));
  expect_part(probe_as("old", {"small"}), " lacks Vulkan 1.2");
  expect_part(probe_as("no-addresses", {"small"}), " lacks buffer device addresses");
}

TEST_CASE("a card is chosen by auto, stages through pinned memory, and recovers when full",
          "[lavapipe]") {
  const std::string output = probe_as("card", {"describe", "hoard-40", "large"});
  INFO(output);
  CHECK(output.starts_with("auto is vulkan:0, with a bus\nbad_alloc: "));
  expect_part(output, "with 240 MiB in use: vkAllocateMemory: VK_ERROR_OUT_OF_DEVICE_MEMORY");
  CHECK(output.ends_with(right));
}

TEST_CASE("what needs a missing f64 or int64 goes through the host", "[lavapipe]") {
  CHECK(probe_as("least", {"multiply-f32", "multiply-f64"}) ==
        "343000, 0 fallbacks\n343000, 2 fallbacks\n");
  CHECK(probe_as("no-int64", {"small"}) == "right, 1 fallbacks\n");
}

TEST_CASE("MoltenVK's half-full subgroups and late timestamps do no harm", "[lavapipe]") {
  CHECK(probe_as("metal", {"small", "time"}) == right + "timed\n");
}

TEST_CASE("a submission that fails is reported, and only a lost device stays unusable",
          "[lavapipe]") {
  const std::string full = probe_as("full", {"small", "small"});
  expect_part(full, "queued work failed: vkQueueSubmit: VK_ERROR_OUT_OF_HOST_MEMORY (-1)");
  CHECK(full.ends_with(right));
  const std::string lost = probe_as("lost", {"small", "small", "cpu"});
  expect_part(lost, "\nruntime_error: vulkan:0 is lost: vkQueueSubmit: VK_ERROR_DEVICE_LOST (-4)");
  CHECK(lost.ends_with(right));
}

TEST_CASE("a device that was reset is lost, though its waits succeed", "[lavapipe]") {
  const std::string output = probe_as("reset", {"small", "small", "cpu"});
  INFO(output);
  CHECK(output.starts_with("runtime_error: "));
  expect_part(output, "vulkan:0 is lost: vkGetSemaphoreCounterValue: VK_ERROR_DEVICE_LOST");
  CHECK(output.ends_with(right));
}

TEST_CASE("a kernel whose loops lavapipe cuts short is an error", "[lavapipe]") {
  const std::string output = probe_as("lone", {"long-sum", "small"});
  if (output != "67108864\n" + right) expect_part(output, "65535 loop iterations");
  CHECK(output.ends_with(right));
}

TEST_CASE("a kernel is compiled once, and again if another translator made it", "[lavapipe]") {
  const Sandbox box;
  const auto run = [&] {
    std::string output = box.probe({"small"}, {"TENON_CACHE_DIR=cache", "TENON_LOG=debug"});
    CHECK(output.ends_with(right));
    return output;
  };
  expect_part(run(), "compiled tenon_copy, generic");
  expect_part(run(), "loaded tenon_copy, generic");
  const gpu::DiskCache cache(box.path("cache/vulkan"));
  const std::string entry =
      Folder::read_file(std::filesystem::directory_iterator(cache.folder())->path());
  const std::size_t key_end = entry.find('\0');
  REQUIRE(cache.store(entry.substr(16, key_end - 16), "\n" + entry.substr(key_end + 1)));
  expect_part(run(), "the driver refused the cached tenon_copy");
  expect_part(run(), "loaded tenon_copy, generic");
}

}  // namespace tenon::test
