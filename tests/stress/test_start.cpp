// Needs a process in which nothing has used Tenon.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <limits>

#include "support/catch.hpp"
#include "support/heap.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

enum Outcome { recovered = 10, never_failed, unusable };

bool makes_a_tensor() try {
  return full({2}, 7).to(DType::f16).to_vector<int>() == std::vector{7, 7};
} catch (const std::exception&) {
  return false;
}

Outcome start_with_failure(int successes, int failures) {
  heap::fail_after(successes, failures);
  makes_a_tensor();
  const bool has_struck = heap::stop_failing();
  if (!makes_a_tensor()) return unusable;
  return has_struck ? recovered : never_failed;
}

}  // namespace

TEST_CASE("the heap may run out at any step of finding and opening the cpu", "[.start]") {
  // Highway 1.0 allocates while it loads, where nobody can catch a failure.
  REQUIRE(dlopen(CPU_PLUGIN, RTLD_NOW) != nullptr);
  for (const int failures : {1, std::numeric_limits<int>::max()}) {
    int successes = 0;
    for (int status = 0; WEXITSTATUS(status) != never_failed; ++successes) {
      INFO("after " << successes << " allocations, with " << failures << " failures in a row");
      const pid_t child = fork();
      if (child == 0) _exit(start_with_failure(successes, failures));
      REQUIRE(waitpid(child, &status, 0) == child);
      REQUIRE(WIFEXITED(status));
      REQUIRE((WEXITSTATUS(status) == recovered || WEXITSTATUS(status) == never_failed));
    }
    CHECK(successes > 100);
  }
}

}  // namespace tenon::test
