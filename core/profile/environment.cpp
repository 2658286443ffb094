// TENON_PROFILE, which profiles the whole process and reports at its exit.
#include <cstdio>
#include <set>
#include <string>

#include "device/profiling.hpp"
#include "platform/process.hpp"
#include "support/log.hpp"
#include "tenon/profile.hpp"

namespace tenon::detail {
namespace {

/// Never destroyed.
class ProcessProfile final : public CallObserver {
 public:
  static void start_if_asked() noexcept try {
    const std::string value = platform::trusted_variable("TENON_PROFILE").value_or("");
    if (value.empty() || value == "0") return;
    instance_ = new ProcessProfile(value == "1" ? "" : value);
    add_observer({std::shared_ptr<CallObserver>(), instance_});
  } catch (const std::exception& error) {
    log(LogLevel::error, error.what());
  }

 private:
  explicit ProcessProfile(std::string trace_path) : trace_path_(std::move(trace_path)) {}

  /// Exit handlers run in reverse, so one that is added after a driver has started can still use
  /// it.
  void add_call(const ProfiledCall& call) override {
    if (devices_.insert(call.device).second && !platform::at_exit(report)) throw std::bad_alloc();
  }
  void add_fallback(const char* /*operation*/, const DeviceState& /*device*/) override {}

  static void report() noexcept try {
    if (!remove_observer(*instance_)) return;  // It has reported, or this is a child of fork.
    instance_->profiler_.stop();
    static_cast<void>(std::fputs(instance_->profiler_.table().c_str(), stderr));
    if (!instance_->trace_path_.empty()) instance_->profiler_.save_trace(instance_->trace_path_);
  } catch (const std::exception& error) {
    log(LogLevel::error, error.what());
  }

  static inline ProcessProfile* instance_ = nullptr;
  Profiler profiler_;
  std::string trace_path_;
  std::set<const DeviceState*> devices_;
};

[[maybe_unused]] const bool has_read_environment = (ProcessProfile::start_if_asked(), true);

}  // namespace
}  // namespace tenon::detail
