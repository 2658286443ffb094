#include "platform/machine.hpp"

#include <pthread.h>
#include <sys/sysctl.h>

#include <algorithm>

#include "platform/thread.hpp"

namespace tenon::platform {
namespace {

/// 0 if the system lacks it. A narrower number fills the low bytes.
std::int64_t read_number(const char* name) {
  std::int64_t value = 0;
  std::size_t size = sizeof value;
  return ::sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

Machine inspect_machine() {
  Machine machine;
  char model[128] = {};
  std::size_t size = sizeof model - 1;
  ::sysctlbyname("machdep.cpu.brand_string", model, &size, nullptr, 0);
  machine.model = model;
  machine.memory_bytes = read_number("hw.memsize");
  machine.threads = std::max(static_cast<int>(read_number("hw.logicalcpu")), 1);

  // Level 0 is the fastest kind of core. A cluster of them shares its second-level cache.
  const std::int64_t sharers = std::max<std::int64_t>(read_number("hw.perflevel0.cpusperl2"), 1);
  machine.cores.l2_bytes = read_number("hw.perflevel0.l2cachesize") / sharers;
  machine.cores.l3_bytes =
      std::max(read_number("hw.l3cachesize"), read_number("hw.perflevel0.l2cachesize"));
  machine.cores.cache_line = static_cast<std::uint32_t>(read_number("hw.cachelinesize"));
  machine.cores.has_slow_cores = read_number("hw.nperflevels") > 1;
  return machine;
}

bool has_arm_dot_product() noexcept { return read_number("hw.optional.arm.FEAT_DotProd") != 0; }

void name_this_thread(const char* name) noexcept { ::pthread_setname_np(name); }

// Threads cannot be pinned here.
void place_new_thread(std::thread& /*thread*/) noexcept {}

}  // namespace tenon::platform
