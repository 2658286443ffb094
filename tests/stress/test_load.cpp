// Random jobs from many threads, and for a long time.
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "streams/rig.hpp"
#include "stress/sweep.hpp"
#include "stress/threads.hpp"
#include "support/folder.hpp"
#include "support/heap.hpp"
#include "support/random.hpp"
#include "support/random_program.hpp"

namespace tenon::test {
namespace {

/// Changes no result.
void disturb_runtime(Device device, Random& random) {
  switch (random.below(16)) {
    case 0: return release_cached();
    case 1: return device.synchronize();
    case 2: return device.set_cache_capacity(random.between(0, 64) * mib);
    case 3: return device.set_memory_resource(nullptr);
    case 4:
      return device.set_memory_resource(std::make_shared<TrackingResource>(
          device.memory_resource(device.backend_resource()->traits()->kind)));
    default: return;
  }
}

/// Each thread finds its devices by name, and runs `steps` jobs. `first` comes before them.
void run_on_threads(const std::vector<std::string>& names, int steps, std::uint64_t seed,
                    const std::function<void(int thread)>& first) {
  const std::vector<StressJob> jobs = all_stress_jobs();
  on_threads([&](int thread) {
    first(thread);
    Random random(seed * thread_count + thread);
    const Folder folder;
    const auto draw_device = [&] { return device(names[random.below(names.size())]); };
    for (int step = 0; step < steps; ++step) {
      const StressJob& job = jobs[random.below(jobs.size())];
      const Setting setting{draw_device(), draw_device(), folder.root(),
                            random.between(3, random.one_in(8) ? 2000 : 40)};
      const StreamScope scope(random.one_in(2) ? Stream(setting.device) : Stream());
      if (!job.run(setting)) {
        throw std::runtime_error(job.name + (" is wrong on " + setting.device.name()));
      }
      disturb_runtime(setting.device, random);
    }
  });
}

void run_round(const std::vector<Device>& devices, int steps, std::uint64_t seed) {
  std::vector<std::string> names{"cpu"};
  for (const Device device : devices) names.push_back(device.name());
  run_on_threads(names, steps, seed, [](int /*thread*/) {});
  run_random_program(devices, thread_count, 10 * steps, seed);
  for (const std::string& name : names) device(name).set_memory_resource(nullptr);
}

std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * getpagesize();
}

}  // namespace

TEST_CASE("eight threads share devices and the registry", "[threads]") {
  const Rig queued({.workers = 2});
  const Rig minimal(bytes_only);
  const std::vector<std::string> names{
      "cpu", queued.device.name(), queued.peer.name(), minimal.device.name(), "async:0", "async:1"};
  const auto use_registry = [](int thread) {
    DeviceRegistry& registry = DeviceRegistry::instance();
    registry.load_plugin(ASYNC_PLUGIN);
    if (thread % 2 == 0) registry.add_plugin_folder(OPAQUE_FOLDER);
    if (thread % 3 == 0 && devices().size() < 7) throw std::runtime_error("devices are missing");
  };
  CHECK_NOTHROW(run_on_threads(names, 30, 1, use_registry));
  for (const std::string& name : names) device(name).set_memory_resource(nullptr);
}

TEST_CASE("eight threads share a vulkan device", "[.vulkan_threads]") {
  CHECK_NOTHROW(run_round({device("vulkan")}, 30, 1));
}

TEST_CASE("random work leaves nothing behind", "[soak]") {
  const Rig rig({.workers = 1});
  const Setting both{rig.device, rig.peer, ""};
  run_round({rig.device, rig.peer}, 30, 1);
  const std::vector<std::uint64_t> held = held_when_idle(both);
  const std::int64_t blocks = heap::live_blocks();
  run_round({rig.device, rig.peer}, 100, 2);
  CHECK(held_when_idle(both) == held);
  // Records of streams are kept for reuse, and a round may have a few more at once than the last.
  CHECK(heap::live_blocks() - blocks < 400);
}

TEST_CASE("ten minutes of random work keep memory flat", "[.long]") {
  const Rig rig({.workers = 1});
  const std::vector<Device> tested{rig.device, rig.peer, device("opencl"), device("vulkan")};
  std::vector<std::int64_t> peaks;
  std::uint64_t seed = 0;
  for (int minute = 1; minute <= 10; ++minute) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    std::int64_t& peak = peaks.emplace_back();
    while (std::chrono::steady_clock::now() < end) {
      run_round(tested, 50, ++seed);
      peak = std::max(peak, resident_bytes());
    }
    std::cout << "minute " << minute << ": " << seed << " rounds, " << format_bytes(peak)
              << " resident, " << heap::live_blocks() << " heap blocks" << std::endl;
  }
  const auto half = peaks.begin() + 5;
  CHECK(*std::max_element(half, peaks.end()) < *std::max_element(peaks.begin(), half) * 11 / 10);
}

}  // namespace tenon::test
