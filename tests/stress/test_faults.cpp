// A failure at each allocation and at each backend call in turn. A hang ends at CTest's timeout.
#include <dlfcn.h>

#include "streams/rig.hpp"
#include "stress/faults.hpp"
#include "support/folder.hpp"

namespace tenon::test {
namespace {

void sweep_heap_on(Device device, Device peer) {
  const Folder folder;
  const Setting setting{device, peer, folder.root()};
  int count = 0;
  for (const StressJob& job : swept_jobs()) {
    REQUIRE(job.run(setting));
    const std::string files = folder.listing();
    count += sweep_heap(job, setting);
    CHECK(folder.listing() == files);
  }
  CHECK(count > 10 * std::ssize(swept_jobs()));
}

/// One of the controls of tests/vulkan/disguise.cpp.
template <class Function>
Function* control_of_loader(const char* name) {
  void* const found = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), name);
  REQUIRE(found != nullptr);
  return reinterpret_cast<Function*>(found);
}

}  // namespace

TEST_CASE("the heap may run out at any step on the cpu", "[faults]") {
  sweep_heap_on(Device(), Device());
}

TEST_CASE("the heap may run out at any step on a device with streams", "[faults]") {
  const Rig rig;
  sweep_heap_on(rig.device, rig.peer);
}

TEST_CASE("the heap may run out at any step on opencl", "[.opencl]") {
  sweep_heap_on(device("opencl"), Device());
}

TEST_CASE("the heap may run out at any step on vulkan", "[.vulkan_heap]") {
  sweep_heap_on(device("vulkan"), Device());
}

TEST_CASE("any call of Vulkan that makes or queues something may fail", "[.vulkan_calls]") {
  const Folder folder;
  const Fault fault{control_of_loader<void(int)>("disguise_fail_after"),
                    control_of_loader<bool()>("disguise_stop_failing")};
  const auto live_objects = control_of_loader<std::int64_t()>("disguise_live_objects");
  CHECK(sweep_jobs_for_leaks({device("vulkan"), Device(), folder.root()}, fault, live_objects) > 0);
}

TEST_CASE("any call of a backend may fail, at once or in its queue", "[faults]") {
  const Folder folder;
  for (const Features& features : {Features{}, bytes_only}) {
    const Rig rig(features);
    int count = 0;
    for (const StressJob& job : swept_jobs()) {
      count += sweep_backend(job, {rig.device, rig.peer, folder.root()}, rig.backend);
    }
    CHECK(count > 4 * std::ssize(swept_jobs()));
  }
}

TEST_CASE("a device may be lost at any call, and the cpu goes on", "[faults]") {
  const Folder folder;
  const Setting on_cpu{Device(), Device(), folder.root()};
  for (const StressJob& job : swept_jobs()) {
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
