#include "support/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "support/text.hpp"

namespace tenon {
namespace {

using Handler = std::function<void(LogLevel, std::string_view)>;

/// Gives each line to the user's handler, or else to standard error.
class Sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  Sink() { standard_error_.set_pattern("[tenon %l] %v"); }

  void set_handler(Handler handler) {
    const std::lock_guard guard(mutex_);
    handler_.swap(handler);
  }

 private:
  void sink_it_(const spdlog::details::log_msg& line) override {
    if (!handler_) return standard_error_.log(line);
    handler_(static_cast<LogLevel>(line.level), {line.payload.data(), line.payload.size()});
  }
  void flush_() override {}

  spdlog::sinks::stderr_sink_st standard_error_;
  Handler handler_;
};

/// Outside spdlog's global registry, which is the program's. Never destroyed.
struct Log {
  std::shared_ptr<Sink> sink = std::make_shared<Sink>();
  spdlog::logger logger{"tenon", sink};

  static Log& instance() {
    static Log* const log = [] {
      auto* created = new Log;
      created->logger.set_level(spdlog::level::trace);
      return created;
    }();
    return *log;
  }
};

static_assert(static_cast<int>(LogLevel::trace) == spdlog::level::trace &&
              static_cast<int>(LogLevel::error) == spdlog::level::err);

LogLevel level_from_environment() {
  const char* const value = std::getenv("TENON_LOG");
  if (value == nullptr || *value == '\0') return LogLevel::warn;
  const std::string name = detail::lower_case(value);
  const spdlog::level::level_enum level = spdlog::level::from_str(name);
  if (level <= spdlog::level::err) return static_cast<LogLevel>(level);
  if (name == "off") return LogLevel::off;
  detail::write_log(LogLevel::warn, "TENON_LOG is " + quote(value) +
                                        "; expected trace, debug, info, warn, error or off");
  return LogLevel::warn;
}

std::atomic<LogLevel>& threshold() {
  static std::atomic<LogLevel> level{level_from_environment()};
  return level;
}

}  // namespace

void set_log_level(LogLevel level) { threshold() = level; }

void set_log_handler(Handler handler) { Log::instance().sink->set_handler(std::move(handler)); }

void detail::write_log(LogLevel level, std::string_view line) noexcept try {
  Log::instance().logger.log(static_cast<spdlog::level::level_enum>(level),
                             spdlog::string_view_t(line.data(), line.size()));
} catch (...) {
  // A line that cannot be written must not fail the work that it describes.
}

void detail::log(LogLevel level, std::string_view line) noexcept {
  if (level >= threshold() && level < LogLevel::off) write_log(level, line);
}

}  // namespace tenon
