#include "support/errors.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/resources.hpp"
#include "tenon/text.hpp"

namespace tenon {

LimitResource::LimitResource(ResourcePtr upstream, std::uint64_t limit_bytes)
    : ResourceAdaptor(std::move(upstream)), limit_(limit_bytes) {}

Status LimitResource::allocate(const AllocationRequest* request, Allocation* result,
                               Message* message) noexcept {
  return plugin::guard(message, [&] {
    const std::uint64_t limit = limit_;
    std::uint64_t used = used_;
    do {
      if (used > limit || request->bytes > limit - used) {
        detail::fail<OutOfMemory>("{} more would pass the limit of {}, of which {} is taken",
                                  format_bytes(request->bytes), format_bytes(limit),
                                  format_bytes(used));
      }
    } while (!used_.compare_exchange_weak(used, used + request->bytes));
    const Status status = upstream()->allocate(request, result, message);
    if (status != Status::ok) used_ -= request->bytes;
    return status;
  });
}

void LimitResource::deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept {
  upstream()->deallocate(handle, bytes, queue);
  used_ -= bytes;
}

}  // namespace tenon
