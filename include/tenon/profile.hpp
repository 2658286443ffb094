// Where the time goes, by op. `TENON_PROFILE` does the same for a whole process.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tenon/export.hpp"

namespace tenon {

namespace detail {
class CallLog;
}

/// The calls of one op on one device.
struct OpProfile {
  std::string op;
  std::string device;
  std::uint64_t calls = 0;
  double seconds = 0;  ///< By the device's own clock, if it has streams.
  double bytes = 0;    ///< Of the operands, each element once. 0 if only the device knows.
  double flops = 0;    ///< Counted for products, convolutions and attention.
  std::uint64_t fallbacks = 0;
  std::uint64_t peak_bytes = 0;  ///< The most of the device's built-in resource in use at a call.
};

/// From its construction, it times the copies and ops of every thread and device. Thread-safe.
class TENON_API Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// Leaves out later calls.
  void stop() noexcept;

  // These three wait for the queued work that they report.

  /// The longest total time first.
  std::vector<OpProfile> ops() const;
  std::string table() const;

  /// Writes the first million calls as Chrome's trace events, which Perfetto opens.
  void save_trace(const std::string& path) const;

 private:
  std::shared_ptr<detail::CallLog> log_;
};

}  // namespace tenon
