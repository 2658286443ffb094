// A failure at each allocation and at each backend call in turn. A hang ends at CTest's timeout.
#include <limits>

#include "streams/rig.hpp"
#include "stress/sweep.hpp"
#include "support/folder.hpp"
#include "support/heap.hpp"

namespace tenon::test {
namespace {

Fault backend_fault(Simulator& backend, Injection injection) {
  return {[&backend, injection](int successes) mutable {
            injection.after = successes;
            backend.inject(injection);
          },
          [&backend] { return !backend.withdraw_injection(); }};
}

/// One allocation fails, or all from there on, as handlers that allocate would find.
void sweep_heap(Device device, Device peer) {
  const Folder folder;
  const Setting setting{device, peer, folder.root()};
  int count = 0;
  for (const StressJob& job : stress_jobs()) {
    for (const int failures : {1, std::numeric_limits<int>::max()}) {
      INFO(failures << " failures in a row");
      const Fault fault{[=](int successes) { heap::fail_after(successes, failures); },
                        heap::stop_failing};
      count += sweep_for_leaks(job, setting, fault, heap::live_blocks);
    }
  }
  CHECK(count > 1000);
  CHECK(folder.listing() == "archive.npz array.npy shards");
}

}  // namespace

TEST_CASE("the heap may run out at any step on the cpu", "[faults]") {
  sweep_heap(Device(), Device());
}

TEST_CASE("the heap may run out at any step on a device with streams", "[faults]") {
  const Rig rig;
  sweep_heap(rig.device, rig.peer);
}

TEST_CASE("the heap may run out at any step on opencl", "[.opencl]") {
  sweep_heap(device("opencl"), Device());
}

TEST_CASE("any call of a backend may fail, at once or in its queue", "[faults]") {
  const Folder folder;
  for (const Features& features : {Features{}, bytes_only}) {
    const Rig rig(features);
    for (const Injection& injection : {Injection{}, Injection{.in_queue = true},
                                       Injection{.status = Status::out_of_memory, .times = 2}}) {
      int count = 0;
      for (const StressJob& job : stress_jobs()) {
        count += sweep(job, {rig.device, rig.peer, folder.root()},
                       backend_fault(rig.backend, injection));
      }
      CHECK(count > 100);
    }
  }
}

TEST_CASE("a device may be lost at any call, and the cpu goes on", "[faults]") {
  const Folder folder;
  const Setting on_cpu{Device(), Device(), folder.root()};
  for (const StressJob& job : stress_jobs()) {
    REQUIRE(job.run(on_cpu));
    const std::vector<std::uint64_t> held = held_when_idle(on_cpu);
    for (int successes = 0, has_struck = 1; has_struck != 0; ++successes) {
      INFO(job.name << ", after " << successes << " calls");
      {
        const Rig rig;
        const Injection loss{.status = Status::device_lost, .in_queue = successes % 2 != 0};
        has_struck = run_with_fault(job, {rig.device, rig.peer, folder.root()},
                                    backend_fault(rig.backend, loss), successes);
      }
      REQUIRE(job.run(on_cpu));
      REQUIRE(held_when_idle(on_cpu) == held);
    }
  }
}

}  // namespace tenon::test
