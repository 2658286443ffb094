// A base class with which the ops of a backend are ordinary throwing C++.
#pragma once

#include <cstdint>

#include "tenon/plugin/errors.hpp"
#include "tenon/plugin/families.hpp"

namespace tenon::plugin {

/// Derives from the interface of every family. The first argument only starts the list.
template <class Start, class... Interfaces>
class AllInterfaces : public Interfaces... {};

#define TENON_BASE(name, Interface) , Interface

/// For each job in families.hpp that the device can do, override `bool try_METHOD(const Job&)`, as
/// in `try_map(const MapJob&)`, and return false to decline. Give this to `Device::offer_ops`. A
/// job with a dtype, opcode or kind from a newer runtime is declined before it gets to an override.
class ComputeOps : public AllInterfaces<void TENON_EACH_FAMILY(TENON_BASE)> {
 public:
  virtual ~ComputeOps() = default;

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define TENON_METHOD(Interface, method, Job)                                                   \
  Status method(const Job* job, Message* message) noexcept final {                             \
    if (!is_known(*job)) return Status::declined;                                              \
    return guard(message, [&] { return try_##method(*job) ? Status::ok : Status::declined; }); \
  }
  TENON_EACH_JOB(TENON_METHOD)

 private:
#define TENON_DECLINE(Interface, method, Job) \
  virtual bool try_##method(const Job& /*job*/) { return false; }
  TENON_EACH_JOB(TENON_DECLINE)
  // NOLINTEND(bugprone-macro-parentheses)
};

#undef TENON_BASE
#undef TENON_METHOD
#undef TENON_DECLINE

/// As `IScratch::allocate`, but it throws.
inline void* allocate_scratch(const JobContext& context, std::uint64_t bytes) {
  Reply reply;
  void* handle = nullptr;
  const Status status = context.scratch->allocate(bytes, &handle, reply.message());
  if (status != Status::ok) reply.raise(status);
  return handle;
}

}  // namespace tenon::plugin
