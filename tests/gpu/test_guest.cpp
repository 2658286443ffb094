// A backend is a good guest in its process, whatever its driver does. The steps are probe.cpp's.
#include "gpu/probe_output.hpp"
#include "gpu/tested_backend.hpp"

namespace tenon::test {

TEST_CASE(
    "a forked child gets errors from the device, drops its tensors, uses the cpu, and exits") {
  const Sandbox box;
  const std::string output = box.probe({"fork", "small", "cpu"}, {"TENON_CACHE_DIR=cache"});
  INFO(output);
  CHECK(output.starts_with(std::string("runtime_error: ") + tested_backend +
                           ":0 is lost: its driver was started before this"));
  CHECK(output.ends_with(right + "the child's status is 0\n" + right + right));
}

TEST_CASE("the program keeps its signal handlers") {
  const Sandbox box;
  CHECK(box.probe({"signals"}, {"TENON_CACHE_DIR=cache"}) == right + "0 handlers were replaced\n");
}

TEST_CASE("a thread with a 128 KiB stack starts the driver and compiles kernels") {
  const Sandbox box;
  CHECK(box.probe({"small-stack"}, {"TENON_CACHE_DIR=cache"}) == right + "1048576 131072\n");
}

TEST_CASE("a process ends cleanly with work queued") {
  const Sandbox box;
  // With an empty cache of its own, a driver on the processor is still compiling when main returns.
  const Words caches = {"TENON_CACHE_DIR=cache", "POCL_CACHE_DIR=" + box.path("pocl"),
                        "MESA_SHADER_CACHE_DISABLE=true"};
  for (int run = 0; run < 4; ++run) CHECK(box.probe({"leave-work"}, caches) == "finished\n");
}

}  // namespace tenon::test
