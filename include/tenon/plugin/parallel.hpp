// The process's one thread pool, an extension of the cpu device and of `IHost`.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"

namespace tenon {

class IParallel {
 public:
  static constexpr const char* interface_name = "tenon.parallel";
  static constexpr std::uint32_t interface_version = 1;

  using Task = void (*)(void* context, std::int64_t begin, std::int64_t end) noexcept;

  /// Including the calling thread.
  virtual std::int32_t thread_count() const noexcept = 0;

  /// Covers [0, count) with calls of `task`, and returns when all are done. A range of `grain`
  /// items or fewer is not split. A task may call `run` itself. After a failure, such as a lack of
  /// memory or threads, no task is running, and some may not have run.
  virtual Status run(std::int64_t count, std::int64_t grain, Task task, void* context,
                     Message* message) noexcept = 0;

 protected:
  ~IParallel() = default;
};

}  // namespace tenon
