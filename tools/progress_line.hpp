#pragma once

#include <fmt/core.h>

#include <cstdio>

#include "platform/process.hpp"
#include "tenon/io/progress.hpp"
#include "tenon/text.hpp"

namespace tenon::cli {

/// One line on standard error, if that is a terminal. It is erased when this ends.
class ProgressLine {
 public:
  explicit ProgressLine(const char* activity) : activity_(activity) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (percent_ >= 0) std::fputs(erase, stderr);
  }

  ProgressCallback callback() {
    if (!platform::is_stderr_terminal()) return {};
    return [this](const Progress& progress) {
      show(progress);
      return true;
    };
  }

 private:
  static constexpr const char* erase = "\r\x1b[K";

  void show(const Progress& progress) {
    const auto [done, total] = progress;
    const int percent =
        done == total
            ? 100
            : static_cast<int>(100 * static_cast<double>(done) / static_cast<double>(total));
    if (percent == percent_) return;
    percent_ = percent;
    const std::string line = fmt::format("{}{} {:3}%  {} of {}", erase, activity_, percent,
                                         format_bytes(done), format_bytes(total));
    std::fputs(line.c_str(), stderr);  // A terminal that has gone must not stop the work.
  }

  const char* activity_;
  int percent_ = -1;
};

}  // namespace tenon::cli
