// Tenon as a guest in a process: its threads, fork, exit and output. The steps are those of
// probe/main.cpp.
#include <sched.h>

#include <algorithm>

#include "platform/linux/machine.hpp"
#include "sandbox.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

constexpr int no_quota = std::numeric_limits<int>::max();

int usable_cpus() {
  cpu_set_t cores;
  REQUIRE(sched_getaffinity(0, sizeof cores, &cores) == 0);
  return std::min(CPU_COUNT(&cores), platform::cgroup_limits().cpus);
}

/// Workers start as they are needed, so fewer than `planned` may be live.
void expect_threads(const std::string& output, int planned, const std::string& warning = "") {
  const std::string start = warning + "threads: " + std::to_string(planned) + " planned, ";
  INFO(output);
  REQUIRE(output.starts_with(start));
  const int live = std::stoi(output.substr(start.size()));
  CHECK(live <= planned);
  CHECK(live >= std::min(planned, 2));
}

void expect_silence(const std::string& output) {
  INFO(output);
  CHECK(output.empty());
}

void expect_quota(const Sandbox& box, int cpus) {
  CHECK(platform::cgroup_limits(box.path("")).cpus == cpus);
}

}  // namespace

TEST_CASE("tensors and queued work outlive their handles and main, 100 times in 100") {
  const Sandbox box;
  box.add_toys("", {"foo"});
  for (int run = 0; run < 100; ++run) {
    REQUIRE(box.probe({"add-folder=.", "outlive-main"}) == "alive at exit\n");
  }
}

TEST_CASE("a forked child repeats a parallel cast") {
  // In a child, LeakSanitizer would look for the parent's threads.
  expect_silence(Sandbox().probe({"fork-after-cast"}, {"ASAN_OPTIONS=detect_leaks=0"}));
}

// A child can inherit AddressSanitizer's own allocator in a locked state.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE("a child forked while other threads allocate can allocate and cast") {
  expect_silence(Sandbox().probe({"fork-while-busy"}));
}
#endif

TEST_CASE("the pool has a thread for each usable core") {
  expect_threads(Sandbox().probe({"threads"}), usable_cpus());
}

TEST_CASE("pinned to one core, one thread is used") {
  expect_threads(Sandbox().probe({"pin", "threads"}), 1);
  expect_threads(Sandbox().probe({"pin", "threads"}, {"TENON_NUM_THREADS=4"}), 1);
}

TEST_CASE("TENON_NUM_THREADS lowers the number of threads") {
  for (const int asked : {1, 2, 100000}) {
    expect_threads(Sandbox().probe({"threads"}, {"TENON_NUM_THREADS=" + std::to_string(asked)}),
                   std::min(asked, usable_cpus()));
  }
  expect_threads(Sandbox().probe({"threads"}, {"TENON_NUM_THREADS="}), usable_cpus());
}

TEST_CASE("TENON_CPU_CORES replaces the number of usable cores") {
  expect_threads(Sandbox().probe({"pin", "threads"}, {"TENON_CPU_CORES=5"}), 5);
  expect_threads(Sandbox().probe({"threads"}, {"TENON_CPU_CORES=5", "TENON_NUM_THREADS=3"}), 3);
}

TEST_CASE("a TENON_NUM_THREADS that is no positive number is ignored, with a warning") {
  for (const std::string value : {"0", "-1", "1x", "many", "99999999999999999999"}) {
    expect_threads(
        Sandbox().probe({"threads"}, {"TENON_NUM_THREADS=" + value}), usable_cpus(),
        "[tenon warning] cpu: TENON_NUM_THREADS is not a positive number, and is ignored\n");
  }
}

TEST_CASE("nothing is printed unless TENON_LOG asks") {
  const Sandbox box;
  expect_silence(box.probe({"cast"}));
  CHECK_THAT(box.probe({"cast"}, {"TENON_LOG=DEBUG"}),
             contains("[tenon debug] cpu: registered \"BUNDLED/libtenon-cpu.so\"\n"));
  CHECK_THAT(box.probe({"cast"}, {"TENON_LOG=loud"}), contains("TENON_LOG is \"loud\"; expected"));
  expect_silence(box.probe({"cast"}, {"TENON_LOG=off", "TENON_NUM_THREADS=many"}));
}

TEST_CASE("the tightest quota of nested version 2 cgroups holds") {
  const Sandbox box;
  expect_quota(box, no_quota);
  box.write("proc/self/cgroup", "0::/pods/web\n");
  box.write("sys/fs/cgroup/pods/web/cpu.max", "max 100000\n");
  box.write("sys/fs/cgroup/pods/neighbour/cpu.max", "100000 100000\n");
  expect_quota(box, no_quota);
  box.write("sys/fs/cgroup/pods/cpu.max", "400000 100000\n");
  expect_quota(box, 4);
  box.write("sys/fs/cgroup/pods/web/cpu.max", "800000 100000\n");
  expect_quota(box, 4);
  box.write("sys/fs/cgroup/pods/web/cpu.max", "125000 50000\n");
  expect_quota(box, 3);
  box.write("sys/fs/cgroup/cpu.max", "1000 100000\n");
  expect_quota(box, 1);

  box.write("sys/fs/cgroup/pods/web/memory.max", "max\n");
  box.write("sys/fs/cgroup/pods/memory.max", "8589934592\n");
  CHECK(platform::cgroup_limits(box.path("")).memory_bytes == 8589934592U);
}

TEST_CASE("the tightest quota of nested version 1 cgroups holds") {
  const Sandbox box;
  box.write("proc/self/cgroup",
            "5:cpuset:/other\n4:memory:/jobs/7\n3:cpu,cpuacct:/jobs/7\n1:name=systemd:/\n0::/\n");
  const auto set_quota = [&](const std::string& group, const std::string& quota) {
    box.write("sys/fs/cgroup/" + group + "/cpu.cfs_quota_us", quota);
    box.write("sys/fs/cgroup/" + group + "/cpu.cfs_period_us", "100000\n");
  };
  set_quota("cpu,cpuacct/jobs/7", "-1\n");
  set_quota("cpuset/other", "100000\n");
  expect_quota(box, no_quota);
  set_quota("cpu,cpuacct/jobs", "400000\n");
  expect_quota(box, 4);
  set_quota("cpu,cpuacct/jobs/7", "200000\n");
  expect_quota(box, 2);

  box.write("sys/fs/cgroup/memory/jobs/7/memory.limit_in_bytes", "1073741824\n");
  CHECK(platform::cgroup_limits(box.path("")).memory_bytes == 1073741824U);
}

TEST_CASE("a container's quota is found at the root, and a damaged one is no limit") {
  const Sandbox box;
  box.write("proc/self/cgroup", "0::/a/path/of:the:host\n");
  box.write("sys/fs/cgroup/cpu.max", "400000 100000\n");
  expect_quota(box, 4);
  for (const char* damaged : {"", "400000\n", "400000 0\n", "many 100000\n"}) {
    box.write("sys/fs/cgroup/cpu.max", damaged);
    expect_quota(box, no_quota);
  }
}

}  // namespace tenon::test
