// A profiler's reports.
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "device/device_state.hpp"
#include "platform/path.hpp"
#include "profile/call_log.hpp"
#include "tenon/profile.hpp"
#include "tenon/text.hpp"

namespace tenon {
namespace {

using detail::CallSummary;

std::string rate_of(const OpProfile& row) {
  if (row.seconds == 0 || (row.bytes == 0 && row.flops == 0)) return "";
  std::string rate =
      row.bytes == 0 ? "" : fmt::format("{:.1f} GB/s", row.bytes / row.seconds / 1e9);
  if (row.flops != 0) {
    rate +=
        fmt::format("{}{:.1f} GFLOP/s", rate.empty() ? "" : ", ", row.flops / row.seconds / 1e9);
  }
  return rate;
}

/// No name needs escaping: an op's is an identifier, and the registry has checked a backend's.
void write_trace(std::ostream& out, const CallSummary& summary) {
  out << R"({"displayTimeUnit":"ns","traceEvents":[)" << '\n'
      << R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"tenon"}})";
  for (std::size_t track = 0; track < summary.tracks.size(); ++track) {
    out << ",\n"
        << fmt::format(
               R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":"{}"}}}})",
               track + 2, summary.tracks[track]);
  }
  for (const detail::Span& span : summary.spans) {
    // Perfetto drops a span that overlaps another, as two that touch may do once they are rounded.
    const double microseconds = std::max(span.seconds * 1e6 - 0.003, 0.0);
    out << ",\n"
        << fmt::format(R"({{"ph":"X","pid":1,"tid":{},"name":"{}","cat":"{}","ts":{:.3f},)"
                       R"("dur":{:.3f},"args":{{"bytes":{:.0f},"flops":{:.0f}}}}})",
                       span.track + 2, span.operation, span.device->name, span.start * 1e6,
                       microseconds, span.work.bytes, span.work.flops);
  }
  out << "\n]}\n";
}

}  // namespace

Profiler::Profiler() : log_(std::make_shared<detail::CallLog>()) { detail::add_observer(log_); }
Profiler::~Profiler() { stop(); }
void Profiler::stop() noexcept { detail::remove_observer(*log_); }

std::vector<OpProfile> Profiler::ops() const {
  std::vector<OpProfile> rows;
  log_->read([&](const CallSummary& summary) {
    for (const auto& [key, row] : summary.ops) rows.push_back(row);
  });
  std::ranges::stable_sort(rows, std::greater(), &OpProfile::seconds);
  return rows;
}

std::string Profiler::table() const {
  const std::vector<OpProfile> rows = ops();
  double total = 0;
  std::size_t op_width = 2;
  std::size_t device_width = 6;
  for (const OpProfile& row : rows) {
    total += row.seconds;
    op_width = std::max(op_width, row.op.size());
    device_width = std::max(device_width, row.device.size());
  }
  const auto line = [&](const auto& op, const auto& device, const auto&... others) {
    std::string text = fmt::format("{:{}}  {:{}}", op, op_width, device, device_width) +
                       fmt::format("{:>9}{:>12}{:>7}{:>11}{:>13}  {}", others...);
    return text.erase(text.find_last_not_of(' ') + 1) + '\n';
  };
  std::string text =
      line("op", "device", "calls", "ms", "share", "fallbacks", "peak memory", "rate");
  for (const OpProfile& row : rows) {
    text += line(row.op, row.device, row.calls, fmt::format("{:.3f}", row.seconds * 1e3),
                 fmt::format("{:.1f}%", total == 0 ? 0 : 100 * row.seconds / total), row.fallbacks,
                 format_bytes(row.peak_bytes), rate_of(row));
  }
  return text;
}

void Profiler::save_trace(const std::string& path) const {
  std::ofstream file(platform::path_of(path), std::ios::binary);
  if (file) log_->read([&](const CallSummary& summary) { write_trace(file, summary); });
  file.close();
  if (!file) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + quote(path));
  }
}

}  // namespace tenon
