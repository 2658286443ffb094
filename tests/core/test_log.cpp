#include "core/helpers.hpp"

namespace tenon::test {
namespace {

using Levels = std::vector<LogLevel>;

/// Has no device: it only lends the tests a plugin's way into the log.
class Speaker final : public plugin::Backend {
 public:
  explicit Speaker(IHost& host) : Backend(host) { attached = &host; }

  static void say(LogLevel level, const char* text) {
    if (attached == nullptr) {
      DeviceRegistry::instance().register_backend(plugin::describe<Speaker>("speaker"));
    }
    attached->log(level, text);
  }

 private:
  std::int32_t do_count_devices() override { return 0; }
  IDevice* do_open_device(std::int32_t /*index*/) override { return nullptr; }

  static inline IHost* attached = nullptr;
};

Levels levels_that_pass() {
  Speaker::say(LogLevel::off, "registers, which is itself logged");
  const CapturedLog log;
  for (const LogLevel level :
       {LogLevel::trace, LogLevel::debug, LogLevel::info, LogLevel::warn, LogLevel::error}) {
    Speaker::say(level, "a line");
  }
  return log.levels;
}

}  // namespace

TEST_CASE("the level decides which lines are logged", "[log]") {
  set_log_level(LogLevel::info);
  CHECK(levels_that_pass() == Levels{LogLevel::info, LogLevel::warn, LogLevel::error});
  set_log_level(LogLevel::error);
  CHECK(levels_that_pass() == Levels{LogLevel::error});
  set_log_level(LogLevel::off);
  CHECK(levels_that_pass().empty());
}

// CTest runs this with TENON_LOG=Debug.
TEST_CASE("TENON_LOG sets the level", "[.log_environment]") {
  CHECK(levels_that_pass() ==
        Levels{LogLevel::debug, LogLevel::info, LogLevel::warn, LogLevel::error});
}

TEST_CASE("a line names its plugin, and is not a format string", "[log]") {
  const CapturedLog log;
  Speaker::say(LogLevel::error, "{} %s {0}");
  REQUIRE_FALSE(log.lines.empty());
  CHECK_THAT(log.lines.back(), contains("speaker"));
  CHECK_THAT(log.lines.back(), contains("{} %s {0}"));
}

TEST_CASE("ordinary work warns of nothing", "[log]") {
  const Device remote = opaque();
  const CapturedLog log;
  set_log_level(LogLevel::warn);
  counting({100, 100}).transpose().to(remote, DType::bf16).to_vector<float>();
  CHECK(log.lines.empty());
}

TEST_CASE("the handler gets one line at a time", "[log]") {
  Speaker::say(LogLevel::off, "registers");
  const CapturedLog log;
  on_threads(4, [](int /*thread*/) {
    for (int line = 0; line < 2000; ++line) Speaker::say(LogLevel::error, "a line");
  });
  CHECK(log.lines.size() == 8000);
}

}  // namespace tenon::test
