#include "tenon/parallel.hpp"

#include <atomic>
#include <exception>

#include "tenon/device.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/plugin/parallel.hpp"

namespace tenon {

void parallel_for(std::int64_t count, std::int64_t grain,
                  const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (count <= 0) return;
  auto* const pool = Device().extension<IParallel>();
  if (pool == nullptr) return body(0, count);

  struct Loop {
    const std::function<void(std::int64_t, std::int64_t)>& body;
    std::atomic<bool> failed{false};
    std::exception_ptr error{};
  } loop{body};
  const auto task = [](void* context, std::int64_t begin, std::int64_t end) noexcept {
    Loop& running = *static_cast<Loop*>(context);
    try {
      if (!running.failed) running.body(begin, end);
    } catch (...) {
      if (!running.failed.exchange(true)) running.error = std::current_exception();
    }
  };
  plugin::Reply reply;
  const Status status = pool->run(count, grain, task, &loop, reply.message());
  if (loop.error) std::rethrow_exception(loop.error);
  if (status != Status::ok) reply.raise(status, "parallel_for: ");
}

}  // namespace tenon
