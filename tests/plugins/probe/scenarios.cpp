#include "probe/scenarios.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <latch>
#include <numeric>
#include <thread>

#include "tenon/tenon.hpp"
#include "toys/toy.hpp"

namespace tenon::test {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// Constructed before Tenon is first used, and so destroyed after anything of Tenon's would be.
struct Survivor {
  ~Survivor() {
    if (!tracked.defined()) return;
    large_cast();
    require(tracked.to_vector<int>() == std::vector{7, 7, 7}, "a global tensor changed");
    require(queued.to_vector<int>() == std::vector{9, 9}, "queued work was lost");
    std::puts("alive at exit");
  }

  Tensor tracked;
  Tensor queued;
  Tensor never_read;
} survivor;

/// `body` ends the child.
void in_child(void (*body)()) {
  const pid_t child = fork();
  require(child >= 0, "fork failed");
  if (child == 0) {
    alarm(30);  // A fork does not inherit the parent's.
    body();
  }
  int status = 0;
  require(waitpid(child, &status, 0) == child, "waitpid failed");
  require(!WIFSIGNALED(status) || WTERMSIG(status) != SIGALRM, "the child hung");
  require(status == 0, "the child failed");
}

void use_every_lock() {
  const Device cpu = device("cpu");
  for (std::int64_t size = 1; size <= (1 << 20); size *= 16) {
    const Tensor tensor = empty({size}, DType::u8, cpu);
    tensor.set_name("a name that is too long to be stored in place");
  }
  release_cached();
}

}  // namespace

void large_cast() {
  const Tensor source = empty({1 << 20}, DType::i32);
  const std::span<std::int32_t> integers = source.span<std::int32_t>();
  std::iota(integers.begin(), integers.end(), 0);
  const Tensor result = source.to(DType::f32);
  float expected = 0;
  for (const float value : result.span<float>()) require(value == expected++, "a cast is wrong");
}

std::int64_t live_threads() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "Threads:") continue;
  std::int64_t count = 0;
  status >> count;
  return count;
}

void outlive_main() {
  large_cast();
  const Device cpu;
  survivor.tracked =
      full({3}, 7, DType::i32, cpu, std::make_shared<TrackingResource>(cpu.memory_resource()));
  survivor.queued = full({2}, 9, DType::u8, device("foo:0"));
  survivor.never_read = full({4096}, 1, DType::u8, device("foo:1"));
}

void fork_after_cast() {
  large_cast();
  in_child([] {
    large_cast();
    in_child([] {
      large_cast();
      std::exit(0);
    });
    std::exit(0);
  });
  large_cast();
}

void fork_while_busy() {
  large_cast();
  const Device cpu;
  cpu.set_memory_resource(std::make_shared<TrackingResource>(cpu.memory_resource()));
  const auto repeat = [](const std::stop_token& stop, void (*work)()) {
    while (!stop.stop_requested()) work();
  };
  const std::jthread others[] = {std::jthread(repeat, use_every_lock),
                                 std::jthread(repeat, use_every_lock),
                                 std::jthread(repeat, large_cast)};
  for (int round = 0; round < 40; ++round) {
    in_child([] {
      use_every_lock();
      large_cast();
      std::_Exit(0);
    });
  }
}

void race_for_registry() {
  constexpr int racers = 8;
  std::latch start(racers);
  std::atomic<int> registered = 0;
  std::vector<std::vector<Device>> seen(racers);
  std::vector<std::thread> threads;
  threads.reserve(racers);
  for (int racer = 0; racer < racers; ++racer) {
    threads.emplace_back([&, racer] {
      start.arrive_and_wait();
      if (racer % 2 == 0) devices();
      try {
        register_linked();
        ++registered;
      } catch (const std::runtime_error&) {
        // Another racer has the name.
      }
      for (const char* name : {"foo:1", "bar", "linked", "cpu"}) {
        seen[racer].push_back(device(name));
        require(from_values<int>({racer}, {}, device(name)).to_vector<int>()[0] == racer,
                "a value changed on a device");
        DeviceRegistry::instance().plugins();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  require(registered == 1, "the name was not given out exactly once");
  for (const std::vector<Device>& found : seen) require(found == seen[0], "a device opened twice");
}

void register_linked() {
  DeviceRegistry::instance().register_backend(
      {.name = "linked", .attach = [](IHost* host, Message* message) noexcept {
         return attach_toy({.name = "linked"}, *host, message);
       }});
}

}  // namespace tenon::test
