// Sweeps of the heap and of a simulated backend, for programs that link those.
#pragma once

#include <limits>

#include "backends/simulator.hpp"
#include "stress/sweep.hpp"
#include "support/catch.hpp"
#include "support/heap.hpp"

namespace tenon::test {

inline Fault backend_fault(Simulator& backend, Injection injection) {
  return {[&backend, injection](int successes) mutable {
            injection.after = successes;
            backend.inject(injection);
          },
          [&backend] { return !backend.withdraw_injection(); }};
}

/// One allocation fails, or all from there on, as handlers that allocate would find.
inline int sweep_heap(const StressJob& job, const Setting& setting) {
  int count = 0;
  for (const int failures : {1, std::numeric_limits<int>::max()}) {
    INFO(failures << " failures in a row");
    const Fault fault{[=](int successes) { heap::fail_after(successes, failures); },
                      heap::stop_failing};
    count += sweep_for_leaks(job, setting, fault, heap::live_blocks);
  }
  return count;
}

/// A call fails at once, in its queue, or twice for want of memory.
inline int sweep_backend(const StressJob& job, const Setting& setting, Simulator& backend) {
  int count = 0;
  for (const Injection& injection : {Injection{}, Injection{.in_queue = true},
                                     Injection{.status = Status::out_of_memory, .times = 2}}) {
    count += sweep(job, setting, backend_fault(backend, injection));
  }
  return count;
}

}  // namespace tenon::test
