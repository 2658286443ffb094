#include "machine.hpp"

#include <atomic>
#include <new>

#include "platform/machine.hpp"
#include "platform/process.hpp"

namespace tenon::cpu {
namespace {

std::atomic<bool> is_child{false};

}  // namespace

Machine inspect_machine() {
  const auto [model, memory_bytes, threads, cores] = platform::inspect_machine();
  Machine machine;
  machine.model = model.empty() ? "Host processor" : model;
  machine.memory_bytes = memory_bytes;
  machine.tuning.threads = threads;
  machine.tuning.has_slow_cores = cores.has_slow_cores;
  if (cores.cache_line != 0) machine.cache_line = cores.cache_line;
  if (cores.l2_bytes != 0) machine.tuning.l2_bytes = cores.l2_bytes;
  if (cores.l3_bytes != 0) machine.tuning.l3_bytes = cores.l3_bytes;
  return machine;
}

void watch_for_fork() {
  if (!platform::on_fork(nullptr, nullptr, [] { is_child = true; })) throw std::bad_alloc();
}

bool has_forked() noexcept { return is_child; }

}  // namespace tenon::cpu
