// The job families that a device offers.
#pragma once

#include "tenon/device.hpp"
#include "tenon/plugin/families.hpp"

namespace tenon::detail {

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
class Families {
 public:
  explicit Families(IDevice& device) : device_(device) {}

  /// Declines if the device lacks the job's family.
#define TENON_RUN(Interface, method, Job)                                        \
  Status run(const Job& job, Message* message) const {                           \
    Interface* const family = of_##Interface;                                    \
    return family != nullptr ? family->method(&job, message) : Status::declined; \
  }
  TENON_EACH_JOB(TENON_RUN)
#undef TENON_RUN

 private:
  IDevice& device_;
#define TENON_LOOK_UP(name, Interface) \
  Interface* const of_##Interface = extension_of<Interface>(device_);
  TENON_EACH_FAMILY(TENON_LOOK_UP)
#undef TENON_LOOK_UP
};

/// The kind of fallback that a declined job, or a job of an interface, counts as.
template <class T>
inline constexpr auto family_of = nullptr;
#define TENON_OF_INTERFACE(name, Interface) \
  template <>                               \
  inline constexpr Fallback family_of<Interface> = Fallback::name;
#define TENON_OF_JOB(Interface, method, Job) \
  template <>                                \
  inline constexpr Fallback family_of<Job> = family_of<Interface>;
TENON_JOB_FAMILIES(TENON_OF_INTERFACE, TENON_OF_JOB)
#undef TENON_OF_INTERFACE
#undef TENON_OF_JOB
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace tenon::detail
