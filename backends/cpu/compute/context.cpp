#include "compute/context.hpp"

#include <atomic>
#include <cstring>
#include <exception>

#include "tenon/plugin/compute_sdk.hpp"

namespace tenon::cpu {

void ComputeContext::run_parallel(std::int64_t count, std::int64_t nanoseconds, const void* body,
                                  void (*call)(const void*, std::int64_t, std::int64_t)) const {
  struct Shared {
    const void* body;
    void (*call)(const void*, std::int64_t, std::int64_t);
    std::atomic<bool> has_failed{false};
    std::exception_ptr failure{};
  } shared{body, call};
  const auto task = [](void* context, std::int64_t begin, std::int64_t end) noexcept {
    Shared& job = *static_cast<Shared*>(context);
    const DefaultFloatEnvironment environment;
    try {
      job.call(job.body, begin, end);
    } catch (const std::exception&) {
      if (!job.has_failed.exchange(true)) job.failure = std::current_exception();
    }
  };
  const std::int64_t wanted = std::min(count, threads.threads_for(nanoseconds));
  if (!ThreadPool::is_short(nanoseconds, wanted) ||
      !threads.try_share(count, wanted, nanoseconds, task, &shared)) {
    const bool is_alone = ThreadPool::is_short(nanoseconds, std::min<std::int64_t>(wanted, 2));
    const std::int64_t tasks = is_alone ? 1 : nanoseconds / ThreadPool::task_nanoseconds;
    threads.cover(count, count / tasks, task, &shared);
  }
  if (shared.failure) std::rethrow_exception(shared.failure);
}

void ComputeContext::copy(plugin::LoopNest<2>& nest, const Elements& to,
                          const Elements& from) const {
  nest.sort();
  nest.merge();
  engine.copy_serial({.shape = nest.shape(),
                      .source = nest.elements(1, from),
                      .destination = nest.elements(0, to)},
                     engine.converter(from.dtype, to.dtype), CacheLevel::l3);
}

void ComputeContext::copy(std::int64_t rows, std::int64_t columns, const Matrix& to,
                          const Matrix& from) const {
  if (rows == 1 && (columns == 1 || (to.column_stride == 1 && from.column_stride == 1))) {
    return engine.converter(from.dtype, to.dtype).run(from.address, to.address, columns, false);
  }
  plugin::LoopNest<2> nest;
  nest.add(rows, [&](int i) { return (i == 0 ? to : from).row_stride; });
  nest.add(columns, [&](int i) { return (i == 0 ? to : from).column_stride; });
  copy(nest, {to.dtype, to.address}, {from.dtype, from.address});
}

Byte* ScratchPool::take() {
  const std::lock_guard guard(mutex_);
  Byte* buffer = idle_;
  if (buffer != nullptr) {
    std::memcpy(static_cast<void*>(&idle_), buffer, sizeof idle_);
    return buffer;
  }
  // A user's resource may align less than the kernels need.
  buffer = static_cast<Byte*>(plugin::allocate_scratch(context_, bytes_ + cache_line));
  return buffer + -reinterpret_cast<std::uintptr_t>(buffer) % cache_line;
}

void ScratchPool::release(Byte* buffer) noexcept {
  const std::lock_guard guard(mutex_);
  std::memcpy(buffer, static_cast<const void*>(&idle_), sizeof idle_);
  idle_ = buffer;
}

}  // namespace tenon::cpu
