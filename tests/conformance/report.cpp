#include "conformance/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <set>
#include <vector>

#include "support/catch.hpp"
#include "tenon/dtype.hpp"
#include "tenon/plugin/compute.hpp"

namespace tenon::test {
namespace {

struct Outcomes {
  std::uint64_t native = 0;
  std::uint64_t fell_back = 0;
};

std::set<std::string> reached;
std::map<std::string, std::string> skipped;
std::map<std::string, Outcomes> outcomes;

std::string current_test_case() { return Catch::getResultCapture().getCurrentTestName(); }

std::string dtypes(Device device, bool native) {
  std::vector<std::string_view> names;
  for (const DType dtype : all_dtypes) {
    if (device.handles_natively(dtype) == native) names.push_back(name_of(dtype));
  }
  if (names.size() == all_dtypes.size()) return "all";
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, " "));
}

template <class Interface>
const char* offered(Device device) {
  return device.extension<Interface>() != nullptr ? "offered" : "not offered";
}

}  // namespace

void note_test_case() { reached.insert(current_test_case()); }
void skip(const std::string& reason) { skipped[current_test_case()] = reason; }

void tally(const std::string& kind, Device from, Device to,
           const std::function<void()>& operation) {
  const std::uint64_t before = from.fallback_count() + to.fallback_count();
  operation();
  Outcomes& row = outcomes[kind];
  ++(from.fallback_count() + to.fallback_count() == before ? row.native : row.fell_back);
}

bool anything_ran() {
  return std::any_of(reached.begin(), reached.end(),
                     [](const std::string& name) { return !skipped.contains(name); });
}

bool any_op_fell_back() {
  return std::any_of(outcomes.begin(), outcomes.end(), [](const auto& row) {
    return row.first.starts_with("ops: ") && row.second.fell_back != 0;
  });
}

void print_report(std::ostream& out, Device device) {
  out << fmt::format("{:<24}{:>10}{:>12}\n", device.name(), "native", "fell back");
  for (const auto& [kind, row] : outcomes) {
    out << fmt::format("  {:<22}{:>10}{:>12}\n", kind, row.native, row.fell_back);
  }
  out << "streams: " << offered<IStreams>(device)
      << ", more kinds of memory: " << offered<IMemoryKinds>(device)
      << ", ops: " << offered<IElementwise>(device) << '\n';
  out << "native dtypes: " << dtypes(device, true) << '\n';
  out << "dtypes through the host: " << dtypes(device, false) << '\n';
  for (const auto& [name, reason] : skipped) {
    out << fmt::format("skipped \"{}\": {}\n", name, reason);
  }
}

}  // namespace tenon::test
